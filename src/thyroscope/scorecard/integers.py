"""Whole points that lose the least against a fitted model.

The loss is the model's expected log loss, to second order. The unknowns are the rises in points from each level to
the next riskier one. None may be negative, so the points keep the model's order, and with it every rule that the
model obeys. Moving a rise from one level to another moves the edge of a band.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse, special

from thyroscope.scorecard.cohort import Floats

Whole = NDArray[np.int64]

TOLERATED_LOSS = 0.005
"""Rounding error may be this share of the variance of the log odds."""
_LOG_ODDS_PER_POINT = np.round(0.8 * 0.92 ** np.arange(26), 3)
_UNSEEN_WEIGHT = 0.01  # in rows: enough to keep a level that has none near its own log odds


def whole_points(
    rows: sparse.csr_array, effects: Sequence[Floats], from_zero: Sequence[bool], log_odds: Floats
) -> tuple[list[Whole], float]:
    """The points of each input's levels, and the log odds of a point: the largest that rounds within tolerance.

    `rows` holds all the levels, input by input. An input counts from its least risky level, or where it is
    `from_zero`, from having no level at all.
    """
    ladders, rises = zip(*map(_ladder, effects, from_zero, strict=True), strict=True)
    ladder, wanted = linalg.block_diag(*ladders), np.concatenate(rises)
    weights = special.expit(log_odds) * special.expit(-log_odds)
    means = weights @ rows / weights.sum()
    scatter = (rows.T @ rows.multiply(weights[:, None])).toarray() - weights.sum() * np.outer(means, means)
    metric = ladder.T @ (scatter + _UNSEEN_WEIGHT * np.eye(len(scatter))) @ ladder

    for step in _LOG_ODDS_PER_POINT:
        rounded = [np.diff(np.round(np.cumsum([0, *each]) / step)) for each in rises]
        steps = _descend(np.concatenate(rounded), wanted / step, metric)
        error = step * steps - wanted
        if error @ metric @ error <= TOLERATED_LOSS * (wanted @ metric @ wanted):
            break
    points = np.round(ladder @ steps).astype(np.int64)
    return np.split(points, np.cumsum([len(each) for each in effects])[:-1]), float(step)


def _ladder(effects: Floats, from_zero: bool) -> tuple[Floats, Floats]:
    """Levels x rises, saying which rises each level takes, and the log odds of each rise."""
    effects = effects.round(6)
    rungs = np.unique([*effects, 0] if from_zero else effects)
    return (effects[:, None] >= rungs[1:]) - (from_zero & (rungs[1:] <= 0)).astype(float), np.diff(rungs)


def _descend(steps: Floats, wanted: Floats, metric: Floats) -> Floats:
    """Take the best move until none helps. A move adds a point, removes one, or does both."""
    metric, steps, wanted = np.pad(metric, (0, 1)), np.append(steps, np.inf), np.append(wanted, 0)
    gradient = metric[:, :-1] @ (steps - wanted)[:-1]  # the last place is an endless store, which makes single moves
    curvature = (metric.diagonal()[:, None] + metric.diagonal()) / 2 - metric
    while True:
        givers = np.flatnonzero(steps)
        change = gradient - gradient[givers, None] + curvature[givers]
        giver, taker = np.unravel_index(change.argmin(), change.shape)
        if change[giver, taker] > -1e-9:
            return np.asarray(steps[:-1])
        steps[givers[giver]] -= 1
        steps[taker] += 1
        gradient += metric[taker] - metric[givers[giver]]
