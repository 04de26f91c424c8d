"""From a labelled folder to a smear model's bundle."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
from pydantic_core import to_jsonable_python

from thyroscope.cytology.geometry import CROP_PX
from thyroscope.cytology.labels import LabelledField, LabelledFolder
from thyroscope.cytology.model import SmearManifest, fingerprint
from thyroscope.cytology.recipes import FastRecipe, PaperRecipe
from thyroscope.cytology.scoring import error_ladder
from thyroscope.cytology.slides import check_scale
from thyroscope.cytology.terms import Evidence, Preparation
from thyroscope.cytology.texture import focus, sharpness
from thyroscope.io.batches import in_parallel
from thyroscope.io.errors import located
from thyroscope.io.files import require_new_folder
from thyroscope.io.pictures import Pixels
from thyroscope.io.progress import Progress, silent
from thyroscope.models.bundle import KnownAnswer, checksum, write_bundle
from thyroscope.models.runtime import Network
from thyroscope.training.loop import Run, checkpoint_path
from thyroscope.training.novelty import novelty_limit
from thyroscope.training.smear_recipes import train_fast, train_paper
from thyroscope.version import __version__

_NOVELTY_MARGIN = 1.5


def train_smear(
    folder: str | Path,
    out: str | Path,
    *,
    labels: Path | None = None,
    label_classes: Sequence[str] = (),
    recipe: FastRecipe | PaperRecipe | None = None,
    pretrained: bool = True,
    seed: int = 0,
    microns_per_pixel: float | None = None,
    preparation: Preparation | None = None,
    evidence: Evidence = Evidence.NOT_STATED,
    data_description: str = "",
    progress: Progress = silent,
) -> SmearManifest:
    """Train on `folder`, by default with the fast recipe, measure on held-out fields, and write a bundle to `out`."""
    folder, out = Path(folder), Path(out)
    require_new_folder(out)
    check_scale(microns_per_pixel)
    data = LabelledFolder(folder, labels=labels, label_classes=label_classes)
    with located(folder):
        microns_per_pixel = microns_per_pixel or data.microns_per_pixel
        fields = data.read_all(data.fitting_reduction(), progress)
        recipe, run = recipe or FastRecipe(), Run(pretrained, seed, checkpoint_path(out), progress)
        if isinstance(recipe, PaperRecipe):
            trained = train_paper(fields, recipe, run, reduction=data.fitting_reduction())
        else:
            trained = train_fast(fields, recipe, run)

    marks = [each.field.frame.mark for each in fields if each.field.frame.mark]
    all_by_patient = data.split_by == "patient_id" and all(each.group for each in fields)
    side_px = trained.paper.input_px if trained.paper else CROP_PX
    manifest = SmearManifest(
        name=out.resolve().name,
        sha256=checksum(trained.weights),
        parts={name: checksum(each) for name, each in trained.parts.items()},
        known_answer=KnownAnswer.of(Network(trained.weights), (3, side_px, side_px)),
        thyroscope_version=__version__,
        intended_use="Research only. Counts cell clusters in bright-field pictures like those that it was trained on.",
        training_data=data_description or f"{len(fields)} labelled fields",
        training=to_jsonable_python(recipe)
        | {
            "split_by": data.split_by,
            "pretrained": pretrained,
            "seed": seed,
            "fields": len(fields),
            "fields_without_group": sum(each.group is None for each in fields),
        },
        results={"held_out_fields": len(trained.held_out), **asdict(trained.total)}
        | {name: round(getattr(trained.total, name), 3) for name in ("precision", "recall", "f1")},
        novelty_limit=novelty_limit(trained.distances, margin=_NOVELTY_MARGIN),
        least_sharpness=_least(sharpness, fields),
        least_focus=_least(focus, fields),
        recipe="paper" if trained.paper else "fast",
        paper=trained.paper,
        reduction=data.fitting_reduction(),
        microns_per_pixel=marks[0].microns_per_pixel if marks else microns_per_pixel,
        preparation=None if marks else preparation,
        simulated=bool(marks),
        evidence=Evidence.SIMULATOR if marks else evidence,
        score_threshold=trained.threshold,
        held_out_patients=len({each.group for each in trained.held_out}) if all_by_patient else 0,
        training_fields=" ".join(sorted(fingerprint(each.field.digest) for each in fields)),
        error_rates=error_ladder(trained.held_out, trained.threshold),
    )
    write_bundle(out, manifest, trained.weights, trained.parts)
    shutil.rmtree(checkpoint_path(out))
    return manifest


def _least(measure: Callable[[Pixels], float | None], fields: Sequence[LabelledField]) -> float:
    values = [each for each in in_parallel(lambda each: measure(each.field.grey), fields) if each is not None]
    return max(round(float(np.quantile(values or [0], 0.02)), 3), 0.001)
