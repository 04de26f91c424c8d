"""The tables of FNA-Net's study: each measure over the folds, with Wilcoxon's test against one row."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from thyroscope.cytology.boxes import Boxes
from thyroscope.cytology.regions import Comparison
from thyroscope.studies.slide_bootstrap import Bootstrap, bootstrap_slides
from thyroscope.training.paper import Example
from thyroscope.validation.matching import Tally
from thyroscope.validation.metrics import wilcoxon

FUSION, FAST = "FNA-Net", "Fast recipe"
METHODS = ("Patches", "Faster R-CNN", FUSION, FAST)


@dataclass(frozen=True)
class Outcome:
    """One test field, under each method."""

    example: Example
    patient: str
    opinions: Mapping[str, Sequence[Boxes]]
    compared: Mapping[str, Comparison]


@dataclass(frozen=True)
class Measure:
    folds: list[float]
    mean: float
    deviation: float
    p: float | None
    """Against the table's reference row, which has none."""


@dataclass(frozen=True)
class Row:
    name: str
    measures: dict[str, Measure]


def table(rows: Mapping[str, Sequence[Mapping[str, float]]], *, against: str) -> list[Row]:
    """From each row's measures in each fold. NaN marks a fold in which one is undefined."""

    def measure(name: str, key: str) -> Measure:
        values, reference = ([fold[key] for fold in rows[each]] for each in (name, against))
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            mean, deviation = float(np.nanmean(values)), float(np.nanstd(values, ddof=1))
        return Measure(values, mean, deviation, None if name == against else wilcoxon(values, reference))

    return [Row(name, {key: measure(name, key) for key in folds[0]}) for name, folds in rows.items()]


def detection_table(folds: Sequence[Sequence[Outcome]], match: Callable[[Comparison], Tally]) -> list[Row]:
    """As in the paper, IoU is the mean over the fields in which there is a cluster or a detection."""

    def measures(compared: Sequence[Comparison]) -> dict[str, float]:
        ious = [each.intersection / each.union for each in compared if each.union]
        return {"IoU": float(np.mean(ious)) if ious else np.nan} | sum(map(match, compared), Tally()).measures()

    rows = {method: [measures([each.compared[method] for each in fold]) for fold in folds] for method in METHODS}
    return table(rows, against=FUSION)


def bootstrap_outcomes(outcomes: Sequence[Outcome], *, hierarchical: bool, size: int, seed: int) -> Bootstrap:
    return bootstrap_slides(
        [each.patient for each in outcomes],
        [len(each.example.boxes) for each in outcomes],
        {method: [len(each.compared[method].shared) for each in outcomes] for method in METHODS},
        hierarchical=hierarchical,
        size=size,
        seed=seed,
    )


def slide_table(folds: Sequence[Sequence[Outcome]], *, size: int, seed: int) -> list[Row]:
    """Each fold's own hierarchical bootstrap, measured on its second draw."""
    rows: dict[str, list[dict[str, float]]] = {method: [] for method in METHODS}
    for fold in folds:
        for method, results in bootstrap_outcomes(fold, hierarchical=True, size=size, seed=seed).results.items():
            rows[method].append(
                {f"AUC at {each.true_threshold}": each.second.average_precision for each in results}
                | {f"F1 at {each.true_threshold}": each.frozen[2] for each in results}
            )
    return table(rows, against=FUSION)
