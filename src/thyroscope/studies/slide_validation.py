"""A frozen smear model's verdicts against the laboratory's final adequacy."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from thyroscope.cytology.detection import Detector
from thyroscope.cytology.screening import screen_smear
from thyroscope.cytology.slides import check_scale
from thyroscope.cytology.terms import Preparation, Rule, Verdict
from thyroscope.io.errors import InputError, located
from thyroscope.io.progress import Progress, silent
from thyroscope.io.tables import read_table
from thyroscope.io.values import Vocabulary, fold, is_blank, without_zero_decimals
from thyroscope.validation.metrics import Estimate, proportion

_ADEQUACY = Vocabulary(
    {
        Verdict.ADEQUATE: ["satisfactory", "diagnostic", "yes", "y", "true", "1"],
        Verdict.INADEQUATE: ["unsatisfactory", "nondiagnostic", "insufficient", "no", "n", "false", "0"],
    }
)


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


@dataclass
class _Sample:
    name: str
    laboratory: Verdict
    patient: str
    paths: list[Path] = field(default_factory=list)


def validate_smear_slides(
    table: str | Path,
    *,
    model: str | Path | None = None,
    microns_per_pixel: float | None = None,
    preparation: Preparation | None = None,
    rule: Rule | None = None,
    progress: Progress = silent,
) -> SlideValidation:
    """Screen each `slide` of a table, and compare with its `adequate`. Slides that share a `nodule_id` add up."""
    check_scale(microns_per_pixel)
    samples, split_by = _read_samples(Path(table))
    detector, rule = Detector(model), rule or Rule()
    judged, errors, simulated = [], [], False
    for sample in progress(samples, len(samples), "Screening slides"):
        try:
            result = screen_smear(
                sample.paths, model=detector, microns_per_pixel=microns_per_pixel, preparation=preparation, rule=rule
            )
        except InputError as error:
            errors.append(str(error))
            continue
        errors += [each.error for each in result.fields if each.error]
        simulated |= result.simulated
        outcome = result.suggested, result.verdict, result.count, result.probability_adequate
        judged.append(JudgedSample(sample.name, sample.patient, sample.laboratory, *outcome))
    if not judged:
        raise InputError(f"{table}: no slide could be read. The first: {errors[0]}")
    return SlideValidation(
        model=detector.manifest.id,
        table=Path(table).name,
        split_by=split_by,
        patients=len({each.patient for each in judged}),
        simulated=simulated,
        rule=rule,
        laboratory_inadequate=_agreement(judged, Verdict.INADEQUATE),
        laboratory_adequate=_agreement(judged, Verdict.ADEQUATE),
        withheld=sum(each.verdict is not each.suggested for each in judged),
        samples=judged,
        errors=errors,
    )


def _read_samples(path: Path) -> tuple[list[_Sample], str]:
    table = read_table(
        path, required=["slide", "adequate"], optional=["patient_id", "nodule_id"], synonyms={"adequacy": "adequate"}
    )
    samples: dict[str, _Sample] = {}
    listed: set[Path] = set()

    def take(record: dict[str, str]) -> None:
        if blank := next((name for name, text in record.items() if is_blank(text)), None):
            raise InputError(f"{blank} is blank. Fill it in, or remove the row.")
        slide = path.parent / record["slide"].replace("\\", "/")
        if slide.resolve() in listed:
            raise InputError(f"{record['slide']} is in an earlier row too. Remove one.")
        listed.add(slide.resolve())
        with located("column adequate"):
            laboratory = _ADEQUACY.parse(without_zero_decimals(record["adequate"]))
        ids = [record[name] for name in ("patient_id", "nodule_id") if name in record]
        name = " / ".join(ids) if "nodule_id" in record else record["slide"]
        sample = samples.setdefault(fold(name), _Sample(name, laboratory, fold(ids[0] if ids else name)))
        if sample.laboratory is not laboratory:
            raise InputError("this nodule has another result in an earlier row. Give the nodule's final one in each.")
        sample.paths.append(slide)

    table.parse(take)
    return list(samples.values()), next(name for name in ("patient_id", "nodule_id", "slide") if name in table.columns)


def _agreement(judged: list[JudgedSample], laboratory: Verdict) -> Agreement:
    part = [each for each in judged if each.laboratory is laboratory]
    got = {verdict: np.array([each.suggested is verdict for each in part], float) for verdict in Verdict}
    patients = [each.patient for each in part]
    return Agreement(
        len(part),
        {verdict: int(hits.sum()) for verdict, hits in got.items()},
        {verdict: proportion(hits, np.ones(len(part)), patients) for verdict, hits in got.items()},
    )
