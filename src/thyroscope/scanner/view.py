"""One frame of the camera, and what a small copy of it tells: its light, its content and whether it has moved."""

from functools import cached_property

import cv2
import numpy as np

from thyroscope.cytology.boxes import areas
from thyroscope.cytology.fields import DARK_BELOW
from thyroscope.cytology.light import flatten
from thyroscope.cytology.registration import Overlap, Shift, detail, find_shift
from thyroscope.cytology.texture import band, block_energy, coarse_blocks, glass_energy, shows_smear
from thyroscope.io.pictures import Pixels, resize
from thyroscope.models.runtime import Floats

_SMALL_WIDTH_PX = 648
_CHANGED_SHARE = 0.1
_LEAST_OVERLAP_SHARE = 0.03
_LEAST_AGREEMENT = 0.5


def flat_grey(pixels: Pixels, reduction: float) -> tuple[Pixels, float]:
    """In even light, with the brightness that it had."""
    width, height = (max(1, round(side / reduction)) for side in pixels.shape[1::-1])
    flat, brightness, _ = flatten(resize(pixels, (width, height)))
    return np.asarray(cv2.cvtColor(flat, cv2.COLOR_RGB2GRAY)), brightness


class View:
    def __init__(self, pixels: Pixels, taken_s: float = 0) -> None:
        self.pixels, self.taken_s = pixels, taken_s
        self.size_px = pixels.shape[1], pixels.shape[0]
        self._reduction = max(1, round(self.size_px[0] / _SMALL_WIDTH_PX))
        self._grey, brightness = flat_grey(pixels, self._reduction)
        self.is_dark = brightness < DARK_BELOW

    @cached_property
    def shows_smear(self) -> bool:
        return not self.is_dark and shows_smear(self._grey)

    @cached_property
    def is_bare(self) -> bool:
        """Whether there is nothing to focus on but a speck or two."""
        return self.is_dark or bool(coarse_blocks(self._grey)[1].mean() < 0.01)

    def differs_from(self, other: View) -> bool:
        """By more than noise and flicker. A shift of a pixel of the small copy is enough."""
        if self.size_px != other.size_px or self.is_dark or other.is_dark:
            return self.size_px != other.size_px or self.is_dark != other.is_dark
        both, glass = block_energy(self._band) + block_energy(other._band), self._glass_energy + other._glass_energy
        changed = block_energy(self._band - other._band) > _CHANGED_SHARE * both + glass / 2
        return bool(changed.sum() > _CHANGED_SHARE * (both > glass).sum() + 1)

    def shift_from(self, earlier: View) -> Shift | None:
        """Where this view's top left corner lies in the earlier one's pixels, if they overlap.

        Among so many shifts one can stand out by chance, or by the sensor's fixed noise, so the things seen must agree.
        """
        if (shift := find_shift(detail(earlier._grey), detail(self._grey))) is None:
            return None
        overlap = Overlap(earlier._band, self._band, np.column_stack([np.eye(2), shift]))
        is_wide = areas(overlap.box[None])[0] >= _LEAST_OVERLAP_SHARE * self._grey.size
        return shift * self._reduction if is_wide and overlap.correlation(overlap.box) >= _LEAST_AGREEMENT else None

    @cached_property
    def _band(self) -> Floats:
        return band(self._grey)

    @cached_property
    def _glass_energy(self) -> float:
        return glass_energy(self._grey)
