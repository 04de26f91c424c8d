"""A frozen smear model against new labelled fields."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from thyroscope.cytology.detection import Detector
from thyroscope.cytology.fields import Source
from thyroscope.cytology.fusion import NOTHING
from thyroscope.cytology.labels import LabelledFolder
from thyroscope.cytology.model import fingerprint
from thyroscope.cytology.scoring import ScoredField, tally
from thyroscope.cytology.slides import check_scale
from thyroscope.cytology.terms import Objection, Rule
from thyroscope.io.batches import past_errors
from thyroscope.io.errors import InputError
from thyroscope.io.progress import Progress, silent
from thyroscope.studies.drawn_slides import DrawnSlides, draw_slides
from thyroscope.validation.metrics import Estimate, proportion, rate


@dataclass(frozen=True)
class Rung:
    """At one of the scores that a verdict may rest on: what these fields show, and what the model expects."""

    threshold: float
    recall: float
    recall_expected: float
    false: int
    false_expected: float


@dataclass(frozen=True)
class FieldValidation:
    model: str
    folder: str
    split_by: str
    groups: int
    fields: int
    simulated: bool
    found: int
    missed: int
    """With those in declined fields."""
    false: int
    precision: Estimate
    recall: Estimate
    f1: Estimate
    false_per_field: Estimate
    rungs: list[Rung]
    rule: Rule
    drawn_slides: list[DrawnSlides]
    declined: dict[str, int]
    trained_on: int
    """Fields that were left out, because the model was trained on them."""
    errors: list[str]


@dataclass(frozen=True)
class _Seen:
    scored: ScoredField
    declined: Objection | None
    digest: bytes
    simulated: bool


def validate_smear_fields(
    folder: str | Path,
    *,
    model: str | Path | None = None,
    microns_per_pixel: float | None = None,
    labels: Path | None = None,
    label_classes: Sequence[str] = (),
    rule: Rule | None = None,
    progress: Progress = silent,
) -> FieldValidation:
    """Measure a model on a folder like that of `smear train`. Each field is scored by itself, as it was labelled."""
    check_scale(microns_per_pixel)
    data = LabelledFolder(Path(folder), labels=labels, label_classes=label_classes)
    detector, rule = Detector(model), rule or Rule()
    manifest, reduction = detector.manifest, detector.reduction(microns_per_pixel or data.microns_per_pixel)

    def see(source: Source) -> _Seen:
        labelled = data.read(source, reduction)
        frame = labelled.field.frame
        found, declined = detector.detect(labelled.field)
        group = labelled.group or source.path.name
        scored = ScoredField(NOTHING if declined else found, labelled.boxes, 0 if declined else frame.area_mpx, group)
        return _Seen(scored, declined, labelled.field.digest, bool(frame.mark))

    sources = data.sources(reduction)
    results = list(progress(past_errors(see, sources), len(sources), "Screening fields"))
    distinct = {each.digest: each for each in results if not isinstance(each, InputError)}
    trained = set(manifest.training_fields.split())
    seen = [each for digest, each in distinct.items() if fingerprint(digest) not in trained]
    if not seen:
        cause = "the model was trained on all of these fields. Give new ones." if distinct else results[0]
        raise InputError(f"{folder}: {cause}")

    fields = [each.scored for each in seen]
    groups = [each.group for each in fields]
    tallies = [each.tally(manifest.score_threshold) for each in fields]
    found, missed, false = np.array([[each.found, each.missed, each.false] for each in tallies], float).T
    area_mpx, true = sum(each.area_mpx for each in fields), int((found + missed).sum())
    return FieldValidation(
        model=manifest.id,
        folder=Path(folder).resolve().name,
        split_by=data.split_by,
        groups=len(set(groups)),
        fields=len(fields),
        simulated=any(each.simulated for each in seen),
        found=int(found.sum()),
        missed=int(missed.sum()),
        false=int(false.sum()),
        precision=proportion(found, found + false, groups),
        recall=proportion(found, found + missed, groups),
        f1=proportion(found, found + (missed + false) / 2, groups),
        false_per_field=rate(false, groups),
        rungs=[
            Rung(
                each.threshold,
                round(total.recall, 3),
                round(each.recall, 3),
                total.false,
                round(each.expected_false(area_mpx, true), 1),
            )
            for each in manifest.error_rates
            for total in [tally(fields, each.threshold)]
        ],
        rule=rule,
        drawn_slides=draw_slides(fields, manifest, rule),
        declined=dict(Counter(str(each.declined) for each in seen if each.declined)),
        trained_on=len(distinct) - len(seen),
        errors=[str(each) for each in results if isinstance(each, InputError)],
    )
