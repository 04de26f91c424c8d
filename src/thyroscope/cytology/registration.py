"""Whether two fields show the same part of the slide, judged by their fine detail alone."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from thyroscope.cytology.boxes import Boxes, clipped
from thyroscope.io.pictures import Pixels
from thyroscope.models.runtime import Floats

Warp = NDArray[np.float64]
"""2 x 3: takes a point of the second field to the first."""
Shift = NDArray[np.float64]
"""x and y of the second field's top left corner, in the first."""

SEAM_PX = 32
"""An overlap narrower than this may hold too few landmarks."""
_NOISE_LEVELS = 1.5  # detail weaker than this is taken for the camera's
_LANDMARK_MARGIN_PX = 24
_LANDMARKS_A_CLUSTER = 50
_SEAM_REACH_PX = 120
_SEAM_SLACK_PX = 24
_LEAST_CERTAINTY = 5
_LEAD_OVER_RIVAL = 1.25


def detail(grey: Pixels) -> Floats:
    """Fine structure at even contrast, so that a faint cell weighs as much as a black speck, and glass nothing."""
    values = grey.astype(np.float32)
    fine = cv2.GaussianBlur(values, (0, 0), 0.6) - cv2.blur(values, (5, 5))
    return np.asarray(fine / cv2.sqrt(cv2.blur(fine * fine, (9, 9)) + _NOISE_LEVELS**2))


def window(box: Boxes, margin_px: int = 0) -> tuple[slice, slice]:
    """The rows and columns of one box."""
    left, top, right, bottom = np.maximum(box.round() + np.array([-1, -1, 1, 1]) * margin_px, 0).astype(int).tolist()
    return slice(top, bottom), slice(left, right)


def correlation(first: Floats, second: Floats) -> float:
    return float(np.vdot(first, second) / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-6))


def find_shift(first: Floats, second: Floats, *, near: Shift | None = None, slack_px: int = 0) -> Shift | None:
    """From two pictures' `detail`: `near` a guess, or at any overlap. None unless one shift stands out."""
    size = np.array(second.shape[::-1])
    least, most = 1 - size, np.array(first.shape[::-1]) - 1
    if near is not None:
        least, most = near.round().astype(int) - slack_px, near.round().astype(int) + slack_px
    shifts = most - least + 1
    onto = np.column_stack([np.eye(2), -least])
    padded = cv2.warpAffine(first, onto, (shifts + size - 1).tolist(), flags=cv2.INTER_NEAREST)
    products = cv2.matchTemplate(padded, second, cv2.TM_CCORR)
    variances = cv2.matchTemplate(padded * padded, second * second, cv2.TM_CCORR)
    certainty = products / np.sqrt(np.maximum(variances, 0) + 1)  # in standard errors, as in `_agree`
    _, best, _, (x, y) = cv2.minMaxLoc(certainty)
    rival = cv2.circle(certainty.copy(), (x, y), 3, 0, cv2.FILLED).max()
    if best < max(_LEAST_CERTAINTY, _LEAD_OVER_RIVAL * rival) or not (0 < x < shifts[0] - 1 and 0 < y < shifts[1] - 1):
        return None
    lines = np.array([products[y, x - 1 : x + 2], products[y - 1 : y + 2, x]], float)
    vertex = (lines[:, 0] - lines[:, 2]) / (2 * np.minimum(lines @ [1, -2, 1], -1e-6))  # of a parabola through each
    return np.asarray(least + np.array([x, y]) + vertex.clip(-1, 1))


@dataclass(frozen=True)
class Landmarks:
    """SIFT keypoints in and around one cluster."""

    points: Floats
    descriptors: Pixels

    @classmethod
    def around(cls, grey: Pixels, box: Boxes) -> Self:
        rows, columns = window(box, _LANDMARK_MARGIN_PX)
        crop = grey[rows, columns].astype(np.float32)
        fine = crop - cv2.blur(crop, (15, 15))
        even = fine / cv2.sqrt(cv2.blur(fine * fine, (15, 15)) + 4 * _NOISE_LEVELS**2)
        finder = cv2.SIFT.create(_LANDMARKS_A_CLUSTER, 3, 0.02, 10, 1.6, cv2.CV_8U)
        points, descriptors = finder.detectAndCompute(np.clip(128 + 40 * even, 0, 255).astype(np.uint8), None)
        places = np.array([point.pt for point in points], np.float32).reshape(-1, 2)
        corner = np.array([columns.start, rows.start], np.float32)
        return cls(places + corner, np.asarray(descriptors if points else [], np.uint8).reshape(-1, 128))


