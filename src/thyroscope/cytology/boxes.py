"""Boxes: one row of xmin, ymin, xmax, ymax each, in pixels from the top left corner."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Boxes = NDArray[np.float64]


def as_boxes(rows: ArrayLike) -> Boxes:
    return np.asarray(rows, np.float64).reshape(-1, 4)


def areas(boxes: Boxes) -> NDArray[np.float64]:
    return np.asarray(np.maximum(boxes[:, 2:] - boxes[:, :2], 0).prod(axis=1))


def middles(boxes: Boxes) -> NDArray[np.float64]:
    """The x and y of each box's centre, or of a lone box's."""
    return np.asarray((boxes[..., :2] + boxes[..., 2:]) / 2)


def filled(boxes: Boxes, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """A mask of these rows and columns, true inside any box."""
    mask = np.zeros(shape, bool)
    for left, top, right, bottom in boxes.round().astype(int):
        mask[top:bottom, left:right] = True
    return mask


def overlaps(first: Boxes, second: Boxes) -> NDArray[np.float64]:
    """The area that each of `first` shares with each of `second`."""
    sides = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(first[:, None, :2], second[:, :2])
    return np.asarray(np.maximum(sides, 0).prod(axis=2))


def around(centres: ArrayLike, sides: ArrayLike) -> Boxes:
    middles, halves = np.asarray(centres), np.asarray(sides) / 2
    return as_boxes(np.hstack([middles - halves, middles + halves]))


def clipped(boxes: Boxes, size_px: tuple[int, int]) -> Boxes:
    return np.asarray(np.clip(boxes, 0, size_px * 2))


def warped(boxes: Boxes, warp: NDArray[np.float64]) -> Boxes:
    """Under a 2 x 3 affine map. Each becomes the box of its inscribed ellipse, so a turn does not swell it."""
    centres, sides = middles(boxes), boxes[:, 2:] - boxes[:, :2]
    return around(centres @ warp[:, :2].T + warp[:, 2], np.sqrt(sides**2 @ warp[:, :2].T ** 2))
