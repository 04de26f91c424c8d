"""Divides a field's uneven light out, so that bare glass has one value everywhere."""

from typing import NamedTuple

import cv2
import numpy as np

from thyroscope.io.pictures import Pixels
from thyroscope.models.runtime import Floats

GLASS_LEVEL = 160
"""The value of bare glass in a flattened field."""
_BLOCK_PX = 16
_STRAY_LIGHT = 6  # added before dividing, so that a dark corner does not become noise
_UNLIT_SHARE = 0.25  # of the field's brightness


class Flattened(NamedTuple):
    flat: Pixels
    brightness: float
    """Of the better-lit parts of the picture, from 0 to 255."""
    is_circle: bool
    """Whether it was taken through an eyepiece. The black around that has become glass."""


def flatten(pixels: Pixels) -> Flattened:
    size_px = pixels.shape[1], pixels.shape[0]
    coarse_px = [max(1, side // _BLOCK_PX) for side in size_px]
    blocks = cv2.resize(pixels, coarse_px, interpolation=cv2.INTER_AREA).astype(np.float32)
    brightness = float(np.quantile(blocks.max(axis=2), 0.75))
    lit = _eyepiece_circle(blocks.max(axis=2) < _UNLIT_SHARE * brightness)
    light = cv2.GaussianBlur(blocks * lit, (0, 0), 2) / (cv2.GaussianBlur(lit, (0, 0), 2)[..., None] + 1e-6)
    light = cv2.resize(light + _STRAY_LIGHT, size_px)
    flat = cv2.divide(pixels + np.float32(_STRAY_LIGHT), light, scale=GLASS_LEVEL, dtype=cv2.CV_8U)
    if not lit.all():
        inside = np.clip(4 * cv2.resize(lit, size_px) - 2, 0, 1)[..., None]
        flat = (GLASS_LEVEL + inside * (flat - np.float32(GLASS_LEVEL))).round().astype(np.uint8)
    return Flattened(np.asarray(flat), brightness, not lit.all())


def _eyepiece_circle(is_dark: np.ndarray) -> Floats:
    """1 for the blocks inside a phone picture's bright circle. Unless every corner is dark, that is all of them."""
    corners = ([0, 0, -1, -1], [0, -1, 0, -1])
    outside = np.zeros(is_dark.shape, np.uint8)
    if is_dark[corners].all():
        _, patch_of = cv2.connectedComponents(is_dark.astype(np.uint8))
        outside[:] = cv2.dilate(np.isin(patch_of, patch_of[corners]).astype(np.uint8), np.ones((3, 3), np.uint8))
    return (1 - outside[..., None]).astype(np.float32)
