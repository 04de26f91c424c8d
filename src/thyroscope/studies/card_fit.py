"""From a labelled table to a card, with an estimate of how it will do on new patients."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import JsonValue

from thyroscope.io.batches import in_parallel
from thyroscope.io.errors import InputError
from thyroscope.io.progress import Progress, silent
from thyroscope.io.values import squeeze
from thyroscope.scorecard.assembly import assemble
from thyroscope.scorecard.card import C_TIRADS_RISKS, Card
from thyroscope.scorecard.cohort import Cohort, Floats, Indices
from thyroscope.scorecard.fitting import Points, fit_points
from thyroscope.scorecard.published import OneHot, fit_machine, softmax_points
from thyroscope.scorecard.strata import check_risk_cuts
from thyroscope.scorecard.totals import add_up
from thyroscope.studies.cohorts import (
    Labelled,
    Layout,
    audit,
    children,
    choose_inputs,
    read_all_labelled,
    require_both_outcomes,
)
from thyroscope.studies.performance import Performance, measure
from thyroscope.validation.folds import balanced_folds, train_and_test
from thyroscope.validation.metrics import auc
from thyroscope.validation.threads import one_blas_thread
from thyroscope.version import __version__

FOLDS = 10
_FEW_ROWS = 50


@dataclass(frozen=True)
class FittingTable:
    """A table that has passed the audit."""

    path: Path
    labelled: Labelled
    cohort: Cohort
    cad_name: str | None
    notes: list[str]


@dataclass(frozen=True)
class FittedCard:
    card: Card
    performance: Performance
    """Out of fold, with the whole fit repeated in each."""
    model_auc: float
    """Of the model that the points round, on the same folds."""


def read_fitting_table(
    path: Path, layout: Layout, *, features: Sequence[str] | None, cad_name: str | None, allow_leak: Sequence[str]
) -> FittingTable:
    labelled = read_all_labelled(path, layout, also=features or ())
    require_both_outcomes(labelled)
    columns, notes = choose_inputs(labelled.sheet, features=features, used=labelled.used)
    cohort = Cohort(columns, labelled.malignant, labelled.patients)
    notes += audit(labelled.sheet, cohort, allowed=allow_leak)
    notes += labelled.blank_outcome_notes
    notes += labelled.notes
    return FittingTable(
        path, labelled, cohort, one_cad_name(labelled, cad_name) if "cad_score" in columns else None, notes
    )


def one_cad_name(labelled: Labelled, given: str | None) -> str | None:
    column = labelled.sheet.find("cad_name")
    names = list({squeeze(name): name for name in [*(column.texts if column else []), given] if name}.values())
    if len(names) > 1:
        raise InputError(f"{labelled.sheet.source}: a card takes one CAD's scores, and these name {', '.join(names)}.")
    return names[0] if names else None


@one_blas_thread()
def fit_card(
    path: str | Path,
    *,
    layout: Layout | None = None,
    features: Sequence[str] | None = None,
    name: str | None = None,
    population: str | None = None,
    cad_name: str | None = None,
    method: str = "default",
    pairs: bool = True,
    risk_cuts: Sequence[float] = C_TIRADS_RISKS,
    allow_leak: Sequence[str] = (),
    seed: int = 0,
    progress: Progress = silent,
) -> FittedCard:
    """Fit a card on the `features` of a CSV or xlsx table, by default all its usable columns, and cross-validate it."""
    check_risk_cuts(risk_cuts)
    fit = fitter(method, pairs=pairs, seed=seed)
    table = read_fitting_table(
        Path(path), layout or Layout(), features=features, cad_name=cad_name, allow_leak=allow_leak
    )
    cohort = table.cohort
    risk, log_odds = np.zeros((2, len(cohort)))
    folds = cohort_folds(cohort, FOLDS, seed)
    parts = [np.arange(len(cohort)), *(train for train, _ in folds)]
    whole, *fits = progress(in_parallel(lambda rows: fit(cohort.take(rows)), parts), len(parts), "Cross-validating")
    for points, (train, test) in zip(fits, folds, strict=True):
        held_out = cohort.take(test)
        risk[test], log_odds[test] = held_out_risk(points, cohort.take(train), held_out), points.model(held_out.columns)
    performance, model_auc = measure(table.labelled, risk), round(auc(cohort.malignant, log_odds), 4)

    results: dict[str, JsonValue] = {
        "out_of_fold_auc": list(performance.auc),
        "out_of_fold_calibration_slope": list(performance.calibration_slope),
        "out_of_fold_model_auc": model_auc,
    }
    settings: dict[str, JsonValue] = {"method": method, "pairs": pairs, "seed": seed, "features": list(cohort.columns)}
    card = describe(card_of(whole, cohort, risk_cuts), table, settings, name=name, population=population)
    return FittedCard(card.revised(results=results), performance, model_auc)


def fitter(method: str, *, pairs: bool = True, seed: int = 0) -> Callable[[Cohort], Points]:
    if method == "default":
        return lambda cohort: fit_points(cohort, pairs=pairs, seed=seed)
    if method == "paper" and pairs:
        return lambda cohort: softmax_points(fit_machine(cohort, seed=seed), cohort)
    raise InputError("the method is 'default' or 'paper', and the paper's cannot go without pairs.")


def card_of(points: Points, cohort: Cohort, risk_cuts: Sequence[float] = C_TIRADS_RISKS) -> Card:
    return assemble(points.terms, cohort, points.log_odds_per_point, risk_cuts)


def usual_risk(card: Card, totals: Indices) -> Floats:
    distinct, places = np.unique(totals, return_inverse=True)
    return np.array([card.line.risk(total) for total in distinct.tolist()])[places]


def held_out_risk(points: Points, train: Cohort, test: Cohort) -> Floats:
    return usual_risk(card_of(points, train), add_up(points.terms, test.columns).usual)


def cohort_folds(cohort: Cohort, count: int, seed: int) -> list[tuple[Indices, Indices]]:
    features = OneHot.of(cohort.columns).linear(cohort.columns)
    return train_and_test(balanced_folds(features, cohort.malignant, cohort.patients, count, seed=seed))


def describe(
    card: Card,
    table: FittingTable,
    settings: dict[str, JsonValue],
    *,
    name: str | None = None,
    population: str | None = None,
) -> Card:
    """Say on the card whose it is and how it was made."""
    cohort = table.cohort
    rarer = min(cohort.malignant.sum(), (~cohort.malignant).sum())
    cautions = [f"Only {rarer} rows have the rarer outcome, so its risks are rough."] * int(rarer < _FEW_ROWS)
    if settings.get("method") == "paper":
        cautions.append("Fitted the paper's way, so a worse finding may score less.")
    rows = f"{len(cohort):,} {'simulated ' * table.labelled.simulated}rows of {table.path.name}"
    cautions += ["Fitted on simulated rows, so it is not for patients."] * table.labelled.simulated
    unused = [name for name in cohort.columns if name not in card.inputs]
    return card.revised(
        name=name or table.path.stem,
        population=f"{population or rows}, {card.prevalence:.0%} malignant",
        caution=" ".join(cautions),
        cad_name=table.cad_name if "cad_score" in card.inputs else None,
        adults_only=not children(table.labelled.sheet).any(),
        notes=table.notes + [f"No points were earned by {', '.join(unused)}."] * bool(unused),
        training=settings | {"table_sha256": table_digest(table.path), "thyroscope_version": __version__},
    )


def table_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
