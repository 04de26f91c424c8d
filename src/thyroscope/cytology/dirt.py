"""Dirt on the optics, which stays at one pixel while the slide moves beneath it."""

import functools
import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from thyroscope.cytology.boxes import Boxes
from thyroscope.cytology.detection import ExaminedField
from thyroscope.cytology.registration import Overlap, correlation, window

_WITNESSES = 12
_DIRT_CORRELATION = 0.6


class Optics:
    """Compares a field with a sample of the other counted pictures of its folder and size."""

    def __init__(self, fields: Sequence[ExaminedField]) -> None:
        by_camera = defaultdict(list)
        for each in fields:
            if not (each.declined or each.frame.source.tile):
                by_camera[_camera(each)].append(each)
        self._witnesses = {
            camera: [run[index] for index in np.unique(np.linspace(0, len(run) - 1, _WITNESSES).astype(int))]
            for camera, run in by_camera.items()
        }
        self._detail = functools.lru_cache(2 * _WITNESSES)(ExaminedField.detail)
        self._same_spot = functools.cache(self._is_same_spot)

    def is_dirt(self, field: ExaminedField, box: Boxes) -> bool:
        """Whether most pictures of other spots show the same thing in this box."""
        others = self._others(field)
        return self._recurs(field, box, others) and self._recurs(
            field, box, [each for each in others if not self._same_spot(field, each)]
        )

    def never_moved(self, field: ExaminedField) -> bool:
        """Whether every other picture shows this spot, so that dirt and cells cannot be told apart."""
        others = self._others(field)
        return bool(others) and all(self._same_spot(field, each) for each in others)

    def _others(self, field: ExaminedField) -> list[ExaminedField]:
        witnesses = [] if field.frame.source.tile else self._witnesses.get(_camera(field), [])
        return [each for each in witnesses if each is not field]

    def _recurs(self, field: ExaminedField, box: Boxes, others: Sequence[ExaminedField]) -> bool:
        if not others:
            return False
        usual = np.median([self._detail(each)[window(box)] for each in others], axis=0)
        return correlation(self._detail(field)[window(box)], usual) >= _DIRT_CORRELATION

    def _is_same_spot(self, field: ExaminedField, other: ExaminedField) -> bool:
        first, second = self._detail(field), self._detail(other)
        shift, _ = cv2.phaseCorrelate(second, first)
        nudged = math.hypot(*shift) < 3  # further, and nothing would recur at the same pixel
        return bool(nudged) and Overlap(first, second, np.column_stack([np.eye(2), shift])).is_same_spot()


def _camera(field: ExaminedField) -> tuple[Path, tuple[int, int]]:
    return field.frame.source.path.parent, field.frame.working_px
