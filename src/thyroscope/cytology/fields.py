"""One microscope field, or one tile of a whole slide, with the uneven light divided out."""

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from thyroscope.cytology.boxes import Boxes
from thyroscope.cytology.terms import Objection
from thyroscope.io.documents import Record
from thyroscope.io.errors import InputError
from thyroscope.io.pictures import Picture, Pixels, read_picture
from thyroscope.io.whole_slides import Region, WholeSlide

GLASS_LEVEL = 160
"""The value of bare glass in a flattened field."""
MAX_WORKING_PIXELS = 16_000_000
_LIGHT_BLOCK_PX = 16
_STRAY_LIGHT = 6  # added before dividing, so that the black around an eyepiece's circle does not become noise
_MIN_SIDE_PX = 32


class SimulatorMark(Record):
    """Stored in the comment of each simulated picture."""

    format: Literal["thyroscope-simulated-smear"]
    format_version: Literal[1]
    size_px: tuple[int, int]
    microns_per_pixel: float


@dataclass(frozen=True)
class Tile:
    slide: WholeSlide
    region: Region
    own: Region
    """The part of `region` that no other tile answers for. The rest is a margin."""


@dataclass(frozen=True)
class Source:
    """Where a field's pixels are stored."""

    path: Path
    tile: Tile | None = None

    def read(self, reduction: float) -> Picture:
        if not self.tile:
            return read_picture(self.path, reduction=reduction)
        left, top, right, bottom = self.tile.region
        return Picture(self.tile.slide.read(self.tile.region, reduction=reduction), (right - left, bottom - top), "")

    @property
    def origin_px(self) -> tuple[int, int]:
        return self.tile.region[:2] if self.tile else (0, 0)


@dataclass(frozen=True)
class Frame:
    """How a field's working pixels, which the model sees, lie in its file."""

    source: Source
    size_px: tuple[int, int]
    """Width and height in the file."""
    working_px: tuple[int, int]
    mark: SimulatorMark | None

    def to_file(self, boxes: Boxes) -> Boxes:
        return np.asarray(boxes * self._scale + self.source.origin_px * 2)

    def to_working(self, boxes: Boxes) -> Boxes:
        return np.asarray((boxes - self.source.origin_px * 2) / self._scale)

    @property
    def _scale(self) -> NDArray[np.float64]:
        return np.tile(np.divide(self.size_px, self.working_px), 2)

    @property
    def area_mpx(self) -> float:
        """In millions of working pixels, without a tile's margin."""
        if not self.source.tile:
            return math.prod(self.working_px) / 1e6
        left, top, right, bottom = self.to_working(np.array(self.source.tile.own, float)).tolist()
        return float((right - left) * (bottom - top) / 1e6)


@dataclass(frozen=True)
class Field:
    frame: Frame
    flat: Pixels
    brightness: float
    """Of the better-lit parts of the picture, from 0 to 255."""

    @cached_property
    def digest(self) -> bytes:
        """The same for two copies of one picture."""
        return hashlib.sha256(self.flat.data).digest()

    @cached_property
    def grey(self) -> Pixels:
        return np.asarray(cv2.cvtColor(self.flat, cv2.COLOR_RGB2GRAY))

    def sharpness(self) -> float:
        """The finest detail's strength, against that of detail some four times as coarse."""
        fine = cv2.Laplacian(self.grey, cv2.CV_16S)
        coarse = cv2.Laplacian(cv2.pyrDown(cv2.pyrDown(self.grey)), cv2.CV_16S)
        return float(cv2.meanStdDev(fine)[1].item() / (cv2.meanStdDev(coarse)[1].item() + 0.1))

    def plain_objection(self) -> Objection | None:
        """Why nothing can be counted here, where that needs no network."""
        if min(self.frame.working_px) < _MIN_SIDE_PX:
            return Objection.TOO_SMALL
        if self.brightness < 25:
            return Objection.DARK
        darkest, lightest, _, _ = cv2.minMaxLoc(cv2.blur(self.grey, (3, 3)))
        return Objection.EMPTY if lightest - darkest < 6 else None


def read_field(source: Source, *, reduction: float) -> Field:
    picture = source.read(reduction)
    height, width = picture.pixels.shape[:2]
    if width * height > MAX_WORKING_PIXELS:
        raise InputError(
            f"{source.path}: past the limit of {MAX_WORKING_PIXELS // 10**6} megapixels at the model's scale. "
            "Cut it into fields, or save it as a tiled TIFF."
        )
    try:
        mark = SimulatorMark.model_validate_json(picture.comment)
    except ValidationError:
        mark = None
    if mark and mark.size_px != picture.size_px:  # an editor resized it and kept the comment
        mark = None
    coarse_px = (max(1, width // _LIGHT_BLOCK_PX), max(1, height // _LIGHT_BLOCK_PX))
    blocks = cv2.resize(picture.pixels, coarse_px, interpolation=cv2.INTER_AREA).astype(np.float32)
    light = cv2.resize(cv2.GaussianBlur(blocks, (0, 0), 2) + _STRAY_LIGHT, (width, height))
    flat = cv2.divide(picture.pixels + np.float32(_STRAY_LIGHT), light, scale=GLASS_LEVEL, dtype=cv2.CV_8U)
    brightness = float(np.quantile(blocks.max(axis=2), 0.75))
    return Field(Frame(source, picture.size_px, (width, height), mark), np.asarray(flat), brightness)
