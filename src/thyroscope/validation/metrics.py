"""How well a score tells a yes from a no, with intervals from resampling whole patients."""

import warnings
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from thyroscope.validation.threads import one_blas_thread

Floats = NDArray[np.float64]
Statistic = Callable[[Floats], float]
"""Of the rows, given how many times each one was drawn."""

RESAMPLES = 1000


class Estimate(NamedTuple):
    value: float
    low: float
    high: float
    """With `low`, the 95% interval."""

    def __str__(self) -> str:
        if np.isnan(self.value):
            return "undefined"
        return f"{self.value:z.3f} ({self.low:z.3f} to {self.high:z.3f})"


def resamples(patients: ArrayLike, count: int = RESAMPLES) -> Iterator[Floats]:
    """How many times each row is drawn, when patients are drawn with replacement."""
    names, patient_of = np.unique(np.asarray(patients), return_inverse=True)
    random = np.random.default_rng(0)
    for _ in range(count):
        yield np.bincount(random.integers(len(names), size=len(names)), minlength=len(names)).astype(float)[patient_of]


@one_blas_thread()
def bootstrap(patients: ArrayLike, *statistics: Statistic, kinds: NDArray[np.intp] | None = None) -> list[Estimate]:
    """A statistic gives NaN for a resample on which it is undefined.

    Given each row's kind, the statistics are of one row for each kind, which is quicker where many are alike.
    """

    def pooled(weights: Floats) -> Floats:
        return weights if kinds is None else np.asarray(np.bincount(kinds, weights), float)

    draws = np.array([[each(weights) for each in statistics] for weights in map(pooled, resamples(patients))])
    everyone = pooled(np.ones(np.size(patients)))
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        limits = np.nanpercentile(draws, [2.5, 97.5], axis=0).T
    return [
        Estimate(*np.round([statistic(everyone), *each], 4).tolist())
        for statistic, each in zip(statistics, limits, strict=True)
    ]


def proportion(hits: ArrayLike, trials: ArrayLike, patients: ArrayLike) -> Estimate:
    """Clopper and Pearson's interval, for the number of independent trials that the patients are worth.

    A bootstrap would give no width where no patient has a hit. Each patient is then worth one trial.
    """
    from scipy import special

    patient_of = np.unique(np.asarray(patients), return_inverse=True)[1]
    yes, tried = (np.bincount(patient_of, np.asarray(each, float)) for each in (hits, trials))
    if not tried.sum():
        return Estimate(np.nan, np.nan, np.nan)
    share, count = yes.sum() / tried.sum(), int(np.count_nonzero(tried))
    variance = ((yes - share * tried) ** 2).sum() / tried.sum() ** 2 * count / max(count - 1, 1)
    worth = np.clip(share * (1 - share) / variance, count, tried.sum()) if variance > 1e-12 else count
    low = special.betaincinv(worth * share, worth * (1 - share) + 1, 0.025) if share else 0
    high = special.betaincinv(worth * share + 1, worth * (1 - share), 0.975) if share < 1 else 1
    return Estimate(*np.round([share, low, high], 4).tolist())


def rate(counts: Floats, patients: ArrayLike) -> Estimate:
    """The mean count a row. The interval is the bootstrap's or Poisson's, whichever reaches further."""
    from scipy import special

    resampled, total = bootstrap(patients, mean_statistic(counts))[0], counts.sum()
    low, high = np.nan_to_num(special.gammaincinv([total, total + 1], [0.025, 0.975]) / len(counts)).round(4).tolist()
    return Estimate(resampled.value, min(low, resampled.low), max(high, resampled.high))


def counter(truth: ArrayLike, score: ArrayLike) -> tuple[Floats, Callable[[Floats], Floats]]:
    """The distinct scores in rising order, and a function from the rows' weights to scores x (no, yes)."""
    scores, ranks = np.unique(np.asarray(score, float), return_inverse=True)
    cells = 2 * ranks + np.asarray(truth, bool)
    return scores, lambda weights: np.asarray(np.bincount(cells, weights, 2 * len(scores)), float).reshape(-1, 2)


def auc_statistic(truth: ArrayLike, score: ArrayLike) -> Statistic:
    _, count = counter(truth, score)

    def statistic(weights: Floats) -> float:
        no, yes = count(weights).T
        pairs = no.sum() * yes.sum()
        return float(yes @ (no.cumsum() - no / 2) / pairs) if pairs else np.nan

    return statistic


def auc(truth: ArrayLike, score: ArrayLike) -> float:
    return auc_statistic(truth, score)(np.ones(np.size(truth)))


def auc_with_interval(truth: ArrayLike, score: ArrayLike, patients: ArrayLike) -> Estimate:
    return bootstrap(patients, auc_statistic(truth, score))[0]


def mean_statistic(values: Floats) -> Statistic:
    return lambda weights: float(weights @ values / weights.sum())


def dice(one: ArrayLike, other: ArrayLike) -> float:
    """The overlap of two masks, which is 1 where both are empty."""
    sizes = np.count_nonzero(one) + np.count_nonzero(other)
    return float(2 * np.count_nonzero(np.logical_and(one, other)) / sizes) if sizes else 1.0


def difference(one: Statistic, other: Statistic) -> Statistic:
    return lambda weights: one(weights) - other(weights)


def t_test(one: ArrayLike, other: ArrayLike, *, paired: bool) -> float:
    """The two-sided p. Two lists that cannot be told apart at all give 1."""
    from scipy import stats

    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        p = (stats.ttest_rel if paired else stats.ttest_ind)(one, other, nan_policy="omit").pvalue
    return float(np.nan_to_num(p, nan=1))


def wilcoxon(one: ArrayLike, other: ArrayLike) -> float:
    """The signed-rank test's two-sided p, over the pairs in which both are known. No difference at all gives 1."""
    from scipy import stats

    differences = np.asarray(one, float) - np.asarray(other, float)
    differences = differences[np.isfinite(differences)]
    return float(stats.wilcoxon(differences).pvalue) if differences.any() else 1.0


def odds_ratio(having: ArrayLike, lacking: ArrayLike) -> Estimate | None:
    """From two counts of (no, yes), with Woolf's interval. A half is added to each cell if one is empty."""
    cells = np.array([having, lacking], float)
    if not cells.sum(axis=1).all():
        return None
    cells += 0 if cells.all() else 0.5
    log_ratio, margin = np.log(cells[0, 1] * cells[1, 0] / cells[0, 0] / cells[1, 1]), 1.96 * np.sqrt((1 / cells).sum())
    return Estimate(*(float(f"{value:.4g}") for value in np.exp(log_ratio + np.array([0, -margin, margin]))))


def likelihood_ratio_line(truth: ArrayLike, score: ArrayLike) -> tuple[float, float]:
    """Slope and intercept that turn a score into a log likelihood ratio, whatever the cohort's prevalence."""
    from sklearn.linear_model import LogisticRegression

    values = np.asarray(score, float)
    spread = float(values.std()) or 1.0
    model = LogisticRegression(class_weight="balanced").fit(values[:, None] / spread, truth)
    return float(model.coef_[0, 0]) / spread, float(model.intercept_[0])
