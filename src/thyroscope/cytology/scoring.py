"""A model's detections against labelled fields: its thresholds and its error rates."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from thyroscope.cytology.boxes import Boxes, overlaps
from thyroscope.cytology.error_rates import ErrorRates
from thyroscope.cytology.fusion import Detections
from thyroscope.cytology.geometry import LOWEST_SCORE
from thyroscope.validation.matching import Tally, match_in_order

THRESHOLDS = np.arange(LOWEST_SCORE, 0.98, 0.01).round(2)
_RUNG_STEP = 0.03
_MIN_RUNG_RECALL = 0.3


@dataclass(frozen=True)
class ScoredField:
    found: Detections
    """Best first."""
    truth: Boxes
    area_mpx: float
    group: str

    @cached_property
    def is_true(self) -> NDArray[np.bool_]:
        """For each detection. Boxes that overlap at all are matched, one to one."""
        return match_in_order(overlaps(self.found.boxes, self.truth) > 0)

    def tally(self, threshold: float) -> Tally:
        counted = self.is_true[self.found.scores >= threshold]
        found = int(counted.sum())
        return Tally(found, len(self.truth) - found, len(counted) - found)


def tally(fields: Sequence[ScoredField], threshold: float) -> Tally:
    return sum((each.tally(threshold) for each in fields), Tally())


def best_threshold(fields: Sequence[ScoredField]) -> float:
    """The middle of the thresholds whose F1 is near the best, which is steadier than the single best."""
    f1 = np.array([tally(fields, threshold).f1 for threshold in THRESHOLDS])
    return round(float(np.median(THRESHOLDS[f1 >= f1.max() - 0.01])), 3)


def error_ladder(fields: Sequence[ScoredField], lowest: float) -> list[ErrorRates]:
    """Error rates at the score `lowest`, and at stricter ones for as long as a fair share is still found."""
    ladder: list[ErrorRates] = []
    for threshold in np.arange(lowest, 0.99, _RUNG_STEP).round(3).tolist():
        tallies = [each.tally(threshold) for each in fields]
        rates = ErrorRates.estimate(
            threshold,
            found=[each.found for each in tallies],
            true=[len(each.truth) for each in fields],
            false=[each.false for each in tallies],
            area_mpx=[each.area_mpx for each in fields],
            groups=[each.group for each in fields],
        )
        if ladder and rates.recall < _MIN_RUNG_RECALL:
            break
        ladder.append(rates)
    return ladder
