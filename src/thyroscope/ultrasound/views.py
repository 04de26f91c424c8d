"""The two square views that the network sees: the whole scan, and the nodule close up. Neither changes a shape."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from thyroscope.io.pictures import Pixels, resize
from thyroscope.models.runtime import Floats

GRID = 24
"""The side of the network's maps."""
_CLOSE_MARGIN = 1.7
_CLOSE_SIDES = (0.3, 1.1)  # as shares of the scan's longer side

Box = tuple[int, int, int, int]
"""Left, top, width and height."""


@dataclass(frozen=True)
class View:
    """A parallelogram of the scan. Coordinates run from the corner of the first pixel."""

    centre: NDArray[np.float64]
    axes: NDArray[np.float64]
    """Its columns are the view's horizontal and vertical sides."""

    def cut(self, picture: Pixels, side_px: int) -> Pixels:
        """Black beyond the scan."""
        size = np.array(picture.shape[::-1])
        shrink = min(1, side_px / np.sqrt(abs(np.linalg.det(self.axes))))
        small = np.maximum(np.round(size * shrink), 1).astype(int)
        source = resize(picture, (small[0], small[1]))  # first, since a warp does not average
        return _warp(source, self._to_scan(side_px, small / size), (side_px, side_px), cv2.WARP_INVERSE_MAP)

    def paste(self, values: Floats, shape: tuple[int, ...], *, beyond: float) -> Floats:
        """A map of the view, laid back on a scan of this `shape`."""
        smooth = cv2.resize(values, None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC)
        return _warp(smooth, self._to_scan(len(smooth), np.ones(2)), shape[::-1], 0, beyond)

    def _to_scan(self, side_px: int, scale: NDArray[np.float64]) -> NDArray[np.float64]:
        steps = scale[:, None] * self.axes / side_px
        return np.column_stack([steps, scale * self.centre - steps.sum(axis=1) * (side_px - 1) / 2 - 0.5])


def _warp(
    values: NDArray[Any], matrix: NDArray[np.float64], size: tuple[int, ...], flags: int, beyond: float = 0
) -> NDArray[Any]:
    return np.asarray(cv2.warpAffine(values, matrix, size, flags=cv2.INTER_LINEAR | flags, borderValue=(beyond,)))


def whole_view(shape: tuple[int, ...]) -> View:
    return View(np.array(shape[::-1]) / 2, max(shape) * np.eye(2))


def close_view(box: Box, shape: tuple[int, ...]) -> View:
    left, top, width, height = box
    side = np.clip(_CLOSE_MARGIN * max(width, height), *np.multiply(_CLOSE_SIDES, max(shape)))
    return View(np.array([left + width / 2, top + height / 2]), side * np.eye(2))


def standardise(view: Pixels) -> Floats:
    """One channel with zero mean and unit spread, which removes the scanner's gain."""
    values = view.astype(np.float32)
    return np.asarray((values - values.mean()) / max(float(values.std()), 1), np.float32)[None]


def attention(mask: Pixels) -> Floats:
    """How much each cell of the grid counts toward the score, given a view's mask: the nodule and its rim."""
    cells = cv2.GaussianBlur(
        cv2.resize(mask.astype(np.float32), (GRID, GRID), interpolation=cv2.INTER_AREA), (0, 0), 1.2
    )
    return np.asarray((cells + 1e-6) / (cells + 1e-6).sum(), np.float32)
