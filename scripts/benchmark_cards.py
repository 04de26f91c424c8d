"""The figures of docs/card-figures.md, which says what to install."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import typer
from card_peers import METHODS
from sklearn.model_selection import StratifiedGroupKFold

from thyroscope import ScoreCard, assess_table
from thyroscope.scorecard.terms import Pair
from thyroscope.studies.simulation import PLANTED_PAIR, simulate_cohort
from thyroscope.validation.metrics import auc
from thyroscope.validation.usefulness import needless_to_match

app = typer.Typer(add_completion=False)

_DUKE = ["composition", "echogenicity", "shape", "margin", "echogenic_foci", "cad_score"]
_BREAST = ["shape", "margin", "echogenicity", "posterior_features", "halo", "calcifications", "skin_thickening"]
_COHORTS = [("duke", _DUKE), ("duke", [*_DUKE, "age", "size_mm"]), ("xi", None), ("breast", _BREAST)]


def _read(data: Path, name: str, features: list[str] | None) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    table = pd.read_csv(data / name / "cohort.csv", na_values=["not available"])
    outcome, patients = table.pop("malignant").to_numpy(), table.pop("patient_id").to_numpy()
    return table[features or table.columns], outcome, patients


def _simulated(nodules: int, **settings: float) -> tuple[pd.DataFrame, pd.Series]:
    table = pd.DataFrame(simulate_cohort(nodules, **settings)).drop(columns="patient_id")
    return table, table.pop("malignant")


def _acr_biopsies(data: Path) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        assess_table(data / "duke/cohort.csv").write(out := Path(folder) / "assessed.csv")
        return (pd.read_csv(out)["acr_action"] == "fna").to_numpy()


@app.command()
def accuracy(data: Path, methods: str = ",".join(METHODS), first_seed: int = 0) -> None:
    """Pooled out-of-fold AUC for three fold seeds, and on Duke the benign biopsies to find ACR's cancers."""
    warnings.filterwarnings("ignore", "Taken as unknown")
    acr = _acr_biopsies(data)
    for method in methods.split(","):
        for name, features in _COHORTS[: 2 if method == "fasterrisk" else None]:  # it takes minutes a cohort
            table, outcome, patients = _read(data, name, features)
            scores = np.zeros((3, len(table)))
            for seed, score in enumerate(scores, first_seed):
                folds = StratifiedGroupKFold(10, shuffle=True, random_state=seed)
                for train, test in folds.split(table, outcome, patients):
                    given = table.iloc[train], outcome[train], patients[train], table.iloc[test]
                    score[test] = METHODS[method](*given)[0]
            aucs = np.array([auc(outcome, score) for score in scores])
            line = f"{method}, {name}, {table.shape[1]} features: AUC {aucs.mean():.4f} {aucs.round(4)}"
            if name == "duke" and "size_mm" in table:
                large, everyone = table["size_mm"].to_numpy() >= 10, np.ones(len(table))
                benign = [needless_to_match(outcome == 1, each, eligible=large, rival=acr)(everyone) for each in scores]
                line += f", benign biopsies {np.mean(benign):.0f} {np.round(benign)}"
            print(line, flush=True)


@app.command()
def speed(data: Path) -> None:
    """One fit on Duke by each method."""
    table, outcome, patients = _read(data, *_COHORTS[1])
    for name, method in METHODS.items():
        print(f"{name}: {np.median([method(table, outcome, patients, table)[1] for _ in range(3)]):.2f} s", flush=True)


@app.command()
def pairs(seeds: int = 100, first_seed: int = 0) -> None:
    """How often the default card has the planted pair, and how often any other."""
    for ratio, hidden in ((4, False), (3, False), (2.35, False), (4, True), (1, False)):
        planted = others = 0
        for seed in range(first_seed, first_seed + seeds):
            card = ScoreCard().fit(*_simulated(3002, pair_odds_ratio=ratio, hidden=hidden, seed=seed)).card_
            found = [term for term in card.terms if term.kind == "pair"]
            right = [ratio != 1 and _is_planted(pair) for pair in found]
            planted, others = planted + any(right), others + (not all(right))
        print(f"odds ratio {ratio}{', hidden' * hidden}: planted {planted}, another {others} of {seeds}", flush=True)


def _is_planted(pair: Pair) -> bool:
    """With `twisted` for `not twisted` and the other sign, it is the same interaction."""
    words = {finding.input: finding.words for finding in pair.findings}
    same_sign = words.get("vessel_morphology") == (PLANTED_PAIR["vessel_morphology"],)
    return (
        words.keys() == PLANTED_PAIR.keys()
        and words["vascularity"] == (PLANTED_PAIR["vascularity"],)
        and (pair.points > 0) == same_sign
    )


@app.command()
def coverage(seeds: int = 50) -> None:
    """How often a total's 95% interval holds the rate among 200,000 other simulated nodules with that total."""
    table, truth = _simulated(200_000 + 3002 * seeds, pair_odds_ratio=1)
    for nodules in (300, 3002):
        held = []
        for start in 200_000 + nodules * np.arange(seeds):
            model = ScoreCard().fit(table[start : start + nodules], truth[start : start + nodules])
            totals = model.apply(table[:200_000])["card_points"]
            by_total = truth[:200_000].groupby(totals).agg(["mean", "size"])
            low, high = np.transpose([model.card_.line.interval(total) for total in by_total.index])
            held.append(np.average(by_total["mean"].between(low, high), weights=by_total["size"]))
        print(f"{nodules} nodules: {np.mean(held):.0%}", flush=True)


if __name__ == "__main__":
    app()
