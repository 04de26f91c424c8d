"""FNA-Net's experiments on a labelled folder, beside the fast recipe."""

import itertools
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from pydantic_core import to_jsonable_python

from thyroscope.cytology.boxes import Boxes, as_boxes, overlaps
from thyroscope.cytology.labels import LabelledField, LabelledFolder, split_fields, without
from thyroscope.cytology.paper import PaperSizes
from thyroscope.cytology.recipes import FIELDS_A_SLIDE, FastRecipe, PaperRecipe
from thyroscope.cytology.regions import Comparison, Regions
from thyroscope.io.batches import in_parallel
from thyroscope.io.cluster import Shared
from thyroscope.io.errors import InputError, located
from thyroscope.io.files import write_json
from thyroscope.io.progress import Progress, renamed, silent
from thyroscope.io.steps import take_steps
from thyroscope.studies import fnanet_figures
from thyroscope.studies.fnanet_folds import Fold, Found, ablation, describe, fold_step
from thyroscope.studies.fnanet_tables import (
    FAST,
    METHODS,
    Outcome,
    Row,
    bootstrap_outcomes,
    detection_table,
    slide_table,
    table,
)
from thyroscope.studies.reports import write_page
from thyroscope.training.loop import Run
from thyroscope.training.paper import Example
from thyroscope.validation.matching import Tally
from thyroscope.version import __version__

