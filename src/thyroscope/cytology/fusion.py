"""FNA-Net's fusion: a cluster counts only where the detector and the patch classifier agree."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from thyroscope.cytology.boxes import Boxes, around, as_boxes, overlaps

CORE_SHARE = 0.5
"""The middle of a box, as a share of each side, which stands for it in the fusion."""


@dataclass(frozen=True)
class Detections:
    boxes: Boxes
    scores: NDArray[np.float64]

    def __getitem__(self, keep: NDArray[np.bool_]) -> Detections:
        return Detections(self.boxes[keep], self.scores[keep])

    def at_least(self, score: float) -> Detections:
        return self[self.scores >= score]


NOTHING = Detections(as_boxes([]), np.empty(0))


def fuse(detector: Detections, positive_patches: Boxes) -> Detections:
    """Intersect the two opinions, and return each cluster once, best first.

    A detection must have its core in a positive patch. It is dropped if its core overlaps that of a better one,
    so a cluster seen twice counts once, while neighbours whose boxes merely touch stay apart.
    """
    order = np.argsort(-detector.scores, kind="stable")
    corners, ends = detector.boxes[order, :2], detector.boxes[order, 2:]
    cores = around((corners + ends) / 2, (ends - corners) * CORE_SHARE)
    agreed = (overlaps(cores, positive_patches) > 0).any(axis=1)
    repeated = (np.tril(overlaps(cores[agreed], cores[agreed]), -1) > 0).any(axis=1)
    kept = order[agreed][~repeated]
    return Detections(as_boxes(detector.boxes[kept]), detector.scores[kept])
