"""Detections against the truth."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Tally:
    found: int = 0
    missed: int = 0
    false: int = 0

    def __add__(self, other: Tally) -> Tally:
        return Tally(self.found + other.found, self.missed + other.missed, self.false + other.false)

    @property
    def precision(self) -> float:
        return self.found / max(self.found + self.false, 1)

    @property
    def recall(self) -> float:
        return self.found / max(self.found + self.missed, 1)

    @property
    def f1(self) -> float:
        return 2 * self.found / max(2 * self.found + self.missed + self.false, 1)

    def measures(self) -> dict[str, float]:
        return {"Precision": self.precision, "Recall": self.recall, "F1": self.f1}


def match_in_order(hits: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which detections are true, where `hits[detection, object]` says that two overlap and the best come first.

    As many as possible are paired one to one, so an object found twice leaves one false detection. Earlier ones are
    preferred, so the answer holds for any number of the best.
    """
    from scipy.optimize import linear_sum_assignment  # slow to import, and screening does not need it

    rows, columns = linear_sum_assignment(hits * np.arange(len(hits), 0, -1)[:, None], maximize=True)
    is_true = np.zeros(len(hits), bool)
    is_true[rows] = hits[rows, columns]
    return is_true
