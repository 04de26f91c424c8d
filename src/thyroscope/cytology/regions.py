"""FNA-Net's counting as published: unite each model's boxes, intersect the unions, and count connected regions."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from thyroscope.cytology.boxes import Boxes, as_boxes
from thyroscope.validation.matching import Tally, match_in_order


@dataclass(frozen=True)
class Comparison:
    """One field's regions against its true boxes. Areas are in square pixels."""

    shared: NDArray[np.float64]
    """Regions x true boxes."""
    true_areas: NDArray[np.float64]
    intersection: float
    union: float

    def any_overlap(self, share: float = 0) -> Tally:
        """The paper's rule, by which one huge region finds every cluster. `share` of a true box must be covered."""
        hits = self._hits(share)
        found = int(hits.any(axis=0).sum())
        return Tally(found, hits.shape[1] - found, int((~hits.any(axis=1)).sum()))

    def one_to_one(self, share: float = 0) -> Tally:
        found = int(match_in_order(self._hits(share)).sum())
        return Tally(found, self.shared.shape[1] - found, len(self.shared) - found)

    def _hits(self, share: float) -> NDArray[np.bool_]:
        return np.asarray(self.shared > share * self.true_areas)


class Regions:
    """What every one of `opinions` covers with its boxes.

    It is worked out on the grid that the boxes' own edges make, so it is exact at any size of field.
    """

    def __init__(self, *opinions: Boxes, truth: Boxes | None = None) -> None:
        self._truth = as_boxes([] if truth is None else truth)
        every = np.vstack([*opinions, self._truth, [[0, 0, 1, 1]]])
        self._x, self._y = np.unique(every[:, ::2]), np.unique(every[:, 1::2])
        covered = np.all([self._cover(boxes) for boxes in opinions], axis=0)
        count, self._region_of, extents, _ = cv2.connectedComponentsWithStats(covered.astype(np.uint8))
        left, top, width, height = extents[1:count, :4].T
        self.boxes = np.column_stack([self._x[left], self._y[top], self._x[left + width], self._y[top + height]])
        """Around each region."""

    def shared_areas(self, boxes: Boxes) -> NDArray[np.float64]:
        """Regions x `boxes`, which must be among those given at the start."""
        shared, cell_areas = np.zeros((len(self.boxes) + 1, len(boxes))), self._areas()
        for index, cells in enumerate(map(self._cells, boxes)):
            shared[:, index] = np.bincount(self._region_of[cells].ravel(), cell_areas[cells].ravel(), len(shared))
        return shared[1:]

    def against_truth(self) -> Comparison:
        found, true, cells = self._region_of > 0, self._cover(self._truth), self._areas()
        true_areas = np.array([cells[self._cells(box)].sum() for box in self._truth])
        return Comparison(
            self.shared_areas(self._truth), true_areas, cells[found & true].sum(), cells[found | true].sum()
        )

    def _areas(self) -> NDArray[np.float64]:
        return np.outer(np.diff(self._y), np.diff(self._x))

    def _cells(self, box: Boxes) -> tuple[slice, slice]:
        return slice(*np.searchsorted(self._y, box[1::2])), slice(*np.searchsorted(self._x, box[::2]))

    def _cover(self, boxes: Boxes) -> NDArray[np.bool_]:
        covered = np.zeros((len(self._y) - 1, len(self._x) - 1), bool)
        for box in boxes:
            covered[self._cells(box)] = True
        return covered
