"""The card and its peers, each as a function from training rows, outcomes, patients and test rows to scores."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from thyroscope import GAFMClassifier, ScoreCard

Scores = tuple[np.ndarray, float]
"""Of the test rows, with the seconds that the fit took."""
Method = Callable[[pd.DataFrame, np.ndarray, np.ndarray, pd.DataFrame], Scores]


def _timed(model: Any, train: Any, outcome: np.ndarray, test: Any, **options: Any) -> Scores:
    started = time.perf_counter()
    model.fit(train, outcome, **options)
    seconds = time.perf_counter() - started
    return model.predict_proba(test)[:, 1], seconds


def _one_hot(train: pd.DataFrame, test: pd.DataFrame, *, deciles: bool = False) -> tuple[np.ndarray, np.ndarray]:
    parts = []
    for name, column in pd.concat([train, test]).items():
        if not pd.api.types.is_numeric_dtype(column):
            parts.append(column.str.get_dummies("+"))
            continue
        filled = column.fillna(train[name].median())
        edges = train[name].quantile(np.arange(1, 10) / 10).unique()
        parts.append(filled.to_numpy()[:, None] <= edges if deciles else filled)
    table = np.column_stack(parts).astype(float)
    table = table[:, np.ptp(table[: len(train)], axis=0) > 0]
    return table[: len(train)], table[len(train) :]


def _ours(make: Callable[[], Any]) -> Method:
    return lambda train, outcome, patients, test: _timed(make(), train, outcome, test, groups=patients)


def _peer(make: Callable[[], Any]) -> Method:
    def run(train: pd.DataFrame, outcome: np.ndarray, _: np.ndarray, test: pd.DataFrame) -> Scores:
        rows, other = _one_hot(train, test)
        return _timed(make(), rows, outcome, other)

    return run


def _catboost() -> Any:
    from catboost import CatBoostClassifier

    return CatBoostClassifier(verbose=False, allow_writing_files=False, thread_count=1)


def _explainable_boosting() -> Any:
    from interpret.glassbox import ExplainableBoostingClassifier

    return ExplainableBoostingClassifier(outer_bags=4, n_jobs=1)


def _fasterrisk(train: pd.DataFrame, outcome: np.ndarray, _: np.ndarray, test: pd.DataFrame) -> Scores:
    rows, other = _one_hot(train, test, deciles=True)
    command = [os.environ["FASTERRISK_PYTHON"], str(Path(__file__).with_name("fasterrisk_peer.py"))]
    given = json.dumps([rows.tolist(), outcome.tolist(), other.tolist()])
    log_odds, seconds = json.loads(
        subprocess.run(command, input=given, capture_output=True, text=True, check=True).stdout
    )
    return np.array(log_odds), seconds


METHODS: dict[str, Method] = {
    "card": _ours(ScoreCard),
    "card-without-pairs": _ours(lambda: ScoreCard(pairs=False)),
    "paper-card": _ours(lambda: ScoreCard(method="paper")),
    "gafm": _ours(GAFMClassifier),
    "logistic": _peer(lambda: make_pipeline(StandardScaler(), LogisticRegression(alpha=10))),
    "catboost": _peer(_catboost),
    "fasterrisk": _fasterrisk,
    "explainable-boosting": _peer(_explainable_boosting),
}
