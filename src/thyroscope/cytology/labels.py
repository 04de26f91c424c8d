"""Labelled fields, checked as a whole before any training or validation."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from thyroscope.cytology.annotations import read_annotations
from thyroscope.cytology.boxes import Boxes, areas, clipped, overlaps
from thyroscope.cytology.fields import Field, Source, read_field
from thyroscope.cytology.slides import Slide
from thyroscope.io.batches import in_parallel
from thyroscope.io.errors import InputError, located
from thyroscope.io.progress import Progress, silent
from thyroscope.io.whole_slides import WholeSlide, is_whole_slide
from thyroscope.validation.splits import split_groups

_MIN_WORKING_SIDE_PX = 30
_MAX_BARE_TILES = 60  # of each whole slide
_MIN_SHARE_IN_TILE = 0.25


@dataclass(frozen=True, eq=False)
class LabelledField:
    field: Field
    boxes: Boxes
    """In working pixels."""
    group: str | None
    """None for an image that nothing assigns to a patient or group."""
    mask: Path | None


class LabelledFolder:
    """A folder's labels. Its pictures are read only when asked for, at the size asked for."""

    def __init__(self, folder: Path, *, labels: Path | None = None, label_classes: Sequence[str] = ()) -> None:
        self._annotations = read_annotations(folder, labels)
        with located(labels or folder):
            self._boxes = self._annotations.boxes(label_classes)
        self.split_by = self._annotations.split_by
        self._groups = (
            {path: path.name for path in self._boxes} if self.split_by == "image" else self._annotations.groups
        )
        self._slides = {path: Slide(path, whole=WholeSlide(path)) for path in self._boxes if is_whole_slide(path)}
        self._sides_px = np.sqrt(np.concatenate([[], *map(areas, self._boxes.values())]))

    @property
    def microns_per_pixel(self) -> float | None:
        """As whole-slide files state it."""
        scales = [slide.microns_per_pixel for slide in self._slides.values() if slide.microns_per_pixel]
        if scales and max(scales) > 1.05 * min(scales):
            raise InputError(
                f"the slides' scales run from {min(scales):g} to {max(scales):g} microns a pixel. Use one."
            )
        return float(np.median(scales)) if len(scales) == len(self._boxes) > 0 else None

    def fitting_reduction(self) -> int:
        """The most that fields can shrink while the median box stays large enough to recognise."""
        if not len(self._sides_px):
            raise InputError("no cluster is labelled, so there is nothing to learn.")
        return next((each for each in (8, 4, 2) if np.median(self._sides_px) / each >= _MIN_WORKING_SIDE_PX), 1)

    def sources(self, reduction: float) -> list[Source]:
        return [source for path in self._boxes for source in self._sources(path, reduction)]

    def read(self, source: Source, reduction: float) -> LabelledField:
        field, given = read_field(source, reduction=reduction), self._boxes[source.path]
        frame = field.frame
        boxes = frame.to_working(given)
        inside = clipped(boxes, frame.working_px)
        if source.tile:
            inside = inside[areas(inside) >= _MIN_SHARE_IN_TILE * areas(boxes)]
        else:
            self._annotations.check_fit(source.path, frame.size_px, given)
        return LabelledField(field, inside, self._groups.get(source.path), self._annotations.masks.get(source.path))

    def read_all(self, reduction: float, progress: Progress = silent) -> list[LabelledField]:
        """A copy could land on the other side of a split, so each picture is kept once."""
        sources = self.sources(reduction)
        kept: dict[bytes, LabelledField] = {}
        for each in progress(
            in_parallel(lambda source: self.read(source, reduction), sources), len(sources), "Reading fields"
        ):
            first = kept.setdefault(each.field.digest, each)
            if len(first.boxes) != len(each.boxes):
                names = (one.field.frame.source.path for one in (each, first))
                raise InputError("{}: a copy of {.name} with other labels. Remove one.".format(*names))
        return list(kept.values())

    def _sources(self, path: Path, reduction: float) -> list[Source]:
        """Of a whole slide, every tile with a cluster and an even sample of the others."""
        if not (slide := self._slides.get(path)):
            return [Source(path)]
        tiles = slide.sources(reduction, margin_px=0)
        covered = overlaps(np.array([each.tile.region for each in tiles if each.tile], float), self._boxes[path])
        if (covered.sum(axis=0) < areas(self._boxes[path]) / 2).any():
            raise InputError(f"a box lies outside the scanned part of {path.name}. Give boxes in its full-size pixels.")
        bare = np.flatnonzero(~covered.any(axis=1))
        left_out = np.random.default_rng(0).permutation(bare)[_MAX_BARE_TILES:]
        return [tiles[index] for index in np.delete(np.arange(len(tiles)), left_out)]


def split_fields(fields: Sequence[LabelledField], shares: Sequence[float], *, seed: int) -> list[list[LabelledField]]:
    """Deal whole patients or groups into parts. Fields of no known group are in none."""
    grouped = [each for each in fields if each.group]
    if len({each.group for each in grouped if len(each.boxes)}) < 3:
        raise InputError("clusters are needed on at least three patients, groups or images. Label more.")
    parts = split_groups(
        [str(each.group) for each in grouped], [len(each.boxes) for each in grouped], shares, seed=seed
    )
    return [[grouped[index] for index in part] for part in parts]


def without(fields: Sequence[LabelledField], others: Sequence[LabelledField]) -> list[LabelledField]:
    left_out = set(others)
    return [each for each in fields if each not in left_out]
