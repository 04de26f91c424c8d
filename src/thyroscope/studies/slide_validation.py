"""A frozen smear model's verdicts against the laboratory's final adequacy."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from thyroscope.cytology.archive import screen_samples
from thyroscope.cytology.samples import read_samples
from thyroscope.cytology.terms import Preparation, Rule, Verdict
from thyroscope.io.errors import InputError
from thyroscope.io.progress import Progress, silent
from thyroscope.validation.metrics import Estimate, proportion


@dataclass(frozen=True)
class JudgedSample:
    name: str
    patient: str
    laboratory: Verdict
    suggested: Verdict
    verdict: Verdict
    count: int
    probability_adequate: float | None


@dataclass(frozen=True)
class Agreement:
    """The samples with one laboratory result, and the share that got each suggestion."""

    samples: int
    counts: dict[Verdict, int]
    shares: dict[Verdict, Estimate]


@dataclass(frozen=True)
class SlideValidation:
    model: str
    table: str
    split_by: str
    patients: int
    simulated: bool
    rule: Rule
    laboratory_inadequate: Agreement
    laboratory_adequate: Agreement
    withheld: int
    """Suggestions that became `review`, as for a model that is not validated for these slides."""
    samples: list[JudgedSample]
    errors: list[str]


def validate_smear_slides(
    table: str | Path,
    *,
    mapping: str | Path | None = None,
    model: str | Path | None = None,
    microns_per_pixel: float | None = None,
    preparation: Preparation | None = None,
    rule: Rule | None = None,
    progress: Progress = silent,
) -> SlideValidation:
    """Screen each `slide` of a table, and compare with its `adequate`. Slides that share a `nodule_id` add up."""
    samples, split_by = read_samples(Path(table), mapping=mapping, with_results=True)
    options = {"microns_per_pixel": microns_per_pixel, "preparation": preparation, "rule": (rule := rule or Rule())}
    results = screen_samples(samples, None, model=model, cluster=None, progress=progress, **options)
    errors = [error for each in results for error in each.error]
    judged = [
        JudgedSample(
            sample.name,
            sample.patient,
            sample.laboratory,
            each.suggested,
            each.verdict,
            each.count or 0,
            each.probability_adequate,
        )
        for sample, each in zip(samples, results, strict=True)
        if sample.laboratory and each.suggested
    ]
    if not judged:
        raise InputError(f"{table}: no slide could be read. The first: {errors[0]}")
    return SlideValidation(
        model=next(each.model for each in results if each.model),
        table=Path(table).name,
        split_by=split_by,
        patients=len({each.patient for each in judged}),
        simulated=any(each.simulated for each in results),
        rule=rule,
        laboratory_inadequate=_agreement(judged, Verdict.INADEQUATE),
        laboratory_adequate=_agreement(judged, Verdict.ADEQUATE),
        withheld=sum(each.verdict is not each.suggested for each in judged),
        samples=judged,
        errors=errors,
    )


def _agreement(judged: list[JudgedSample], laboratory: Verdict) -> Agreement:
    part = [each for each in judged if each.laboratory is laboratory]
    got = {verdict: np.array([each.suggested is verdict for each in part], float) for verdict in Verdict}
    patients = [each.patient for each in part]
    return Agreement(
        len(part),
        {verdict: int(hits.sum()) for verdict, hits in got.items()},
        {verdict: proportion(hits, np.ones(len(part)), patients) for verdict, hits in got.items()},
    )
