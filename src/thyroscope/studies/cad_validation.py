"""A frozen CAD against new labelled images."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from thyroscope.io.batches import past_errors
from thyroscope.io.errors import InputError
from thyroscope.io.pictures import read_mask
from thyroscope.io.progress import Progress, silent
from thyroscope.studies.cad_robustness import Robustness, measure_robustness
from thyroscope.studies.card_validation import MIN_ROWS_AN_OUTCOME
from thyroscope.studies.sheets import table_sheet
from thyroscope.studies.subgroups import subgroups
from thyroscope.ultrasound.cad import Cad
from thyroscope.ultrasound.labelled import Label, read_labels
from thyroscope.ultrasound.measuring import measure
from thyroscope.ultrasound.nodule_finder import nodule_parts
from thyroscope.validation import usefulness
from thyroscope.validation.metrics import Estimate, auc_statistic, bootstrap, dice, mean_statistic


@dataclass(frozen=True)
class _Image:
    label: Label
    score: float | None
    note: str
    dice: float | None = None
    diameter_error: float | None = None


@dataclass(frozen=True)
class CadFigures:
    """Each is None where the labels are too few for it."""

    name: str
    images: int
    declined: int
    benign: int
    malignant: int
    """With `benign`, among the scored images."""
    auc: Estimate | None
    observed_over_expected: Estimate | None
    calibration_slope: Estimate | None
    masks: int
    dice: Estimate | None
    """The mean, with a declined image as 0."""
    diameter_error: float | None
    """The median for the longest diameter, as a share of the mask's, where that shows one nodule."""


@dataclass(frozen=True)
class CadValidation:
    model: str
    table: str
    split_by: str
    prevalence_assumed: float
    overall: CadFigures
    subgroups: list[CadFigures]
    risk_groups: list[usefulness.RiskGroup]
    robustness: list[Robustness]
    declined: dict[str, int]
    errors: list[str]


def validate_cad(
    labels: str | Path,
    *,
    model: str | Path | None = None,
    by: Sequence[str] = (),
    mapping: str | Path | None = None,
    progress: Progress = silent,
) -> CadValidation:
    """Measure a CAD on a table like that of `cad train`, as a whole and by each column of `by`, such as a scanner."""
    table, rows, split_by = read_labels(Path(labels), also=by, mapping=mapping)
    parts = {f"{name} {part}": each for name in by for part, each in subgroups(table_sheet(table), name).items()}
    cad = Cad(model)
    results = list(progress(past_errors(lambda label: _read(cad, label), rows), len(rows), "Scoring images"))
    images = {row: each for row, each in enumerate(results) if not isinstance(each, InputError)}
    if not images:
        raise InputError(f"{labels}: no image could be read. The first: {results[0]}")
    scored = [each for each in images.values() if each.score is not None]
    overall = _figures("All", list(images.values()))
    return CadValidation(
        model=cad.manifest.id,
        table=Path(labels).name,
        split_by=split_by,
        prevalence_assumed=cad.manifest.prevalence,
        overall=overall,
        subgroups=[_figures(name, [images[row] for row in part if row in images]) for name, part in parts.items()],
        risk_groups=usefulness.risk_groups(*_outcomes(scored)[:2]) if overall.auc else [],
        robustness=measure_robustness(cad, [each.label for each in scored], progress),
        declined=dict(Counter(each.note for each in images.values() if each.score is None)),
        errors=[str(each) for each in results if isinstance(each, InputError)],
    )


def _read(cad: Cad, label: Label) -> _Image:
    reading = cad.read(label.image)
    score, note = reading.result.score, reading.result.note
    if label.mask is None or (found := reading.mask) is None:
        return _Image(label, score, note)
    truth, error = read_mask(label.mask, found.shape), None
    if found.any() and len(nodule_parts(truth)) == 1:
        error = abs(measure(found, None).longest / measure(truth, None).longest - 1)
    return _Image(label, score, note, dice(truth, found), error)


def _outcomes(images: Sequence[_Image]) -> tuple[usefulness.Flags, np.ndarray, list[str]]:
    known = [each for each in images if each.score is not None and each.label.malignant is not None]
    truth = np.array([each.label.malignant for each in known], bool)
    return truth, np.array([each.score for each in known]), [each.label.group for each in known]


def _figures(name: str, images: Sequence[_Image]) -> CadFigures:
    truth, scores, groups = _outcomes(images)
    benign, malignant = np.bincount(truth, minlength=2).tolist()
    estimates: Sequence[Estimate | None] = [None] * 3
    if min(benign, malignant) >= MIN_ROWS_AN_OUTCOME:
        statistics = auc_statistic, usefulness.observed_over_expected, usefulness.calibration_slope
        estimates = bootstrap(groups, *(each(truth, scores) for each in statistics))
    masked = [each for each in images if each.dice is not None]
    overlaps = mean_statistic(np.array([each.dice for each in masked]))
    errors = [each.diameter_error for each in images if each.diameter_error is not None]
    return CadFigures(
        name,
        images=len(images),
        declined=sum(each.score is None for each in images),
        benign=benign,
        malignant=malignant,
        auc=estimates[0],
        observed_over_expected=estimates[1],
        calibration_slope=estimates[2],
        masks=len(masked),
        dice=bootstrap([each.label.group for each in masked], overlaps)[0] if masked else None,
        diameter_error=round(float(np.median(errors)), 3) if errors else None,
    )
