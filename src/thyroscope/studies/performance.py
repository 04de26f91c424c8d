"""How well a card's risks did on rows that it was not fitted on."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from thyroscope.io.columnwise import once_each
from thyroscope.io.errors import InputError
from thyroscope.scorecard.cohort import Flags, Floats
from thyroscope.studies.cohorts import Labelled
from thyroscope.studies.columns import read_column
from thyroscope.studies.sheets import Sheet, TextColumn
from thyroscope.ultrasound.context import Context
from thyroscope.ultrasound.guidelines import GUIDELINES, Action, Advice, advise
from thyroscope.ultrasound.guidelines.advice import least_alike_mm
from thyroscope.ultrasound.nodule import DESCRIPTORS, PARTS, parse_input
from thyroscope.validation import usefulness
from thyroscope.validation.metrics import Estimate, auc_statistic, bootstrap, difference

MIN_BIOPSY_SIZE_MM = 10


@dataclass(frozen=True)
class Biopsies:
    """A guideline's biopsies, and the card's when it finds as many cancers."""

    guideline: str
    cancers: int
    benign: int
    undetermined: int
    card_benign: float
    saved: Estimate


@dataclass(frozen=True)
class Performance:
    rows: int
    patients: int
    malignant: int
    auc: Estimate
    observed_over_expected: Estimate
    calibration_slope: Estimate
    brier_score: Estimate
    risk_groups: list[usefulness.RiskGroup]
    thresholds: list[float]
    net_benefit: dict[str, list[float]]
    biopsies: list[Biopsies]
    """Empty where the table lacks the lexicon's descriptors or the size."""


def guideline_advice(sheet: Sheet, *, with_size: bool = True) -> dict[str, list[Advice]] | None:
    """Each guideline's advice on each row from ultrasound alone, or None where the table cannot give it."""
    needed = [sheet.find(name) for name in (*DESCRIPTORS, *["size_mm"] * with_size)]
    if not all(needed):
        return None
    used = list(filter(None, [*needed, sheet.find("macrocalcification"), sheet.find("eccentric_solid")]))

    try:
        given = {each.name: _parsed(each) for each in used}
    except InputError:
        return None
    describe, names = PARTS[-1]
    blank = [None] * len(sheet)
    descriptions = once_each(describe, *(given.get(name, blank) for name in names))
    sizes_mm = once_each(least_alike_mm, given.get("size_mm", blank))
    advice = once_each(lambda each, mm: advise(each, size_mm=mm, context=Context()), descriptions, sizes_mm)
    return None if InputError in map(type, advice) else {key: [each[key] for each in advice] for key in GUIDELINES}


def _parsed(column: TextColumn) -> list[Any]:
    values = [parse_input(column.name, text) for text in column.texts]
    return [values[code] for code in column.codes.tolist()]


def measure(labelled: Labelled, risk: Floats) -> Performance:
    truth = labelled.malignant
    overall = [auc_statistic, usefulness.observed_over_expected, usefulness.calibration_slope, usefulness.brier_score]
    actions = {
        GUIDELINES[key].name: np.array([each.action for each in advice], object)
        for key, advice in (guideline_advice(labelled.sheet) or {}).items()
    }
    biopsied = {name: each == Action.FNA for name, each in actions.items()}
    large = _large(labelled.sheet) if actions else truth
    _, one, kinds = np.unique([truth, risk, large, *biopsied.values()], return_index=True, return_inverse=True, axis=1)
    matched = [
        usefulness.needless_to_match(truth[one], risk[one], eligible=large[one], rival=each[one])
        for each in biopsied.values()
    ]
    saved = [
        difference((each & ~truth)[one].astype(float).dot, card)
        for each, card in zip(biopsied.values(), matched, strict=True)
    ]
    estimates = bootstrap(
        labelled.patients, *(each(truth[one], risk[one]) for each in overall), *saved, kinds=kinds.ravel()
    )
    thresholds = np.linspace(0.01, min(0.9, 0.2 + 2 * truth.mean()), 45)
    strategies = {"Card": risk >= thresholds[:, None], "Everyone": np.ones_like(truth), **biopsied}
    return Performance(
        len(truth),
        len(np.unique(labelled.patients)),
        int(truth.sum()),
        auc=estimates[0],
        observed_over_expected=estimates[1],
        calibration_slope=estimates[2],
        brier_score=estimates[3],
        risk_groups=usefulness.risk_groups(truth, risk),
        thresholds=thresholds.round(4).tolist(),
        net_benefit={
            name: usefulness.net_benefit(truth, each, thresholds).round(4).tolist() for name, each in strategies.items()
        },
        biopsies=[
            Biopsies(
                name,
                cancers=int((called & truth).sum()),
                benign=int((called & ~truth).sum()),
                undetermined=int((actions[name] == Action.UNDETERMINED).sum()),
                card_benign=round(card(np.bincount(kinds.ravel()).astype(float)), 1),
                saved=estimate,
            )
            for (name, called), card, estimate in zip(biopsied.items(), matched, estimates[4:], strict=True)
        ],
    )


def _large(sheet: Sheet) -> Flags:
    return read_column(sheet, sheet.require("size_mm"), None)[0].numbers >= MIN_BIOPSY_SIZE_MM
