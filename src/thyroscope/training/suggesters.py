"""Descriptors from the trained network's view of a nodule. One is kept only if it beats the most common answer."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue
from sklearn.linear_model import LogisticRegression

from thyroscope.io.batches import in_parallel
from thyroscope.models.runtime import Floats
from thyroscope.ultrasound.labelled import Example
from thyroscope.ultrasound.nodule_finder import NoduleFinder
from thyroscope.ultrasound.suggestions import MEASURES, SUGGESTED, Suggester, appearance
from thyroscope.validation.metrics import bootstrap, mean_statistic
from thyroscope.validation.splits import split_groups

MIN_GROUPS = 40
_FOLDS = 10


def fit_suggesters(
    finder: NoduleFinder, examples: Sequence[Example], *, seed: int
) -> tuple[list[Suggester], JsonValue]:
    """Also gives each descriptor's agreement with the table, over folds of whole groups."""

    def seen(example: Example) -> Floats:
        found = finder.find(example.grey)
        return appearance(example.grey, max(found, key=lambda each: each.logit))

    described = [each for each in examples if each.descriptors]
    features = np.array(list(in_parallel(seen, described)))
    kept: list[Suggester] = []
    results: dict[str, JsonValue] = {}
    for name in SUGGESTED:
        rows = [index for index, each in enumerate(described) if name in each.descriptors]
        groups = [described[row].group for row in rows]
        if len(set(groups)) < MIN_GROUPS:
            continue
        words, table = np.array([described[row].descriptors[name] for row in rows]), features[rows]
        agrees, confidence = np.zeros((2, len(rows)))
        for test in split_groups(groups, np.unique(words, return_inverse=True)[1], [1] * _FOLDS, seed=seed):
            suggester = _fit(name, np.delete(table, test, axis=0), np.delete(words, test))
            for row in test:
                suggestion = suggester.suggest(table[row])
                agrees[row], confidence[row] = suggestion.value == words[row], suggestion.confidence
        common = words == max(np.unique(words), key=lambda word: (words == word).sum())
        (gain,) = bootstrap(groups, mean_statistic(agrees - common))
        results[name] = {
            "images": len(rows),
            "agreement": round(agrees.mean(), 3),
            "mean_confidence": round(confidence.mean(), 3),
            "most_common_answer": round(common.mean(), 3),
            "gain": list(gain),
            "offered": gain.low > 0,
        }
        kept += [_fit(name, table, words)] * (gain.low > 0)
    return kept, results


def _fit(name: str, features: Floats, words: NDArray[np.str_]) -> Suggester:
    """The embedding as a whole is given the spread of the few measures, which it would otherwise drown."""
    centre, spread = features.mean(axis=0), features.std(axis=0) + 1e-6
    spread[MEASURES:] = np.sqrt((spread[MEASURES:] ** 2).sum() / MEASURES)
    names = np.unique(words).tolist()
    weights = np.zeros((len(names), features.shape[1] + 1))
    if len(names) > 1:
        model = LogisticRegression(alpha=5, max_iter=1000).fit((features - centre) / spread, words)
        slopes = model.coef_ / spread
        weights[-len(slopes) :] = np.column_stack([slopes, model.intercept_ - slopes @ centre])  # two words get one row
    return Suggester(input=name, words=names, weights=weights.round(5).tolist())
