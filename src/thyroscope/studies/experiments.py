"""Table 1 of the HAIbrid paper: nine ways to diagnose, on the same folds, with the cards beside them."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from thyroscope.io.progress import Progress
from thyroscope.io.steps import Step, take_steps
from thyroscope.scorecard.cohort import Cohort, Column, Floats, Indices, Prior
from thyroscope.scorecard.fitting import fit_points
from thyroscope.scorecard.published import TOP_TERMS, fit_machine, logistic_log_odds, softmax_points
from thyroscope.studies.card_fit import FOLDS, FittingTable, cohort_folds, held_out_risk
from thyroscope.studies.performance import guideline_advice
from thyroscope.studies.sheets import Sheet
from thyroscope.ultrasound.nodule import DESCRIPTORS
from thyroscope.validation.metrics import Estimate, auc_statistic, bootstrap, counter, difference
from thyroscope.validation.threads import one_blas_thread

CAD = "cad_score"
METHODS = {
    "1": ("Kwak-TIRADS", "The count of Kwak's five signs"),
    "2": ("Kwak + LR0", "Logistic regression on the five descriptors"),
    "3": ("TIRADS+ LR0", "Logistic regression on every feature but the CAD"),
    "4": ("CAD", "The CAD's score alone"),
    "5": ("Kwak or CAD", "The higher of the two, each calibrated to a risk"),
    "6": ("HAIbrid LR0", "Logistic regression on the five descriptors and the CAD"),
    "7": ("HAIbrid+ LR1", "Logistic regression on its 15 strongest of all features"),
    "8": ("HAIbrid+ AFM", "The attentional factorisation machine"),
    "9": ("HAIbrid+ GAFM", "The same, with its gate"),
    "A": ("First order", "Logistic regression on all features: GAFM without any pair"),
    "B": ("Paper's card", "GAFM's top 15 terms, by softmax and rounding"),
    "C": ("Default model", "The model behind the default card"),
    "D": ("Default, no pairs", "The default card, with pairs switched off"),
    "E": ("Default card", "What card fit gives"),
}
"""The paper's are numbered, and ours have letters."""
_CONTRASTS = {"gafm_pairs": ("9", "A"), "card_pairs": ("E", "D"), "paper_loss": ("9", "B"), "default_loss": ("C", "E")}


@dataclass(frozen=True)
class Experiment:
    key: str
    name: str
    description: str
    fold_aucs: list[float]
    pooled_auc: Estimate
    below_gafm: Estimate


@dataclass(frozen=True)
class Experiments:
    supported: list[Experiment]
    unsupported: dict[str, str]
    """Why the table cannot support each of the others."""
    contrasts: dict[str, Estimate]
    """Differences in pooled AUC: what pairs gain, and what rounding loses."""
    folds_with_pairs: int


def kwak_signs(sheet: Sheet) -> Floats | None:
    """Each row's count, with a blank at its lowest answer."""
    advice = guideline_advice(sheet, with_size=False)
    return np.array([each.points_min for each in advice["kwak"]], float) if advice else None


def cad_scores(cohort: Cohort) -> Floats:
    """With a blank at the median."""
    numbers = cohort.columns[CAD].numbers
    return np.asarray(np.nan_to_num(numbers, nan=np.nanmedian(numbers)))


def has_cad(cohort: Cohort) -> bool:
    return CAD in cohort.columns and cohort.columns[CAD].is_number


def diagnosis_cut(cohort: Cohort) -> float:
    """The CAD's score from which a call of malignant has the highest sensitivity plus specificity."""
    scores, count = counter(cohort.malignant, cad_scores(cohort))
    above = count(np.ones(len(cohort)))[::-1].cumsum(axis=0)[::-1]
    return float(scores[np.argmax(above @ ([-1, 1] / above[0]))])


def with_cad_cut(cohort: Cohort, cut: float | None) -> Cohort:
    """The CAD as a diagnosis, 0 or 1. Without a `cut` it stays a score."""
    if cut is None:
        return cohort
    score = cohort.columns[CAD]
    column = Column(CAD, [0.0, 1.0, None], np.where(score.blank, 2, score.numbers >= cut), Prior(rising=True))
    return replace(cohort, columns=cohort.columns | {CAD: column})


@dataclass(frozen=True)
class FoldScores:
    scores: dict[str, list[float]]
    """Of its held-out rows, by each method that learns."""
    has_pairs: bool


