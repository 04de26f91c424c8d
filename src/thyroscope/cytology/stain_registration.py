"""Lays a stained picture over the unstained one of the same spot.

A stain darkens what was a bright and dark rim, so the two share no shades. They do share where the detail is.
"""

import itertools
from dataclasses import dataclass

import cv2
import numpy as np

from thyroscope.cytology.registration import Warp
from thyroscope.io.pictures import Pixels, resize
from thyroscope.models.runtime import Floats

_FINE_PX = 480  # the unstained picture's shorter side
_MIN_SHARED_PX = 200
_COARSE_PX = 96
_TURNS = range(0, 360, 4)
_ZOOMS = 1.05 ** np.arange(-4, 5)
_TRIES = 3
_SLACK_PX = 24
_MIN_CERTAINTY = 2.5
_MAX_MISFIT_PX = 3


@dataclass(frozen=True)
class Registration:
    warp: Warp
    """From the stained picture's pixels to the unstained one's."""
    agreeing: int
    """How many of the shared part's nine cells fit best just here, and clearly so."""

    @property
    def is_good(self) -> bool:
        return self.agreeing >= 6


def register(unstained: Pixels, stained: Pixels, *, zoom: float = 1) -> Registration:
    """`zoom` is how many stained pixels span an unstained one, to within a fifth. Any turn is found, but no mirror."""
    shrink = max(1, min(min(unstained.shape[:2]) / _FINE_PX, min(stained.shape[:2]) / zoom / _MIN_SHARED_PX))
    fixed, moving = _busyness(unstained, shrink), _busyness(stained, shrink * zoom)
    fine = _band(fixed, 1.2, 10), _band(moving, 1.2, 10)
    best = Registration(np.eye(2, 3), 0)
    for start in _rough_warps(fixed, moving):
        warp = _refine(*fine, _refine(_band(fixed, 4, 30), _band(moving, 4, 30), start))
        if (agreeing := _agreeing_cells(*fine, warp)) > best.agreeing:
            whole = _resizing(fixed, unstained) @ np.vstack([warp, [0, 0, 1]]) @ _resizing(stained, moving)
            best = Registration(whole[:2], agreeing)
        if best.is_good:
            break
    return best


def _resizing(before: Pixels | Floats, after: Pixels | Floats) -> Warp:
    """As a 3 x 3 map. OpenCV counts from pixel centres."""
    down, across = np.divide(after.shape[:2], before.shape[:2])
    return np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])


def _busyness(pixels: Pixels, shrink: float) -> Floats:
    size_px = max(8, round(pixels.shape[1] / shrink)), max(8, round(pixels.shape[0] / shrink))
    shades = np.log(cv2.cvtColor(resize(pixels, size_px), cv2.COLOR_RGB2GRAY).astype(np.float32) + 10)
    return np.asarray(np.sqrt(cv2.GaussianBlur(np.abs(_band(shades, 0.6, 3)), (0, 0), 1)))


def _band(values: Floats, fine_px: float, coarse_px: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(values, (0, 0), fine_px) - cv2.GaussianBlur(values, (0, 0), coarse_px))


def _shrunk(values: Floats, shrink: float) -> Floats:
    return np.asarray(cv2.resize(values, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA))


def _rough_warps(fixed: Floats, moving: Floats) -> list[Warp]:
    """Slide the stained picture's middle over the other, at each turn and zoom."""
    shrink = max(1, min(*fixed.shape, *moving.shape) / _COARSE_PX)
    small, other = (_band(_shrunk(each, shrink), 0.8, 6) for each in (fixed, moving))
    side = max(4, int(0.58 * min(*small.shape, *other.shape)))
    centre = np.divide(other.shape[::-1], 2)
    fits = []
    for turn, zoom in itertools.product(_TURNS, _ZOOMS):
        warp = np.asarray(cv2.getRotationMatrix2D(centre.tolist(), turn, float(zoom)), float)
        warp[:, 2] += side / 2 - centre
        _, fit, _, corner = cv2.minMaxLoc(
            cv2.matchTemplate(small, cv2.warpAffine(other, warp, (side, side)), cv2.TM_CCOEFF_NORMED)
        )
        warp[:, 2] = (warp[:, 2] + corner) * shrink
        fits.append((fit, warp))
    return [warp for _, warp in sorted(fits, key=lambda each: -each[0])[:_TRIES]]


def _refine(fixed: Floats, moving: Floats, warp: Warp) -> Warp:
    criteria = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 40, 1e-4)
    try:
        _, refined = cv2.findTransformECC(moving, fixed, warp.astype(np.float32), cv2.MOTION_AFFINE, criteria)
    except cv2.error:  # it did not converge, which the check that follows will show
        return warp
    stretches = np.linalg.svd(refined[:, :2], compute_uv=False)
    return np.asarray(refined, float) if stretches[0] < 1.1 * stretches[1] else warp


def _agreeing_cells(fixed: Floats, moving: Floats, warp: Warp) -> int:
    size_px = fixed.shape[::-1]
    laid = cv2.warpAffine(moving, warp, size_px)
    left, top, width, height = cv2.boundingRect((laid != 0).astype(np.uint8))
    padded, agreeing = np.pad(fixed, _SLACK_PX), 0
    for row, column in itertools.product(range(3), repeat=2):
        y, x = top + row * height // 3, left + column * width // 3
        cell = laid[y : y + height // 3, x : x + width // 3]
        if cell.any():
            around = padded[y : y + cell.shape[0] + 2 * _SLACK_PX, x : x + cell.shape[1] + 2 * _SLACK_PX]
            fits = cv2.matchTemplate(around, cell, cv2.TM_CCORR)
            _, peak, _, place = cv2.minMaxLoc(fits)
            is_here = np.hypot(*np.subtract(place, _SLACK_PX)) <= _MAX_MISFIT_PX
            agreeing += bool(is_here and peak > _MIN_CERTAINTY * np.sqrt(np.mean(fits**2)))
    return agreeing