OVERLAP_SHARES = (0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_EXAMPLES_SHOWN = 3


@dataclass(frozen=True)
class FoldSize:
    groups: int
    fields: int
    fields_with_clusters: int
    clusters: int


@dataclass(frozen=True)
class SmearStudy:
    folder: str
    simulated: bool
    split_by: str
    folds: list[FoldSize]
    paper: PaperRecipe
    fast: FastRecipe
    pretrained: bool
    seed: int
    fields_a_slide: int
    ablation: list[Row]
    """Patch by patch."""
    any_overlap: list[Row]
    one_to_one: list[Row]
    overlap_sweep: dict[str, list[Tally]]
    """For each method, at each of `OVERLAP_SHARES`."""
    slides: list[Row]
    core_s_a_field: dict[str, float]


def study_smear(
    folder: str | Path,
    out: str | Path,
    *,
    paper: PaperRecipe | None = None,
    fast: FastRecipe | None = None,
    folds: int = 7,
    by_patient: bool = True,
    with_ablation: bool = True,
    fields_a_slide: int = FIELDS_A_SLIDE,
    labels: Path | None = None,
    label_classes: Sequence[str] = (),
    pretrained: bool = True,
    seed: int = 0,
    cluster: str | None = None,
    progress: Progress = silent,
) -> SmearStudy:
    """Write `report.html` and `study.json` into `out`. Finished steps stay there, so a second call resumes.

    Without `by_patient` the folds are the paper's, which mix one patient's fields across training and test.
    """
    folder, out, paper, fast = Path(folder), Path(out), paper or PaperRecipe(), fast or FastRecipe()
    if folds < 3 or not 1 <= fields_a_slide <= 1000:
        raise InputError("The study needs 3 folds or more, and 1 to 1,000 fields a slide.")
    read = partial(
        _read_folds,
        folder.absolute(),
        labels=labels and labels.absolute(),
        label_classes=label_classes,
        paper=paper,
        count=folds,
        by_patient=by_patient,
        seed=seed,
    )
    made, patient_of, split_by = read(progress=progress)
    shared = Shared(lambda: read(progress=silent)[0], made)
    choices = {describe(tasks): tasks for tasks in (paper.tasks, *(ablation() if with_ablation else ()))}
    networks: dict[str, tuple[str, PaperRecipe | FastRecipe]] = {
        "detector": ("detector", paper),
        "fast recipe": ("fast", fast),
    }
    networks |= {name: ("classifier", replace(paper, tasks=tasks)) for name, tasks in choices.items()}
    steps = {}
    for index, name in itertools.product(range(len(made)), networks):
        told = silent if cluster else renamed(progress, f"Fold {index + 1} of {len(made)}, {name}")
        steps[index, name] = fold_step(shared, index, *networks[name], Run(pretrained, seed, out / "checkpoints", told))
    results = take_steps(
        [*steps.values()],
        Found,
        folder=out / "steps",
        cluster=cluster,
        progress=progress if cluster else silent,
        doing="Training the networks",
    )
    with suppress(OSError):
        (out / "checkpoints").rmdir()
    found = dict(zip(steps, results, strict=True))
    patch_tallies = {
        name: [fold.patch_tally(found[index, name]) for index, fold in enumerate(made)] for name in choices
    }
    compared = [
        [found[index, name] for name in (describe(paper.tasks), "detector", "fast recipe")]
        for index in range(len(made))
    ]
    outcomes = [
        [
            _outcome(fold.examples[field], patient_of[field], *map(as_boxes, boxes))
            for field, *boxes in zip(fold.test, *(each.boxes for each in three), strict=True)
        ]
        for fold, three in zip(made, compared, strict=True)
    ]
    seconds = [[each.core_s_a_field for each in three] for three in compared]
    pooled = [each for fold_outcomes in outcomes for each in fold_outcomes]
    patches_s, detector_s, fast_s = np.mean(seconds, axis=0).tolist()
    study = SmearStudy(
        folder=folder.resolve().name,
        simulated=any(each.field.frame.mark for each in patient_of),
        split_by=split_by,
        folds=[
            FoldSize(
                len({each.group for each in part}),
                len(part),
                sum(len(each.boxes) > 0 for each in part),
                sum(len(each.boxes) for each in part),
            )
            for part in (fold.test for fold in made)
        ],
        paper=paper,
        fast=fast,
        pretrained=pretrained,
        seed=seed,
        fields_a_slide=fields_a_slide,
        ablation=table(
            {name: [each.measures() for each in tallies] for name, tallies in patch_tallies.items()},
            against=describe(paper.tasks),
        ),
        any_overlap=detection_table(outcomes, Comparison.any_overlap),
        one_to_one=detection_table(outcomes, Comparison.one_to_one),
        overlap_sweep={
            method: [
                sum((each.compared[method].any_overlap(share) for each in pooled), Tally()) for share in OVERLAP_SHARES
            ]
            for method in METHODS
        },
        slides=slide_table(outcomes, size=fields_a_slide, seed=seed),
        core_s_a_field=dict(zip(METHODS, (patches_s, detector_s, patches_s + detector_s, fast_s), strict=True)),
    )
    header = {"format": "thyroscope-smear-study", "format_version": 1, "thyroscope_version": __version__}
    write_json(out / "study.json", header | to_jsonable_python(study, inf_nan_mode="null"))
    with_clusters = [each for each in pooled if len(each.example.boxes)]
    write_page(
        out / "report.html",
        "smear_study",
        study=study,
        plots=fnanet_figures,
        describe=describe,
        shares=OVERLAP_SHARES,
        shown=with_clusters[:: -(-len(with_clusters) // _EXAMPLES_SHOWN)],
        draws={
            name: bootstrap_outcomes(pooled, hierarchical=name == "Hierarchical", size=fields_a_slide, seed=seed)
            for name in ("Hierarchical", "Plain")
        },
    )
    return study


def _read_folds(
    folder: Path,
    *,
    labels: Path | None,
    label_classes: Sequence[str],
    paper: PaperRecipe,
    count: int,
    by_patient: bool,
    seed: int,
    progress: Progress,
) -> tuple[list[Fold], dict[LabelledField, str], str]:
    """Also gives each field's patient, and what the folds are by. Each fold stops on the next one's test fields."""
    data = LabelledFolder(folder, labels=labels, label_classes=label_classes)
    with located(folder):
        fields = data.read_all(data.fitting_reduction(), progress)
        patients = [each.group or each.field.frame.source.path.name for each in fields]
        if not by_patient:
            fields = [replace(each, group=str(index)) for index, each in enumerate(fields)]
        parts = _parts(fields, count, seed)
    sizes = PaperSizes.of(paper, data.fitting_reduction())
    examples = dict(zip(fields, in_parallel(lambda each: Example.of(each, sizes), fields), strict=True))
    folds = [
        Fold(without(fields, [*test, *validation]), validation, test, examples, sizes)
        for test, validation in itertools.pairwise([*parts, parts[0]])
    ]
    return folds, dict(zip(fields, patients, strict=True)), data.split_by if by_patient else "image"


def _parts(fields: Sequence[LabelledField], folds: int, seed: int) -> list[list[LabelledField]]:
    """Each fold gets a patient with clusters, and leaves the fast recipe three."""
    with_clusters = len({each.group for each in fields if each.group and len(each.boxes)})
    count = min(folds, with_clusters)
    if with_clusters - -(-with_clusters // max(count, 1)) < 3:
        raise InputError(
            f"clusters are labelled on {with_clusters} patients, groups or images, too few to leave three for training "
            "in each fold. Label more, or mix patients across the folds as the paper does, with --no-by-patient."
        )
    return split_fields(fields, [1 / count] * count, seed=seed)


def _outcome(example: Example, patient: str, patches: Boxes, detector: Boxes, fast: Boxes) -> Outcome:
    opinions = ([patches], [detector], [patches, detector], [fast])
    regions = {method: Regions(*each, truth=example.boxes) for method, each in zip(METHODS, opinions, strict=True)}
    compared = {method: each.against_truth() for method, each in regions.items()}
    compared[FAST] = replace(compared[FAST], shared=overlaps(fast, example.boxes))  # its boxes count one by one
    return Outcome(example, patient, dict(zip(METHODS, opinions, strict=True)), compared)
