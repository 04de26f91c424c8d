"""From detections and a model's error rates to the probability that the slide holds enough true clusters."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from thyroscope.cytology.error_rates import ErrorRates
from thyroscope.cytology.terms import Rule, Verdict
from thyroscope.validation.metrics import Floats

_PRIOR_MEAN_OVER_NEEDED = 10 / 3  # of a geometric prior, which is nearly flat around the threshold
_MAX_COUNT = 3000  # a larger count is judged as this one


@dataclass(frozen=True)
class Suggestion:
    verdict: Verdict
    sure_threshold: float
    sure_count: int
    probability_adequate: float
    """That enough true clusters lie in the fields counted."""
    expected_false: float


class Judge:
    """Judges slides of one area, where `ladder` has a model's error rates from its counting threshold upward.

    `adequate` rests on the rung that passes most slides with twice the clusters needed. That choice depends on the
    area alone, not on the slide, so it spends none of the tolerated error. `inadequate` rests on the lowest rung,
    which misses least.
    """

    def __init__(self, ladder: Sequence[ErrorRates], rule: Rule, *, area_mpx: float) -> None:
        self._rule, self._area_mpx = rule, area_mpx
        self._loose, self._strict = ladder[0], max(ladder, key=self._power)
        self._suggest = functools.cache(self._weigh)

    def suggest(self, scores: ArrayLike, *, counted_share: float = 1) -> Suggestion:
        """`scores` are those of the counted clusters, and `counted_share` is of the slide's fields.

        Fields that could not be counted may hide clusters. They hold back `inadequate`, and never help `adequate`.
        """
        return self._suggest(np.size(scores), int((np.asarray(scores) >= self._strict.threshold).sum()), counted_share)

    def _weigh(self, count: int, sure_count: int, counted_share: float) -> Suggestion:
        rule, needed = self._rule, self._rule.clusters_needed

        def suggestion(verdict: Verdict, rates: ErrorRates, reached: int) -> Suggestion:
            probability, false = (
                self._probability_enough(rates, reached),
                rates.expected_false(self._area_mpx, needed - 1),
            )
            return Suggestion(verdict, rates.threshold, reached, probability, false)

        undecided = suggestion(Verdict.REVIEW, self._strict, sure_count)
        if rule.count_threshold:
            enough, too_few = count >= rule.count_threshold, count < rule.count_threshold * counted_share
        else:
            one_short_counts_less = self._count_chances(self._strict, needed - 1, min(sure_count, _MAX_COUNT))[
                :-1
            ].sum()
            enough = min(undecided.probability_adequate, one_short_counts_less) >= 1 - rule.tolerated_error
            too_few = (
                count < needed
                and self._probability_enough(self._loose, count, counted_share) <= rule.tolerated_false_inadequate
            )
        if enough:
            return replace(undecided, verdict=Verdict.ADEQUATE)
        return suggestion(Verdict.INADEQUATE, self._loose, count) if too_few else undecided

    def _count_chances(self, rates: ErrorRates, true: int, up_to: int) -> Floats:
        """Of counting 0, 1, ... `up_to` on a slide with `true` clusters."""
        false = rates.false_chances(up_to, self._area_mpx, true)
        return np.convolve(_found_chances(true, rates.recalls()), false)[: up_to + 1]

    def _power(self, rates: ErrorRates) -> float:
        needed = self._rule.clusters_needed
        reach = min(round(3 * needed + 20 * rates.expected_false(self._area_mpx, needed)), _MAX_COUNT)
        one_short = self._count_chances(rates, needed - 1, reach).cumsum()
        too_low = int(np.searchsorted(one_short, 1 - self._rule.tolerated_error))
        # False detections are left out of this, or a rung that passes slides by them would look good.
        passed = _found_chances(2 * needed, rates.recalls())[too_low + 1 :].sum()
        return float(passed + 1e-3 * rates.recall / (too_low + 1))

    def _probability_enough(self, rates: ErrorRates, count: int, counted_share: float = 1) -> float:
        """Bayes' rule. False detections are taken to be those of a slide one cluster short."""
        needed, count = self._rule.clusters_needed, min(count, _MAX_COUNT)
        recalls = rates.recalls() * counted_share
        false = rates.false_chances(count, self._area_mpx, needed - 1)
        onward = 1 - 1 / (_PRIOR_MEAN_OVER_NEEDED * needed + 1)
        too_few = sum(
            (1 - onward) * onward**true * np.convolve(_found_chances(true, recalls), false)[count]
            for true in range(needed)
        )
        # A geometric number of clusters, each found with one chance, gives a geometric number found.
        onward_found = onward * recalls / (1 - onward * (1 - recalls))
        found = ((1 - onward_found) * onward_found ** np.arange(count + 1)[:, None]).mean(axis=1)
        return float(np.clip(1 - too_few / max(found @ false[::-1], 1e-300), 0, 1))


def _found_chances(true: int, recalls: Floats) -> Floats:
    """Of finding 0, 1, ... of `true` clusters."""
    found = np.arange(true + 1)[:, None]
    return np.asarray((special.comb(true, found) * recalls**found * (1 - recalls) ** (true - found)).mean(axis=1))