def warp_from_points(first: Floats, second: Floats) -> Warp | None:
    """The shift, turn and slight zoom on which at least three pairs of points agree."""
    warp, agreeing = cv2.estimateAffinePartial2D(second, first, ransacReprojThreshold=1.5, maxIters=300)
    if warp is None or len(np.unique(first[agreeing.ravel() > 0].round(), axis=0)) < 3:
        return None
    return np.asarray(warp) if 0.6 < np.hypot(*warp[0, :2]) < 1.6 else None


class Edges:
    """A field's detail at its left and right edges (axis 0), or at its top and bottom (1)."""

    def __init__(self, grey: Pixels, *, axis: int) -> None:
        whole, lines = (detail(grey).T, grey[[0, -1]].T) if axis else (detail(grey), grey[:, [0, -1]])
        lines = np.ascontiguousarray(lines, np.float32)
        along = cv2.GaussianBlur(lines, (1, 5), 0) - cv2.blur(lines, (1, 15))
        self._lines = along / np.sqrt(cv2.blur(along * along, (1, 21)) + _NOISE_LEVELS**2)
        self._axis, self._across_px = axis, whole.shape[1]
        self._start = np.pad(whole[:, :SEAM_PX], ((_SEAM_SLACK_PX, _SEAM_SLACK_PX), (0, 0)))
        self._end = whole[:, -SEAM_PX:].copy()

    def abuts(self, other: Edges) -> bool:
        """Whether `other` begins just where this field ends. They share no pixel, but their last lines are alike."""
        same_length = len(self._lines) == len(other._lines)
        return same_length and _agree(self._lines[:, 1], other._lines[:, 0], 0.5, certainty=3.5)

    def warp_to_carry_on(self, other: Edges, box: Boxes, other_box: Boxes) -> Warp | None:
        """The shift, near the one that lines up two boxes, by which this field's last pixels recur in `other`."""
        middle, other_middle = (round((each[1 - self._axis] + each[3 - self._axis]) / 2) for each in (box, other_box))
        before = min(_SEAM_REACH_PX, middle, other_middle)
        after = min(_SEAM_REACH_PX, len(self._end) - middle, len(other._end) - other_middle)
        end = self._end[middle - before : middle + after]
        strip = other._start[other_middle - before : other_middle + after + 2 * _SEAM_SLACK_PX]
        fits = np.lib.stride_tricks.sliding_window_view(strip.T, len(end), axis=1) @ end[:, -1]
        column, row = map(int, np.unravel_index(fits.argmax(), fits.shape))
        if not _agree(end[:, -1 - column :], strip[row : row + len(end), : column + 1], 0.35, certainty=5):
            return None
        shift = [self._across_px - 1 - column, middle - other_middle + _SEAM_SLACK_PX - row]
        return np.column_stack([np.eye(2), shift[::-1] if self._axis else shift])


def _agree(first: Floats, second: Floats, needed: float, *, certainty: float = 7) -> bool:
    """Whether the correlation is that high, and rests on enough pixels to be `certainty` standard errors above 0."""
    products = first * second
    return bool(products.sum() > certainty * np.linalg.norm(products)) and correlation(first, second) >= needed


class Overlap:
    """Two fields' detail, the second laid over the first. Both are zero outside what they share."""

    def __init__(self, first: Floats, second: Floats, warp: Warp) -> None:
        size_px = first.shape[1], first.shape[0]
        self._second = np.asarray(cv2.warpAffine(second, warp, size_px), np.float32)
        self._first = first * (self._second != 0)
        left, top, width, height = cv2.boundingRect((self._second != 0).astype(np.uint8))
        self.box = clipped(np.array([left, top, left + width, top + height], float), size_px)

    def correlation(self, box: Boxes) -> float:
        part = window(box)
        return correlation(self._first[part], self._second[part])

    def is_real(self, near: Boxes) -> bool:
        """Whether they agree beyond chance: all over, or else, as where dirt covers much of both, `near` a box."""
        tests = ((window(self.box), 0.4), (window(near, _LANDMARK_MARGIN_PX), 0.65))
        return any(_agree(self._first[part], self._second[part], needed) for part, needed in tests)

    def is_same_spot(self) -> bool:
        """Whether hardly anything shows in one and not in the other. Shared dirt alone does not achieve that."""
        first, second, both = (
            cv2.blur(each, (15, 15)) for each in (self._first**2, self._second**2, self._first * self._second)
        )
        stronger = np.maximum(first, second)
        busy = stronger > 0.2 + np.quantile(stronger[::8, ::8], 0.1)  # above the camera's noise
        return bool((both < 0.3 * stronger)[busy].sum() < 0.05 * busy.sum())