def _score_fold(
    cohort: Cohort, kwak: Floats | None, rows: Indices, test: Indices, as_diagnosis: bool, seed: int
) -> FoldScores:
    unsupported = _unsupported(cohort, has_kwak=kwak is not None)
    entered = with_cad_cut(cohort, diagnosis_cut(cohort.take(rows)) if as_diagnosis else None)
    train, held_out = entered.take(rows), entered.take(test)
    machine, default = fit_machine(train, seed=seed), fit_points(train, seed=seed)
    found = {
        "7": logistic_log_odds(train, held_out.columns, top=TOP_TERMS),
        "8": fit_machine(train, seed=seed, gate=None).log_odds(held_out.columns),
        "9": machine.log_odds(held_out.columns),
        "B": held_out_risk(softmax_points(machine, train), train, held_out),
        "C": default.model(held_out.columns),
        "D": held_out_risk(fit_points(train, pairs=False), train, held_out),
        "E": held_out_risk(default, train, held_out),
    }
    others = [name for name in cohort.columns if name != CAD]
    for key, names in (("2", DESCRIPTORS), ("3", others), ("6", (*DESCRIPTORS, CAD)), ("A", cohort.columns)):
        if key not in unsupported:
            found[key] = logistic_log_odds(train.only(names), held_out.columns)
    if kwak is not None and "5" not in unsupported:
        found["5"] = np.maximum(*(_calibrated(cohort, each, rows, test) for each in (kwak, cad_scores(entered))))
    return FoldScores({key: each.tolist() for key, each in found.items()}, any(t.kind == "pair" for t in default.terms))


@one_blas_thread()
def run_experiments(
    table: FittingTable, *, as_diagnosis: bool, seed: int, steps: Path, cluster: str | None, progress: Progress
) -> tuple[Experiments, Floats]:
    """Also gives the default card's out-of-fold risks. Each finished fold is kept in the folder `steps`."""
    cohort = table.cohort
    kwak = kwak_signs(table.labelled.sheet) if cohort.columns.keys() >= set(DESCRIPTORS) else None
    unsupported = _unsupported(cohort, has_kwak=kwak is not None)
    folds, basis = (
        cohort_folds(cohort, FOLDS, seed),
        (cohort.digest(), kwak is None or kwak.tolist(), as_diagnosis, seed),
    )
    results: list[FoldScores] = take_steps(
        [
            Step((basis, test.tolist()), partial(_score_fold, cohort, kwak, rows, test, as_diagnosis, seed))
            for rows, test in folds
        ],
        FoldScores,
        folder=steps,
        cluster=cluster,
        in_threads=True,
        progress=progress,
        doing="Cross-validating",
    )
    scores = {key: np.zeros(len(cohort)) for key in METHODS if key not in unsupported}
    fold_of = np.zeros(len(cohort), np.intp)
    for fold, ((_, test), result) in enumerate(zip(folds, results, strict=True)):
        fold_of[test] = fold
        for key, values in result.scores.items():
            scores[key][test] = values
    if kwak is not None:
        scores["1"] = kwak
    if "4" in scores:
        scores["4"] = cad_scores(cohort)

    aucs = {key: auc_statistic(cohort.malignant, values) for key, values in scores.items()}
    pairs = [*(("9", key) for key in aucs), *_CONTRASTS.values()]
    estimates = bootstrap(cohort.patients, *aucs.values(), *(difference(aucs[a], aucs[b]) for a, b in pairs))
    supported = [
        Experiment(key, *METHODS[key], [aucs[key](1.0 * (fold_of == fold)) for fold in range(FOLDS)], pooled, below)
        for key, pooled, below in zip(aucs, estimates, estimates[len(aucs) :], strict=False)
    ]
    contrasts = dict(zip(_CONTRASTS, estimates[-len(_CONTRASTS) :], strict=True))
    return Experiments(supported, unsupported, contrasts, sum(each.has_pairs for each in results)), scores["E"]


def _calibrated(cohort: Cohort, score: Floats, train: Indices, test: Indices) -> Floats:
    values, codes = np.unique(score, return_inverse=True)
    alone = replace(cohort, columns={"score": Column("score", values.tolist(), codes, Prior())})
    return logistic_log_odds(alone.take(train), alone.take(test).columns)


def _unsupported(cohort: Cohort, *, has_kwak: bool) -> dict[str, str]:
    reasons = {}
    if not cohort.columns.keys() - {CAD, *(DESCRIPTORS if has_kwak else ())}:
        reasons["3"] = "It needs features beyond the five descriptors and the CAD."
    if not has_cad(cohort):
        reasons |= dict.fromkeys("456", "It needs a cad_score column.")
    if not has_kwak:
        reasons |= dict.fromkeys("1256", f"It needs {', '.join(DESCRIPTORS)} in the lexicon's words.")
    return dict(sorted(reasons.items()))
