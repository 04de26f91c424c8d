"""Risk categories over a card's totals, and the threshold with the best F1."""

from collections.abc import Mapping, Sequence

import numpy as np

from thyroscope.io.errors import InputError
from thyroscope.scorecard.card import CATEGORY_NAMES, Category, OutcomeCounts, RiskLine
from thyroscope.scorecard.cohort import Floats

_ROUNDS_TO_NO_RISK = 0.005


def check_risk_cuts(cuts: Sequence[float]) -> None:
    if len(cuts) != 4 or sorted({0, *cuts, 1}) != [0, *cuts, 1]:
        raise InputError("the categories need four rising risks between 0 and 100%, such as 2,10,50,90.")


def weighted_counts(tallies: Mapping[int, OutcomeCounts], totals: range, prevalence: float) -> tuple[Floats, Floats]:
    """Totals x (benign, malignant): as counted, and reweighted to `prevalence`."""
    counts = np.zeros((len(totals), 2))
    for total, tally in tallies.items():
        counts[total - totals.start] = tally.benign, tally.malignant
    return counts, counts * [1 - prevalence, prevalence] / counts.sum(axis=0) * counts.sum()


def cut_categories(
    tallies: Mapping[int, OutcomeCounts], totals: range, line: RiskLine, *, prevalence: float, cuts: Sequence[float]
) -> list[Category]:
    """Cut the totals so that each category's observed rate of malignancy lies in its range.

    Of all such cuts, this one moves the fewest rows from the category that their risk on the line suggests.
    """
    counts, weighted = weighted_counts(tallies, totals, prevalence)
    ranges = [(0.0, 0.0), *zip([0.0, *cuts], [*cuts, 1.0], strict=True)]
    bounds = [min(_ROUNDS_TO_NO_RISK, cuts[0] / 2), *cuts]
    suggested = np.searchsorted(bounds, [line.risk(total) for total in totals], side="right")
    below = np.vstack([[0, 0], weighted.cumsum(axis=0)])
    between = below - below[:, None]  # start x end x outcome
    empty = between.sum(axis=2) < 1e-9
    rates = between[..., 1] / np.where(empty, 1, between.sum(axis=2))
    ordered = np.triu(np.ones_like(empty))

    costs, starts = np.array([0, *[np.inf] * len(totals)]), []
    for index, (low, high) in enumerate(ranges):
        moved = np.cumsum([0, *((counts.sum(axis=1) + 1e-3) * (suggested - index) ** 2)])
        fits = ordered & (empty | ((rates >= low - 1e-9) & (rates <= high + 1e-9)))
        if high == 0:  # "no cancer" is a claim that needs rows
            fits &= ~empty | np.eye(len(empty), dtype=bool)
        options = np.where(fits, costs[:, None] + moved - moved[:, None], np.inf)
        costs = options.min(axis=0)
        starts.append(options.argmin(axis=0))

    categories, end = [], len(totals)
    for name, risks, best_start in zip(CATEGORY_NAMES[::-1], ranges[::-1], starts[::-1], strict=False):
        start = best_start[end]
        benign, malignant = counts[start:end].sum(axis=0)
        categories.append(
            Category(
                name=name,
                risk_range=risks,
                totals=(totals[start], totals[end - 1]) if start < end else None,
                benign=benign,
                malignant=malignant,
                rate=None if empty[start, end] else round(rates[start, end], 4),
            )
        )
        end = start
    no_nodule = Category(name=CATEGORY_NAMES[0], risk_range=(0, 0), totals=None, benign=0, malignant=0, rate=None)
    return [no_nodule, *categories[::-1]]


def f1_curve(tallies: Mapping[int, OutcomeCounts], totals: range, prevalence: float) -> Floats:
    """The F1 of calling each total, and all above it, malignant."""
    called = weighted_counts(tallies, totals, prevalence)[1][::-1].cumsum(axis=0)[::-1]
    return np.asarray(2 * called[:, 1] / (called.sum(axis=1) + called[0, 1]))
