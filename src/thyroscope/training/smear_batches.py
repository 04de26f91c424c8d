"""Random crops of labelled fields, with the targets of both opinions."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from thyroscope.cytology.boxes import Boxes, areas, clipped, middles, overlaps, warped
from thyroscope.cytology.geometry import CELL_PX, CROP_PX, PATCH_PX, PATCH_STEP_PX, network_input, patch_boxes
from thyroscope.cytology.labels import LabelledField
from thyroscope.cytology.light import GLASS_LEVEL
from thyroscope.models.runtime import Floats
from thyroscope.training.loop import Batch

Spot = tuple[LabelledField, Boxes | None]
"""A box in a field, or anywhere in it."""

_BATCH = 16
POSITIVE_PATCH_SHARE = 0.01  # FNA-Net's rule
_MIN_VISIBLE_SHARE = 0.7
_MAX_SLIVER_SHARE = 0.5
_MIN_LOOK_ALIKES = 50  # fewer would be learnt by heart, so they are thinned with other crops
_LAYERED_SHARE = 0.35
_CROWDED_SHARE = 0.4  # of the added layers, which show a cluster


class CropSampler:
    """Half of the crops show a cluster, and up to a quarter a look-alike. The rest fall anywhere."""

    def __init__(self, fields: Sequence[LabelledField], look_alikes: Sequence[Spot]) -> None:
        self._clusters: list[Spot] = [(each, box) for each in fields for box in each.boxes]
        self._anywhere: list[Spot] = [(each, None) for each in fields]
        nearby: list[Spot] = [(each, None) for each, _ in self._clusters]  # look-alikes keep company with clusters
        hard = [*look_alikes, *self._anywhere[: max(_MIN_LOOK_ALIKES - len(look_alikes), 0)]]
        self._kinds = [self._clusters] * 4 + [nearby, self._anywhere] + [hard if look_alikes else self._anywhere] * 2

    def __call__(self, random: np.random.Generator) -> Batch:
        samples = []
        for index in range(_BATCH):
            picture, boxes = _crop_of_any(self._kinds[index % len(self._kinds)], random)
            if random.random() < _LAYERED_SHARE:  # glass is zero, so two crops add up like two layers of one smear
                layer, more = _crop_of_any(
                    self._clusters if random.random() < _CROWDED_SHARE else self._anywhere, random
                )
                picture, boxes = picture + layer * math.exp(random.uniform(-0.3, 0.3)), np.vstack([boxes, more])
            samples.append((vary_optics(picture, random), *_targets(boxes)))
        return [np.stack(part).astype(np.float32) for part in zip(*samples, strict=True)]


def _crop_of_any(spots: Sequence[Spot], random: np.random.Generator) -> tuple[Floats, Boxes]:
    labelled, box = spots[int(random.integers(len(spots)))]
    if box is None:
        return _crop(labelled, random.uniform(0, labelled.field.frame.working_px), random)
    return _crop(labelled, middles(box) + random.uniform(-0.4, 0.4, 2) * CROP_PX, random)


def _crop(labelled: LabelledField, centre: Boxes, random: np.random.Generator) -> tuple[Floats, Boxes]:
    """Turned and mirrored at random. The zoom is slight, because size tells a cluster from a small group."""
    size = np.array(labelled.field.frame.working_px)
    zoom = np.exp(random.uniform(-0.12, 0.12) + random.uniform(-0.06, 0.06, 2))
    turn = np.diag(random.choice([-1, 1], 2) * zoom)[random.permutation(2)]
    # As in screening, a field's edge lies on the crop's edge or has a little glass beyond it.
    reach = CROP_PX / 2 / zoom - random.integers(2, size=2) * random.uniform(0, PATCH_STEP_PX, 2)
    if random.random() < 0.5:  # the other half keep to quarter turns, as a field's edges do
        turn = cv2.getRotationMatrix2D((0, 0), random.uniform(0, 360), 1)[:, :2] @ turn
    shift = CROP_PX / 2 - turn @ np.clip(centre, *np.sort([reach, size - reach], axis=0))
    warp = np.column_stack([turn, shift + (turn.sum(axis=1) - 1) / 2])  # OpenCV counts from pixel centres
    flat = cv2.warpAffine(
        labelled.field.flat, warp, (CROP_PX, CROP_PX), flags=cv2.INTER_CUBIC, borderValue=(GLASS_LEVEL,) * 3
    )
    return network_input(np.asarray(flat)), warped(labelled.boxes, np.column_stack([turn, shift]))


def vary_optics(picture: Floats, random: np.random.Generator) -> Floats:
    """Other contrast, colour and sensor noise."""
    gain = np.exp(random.uniform(-0.4, 0.4) + random.uniform(-0.08, 0.08, (3, 1, 1))).astype(np.float32)
    return gain * picture + np.float32(random.uniform(0, 0.06)) * random.standard_normal(picture.shape, np.float32)


def _targets(boxes: Boxes) -> tuple[Floats, ...]:
    cells = CROP_PX // CELL_PX
    visible = clipped(boxes, (CROP_PX, CROP_PX))
    grid = np.indices((cells, cells))[::-1] + 0.5
    centres = np.zeros((cells, cells), np.float32)
    shapes = np.zeros((4, cells, cells), np.float32)
    known = np.ones((cells, cells), np.float32)
    for box, share in zip(visible / CELL_PX, areas(visible) / areas(boxes), strict=True):
        if share >= _MIN_VISIBLE_SHARE:
            sides = (box[2:] - box[:2])[:, None, None]
            offsets = middles(box)[:, None, None] - grid
            bump = np.exp(-((offsets / np.maximum(sides / 5, 0.6)) ** 2).sum(axis=0) / 2)
            bump /= bump.max()
            shapes = np.where(bump > centres, [*offsets, *np.broadcast_to(np.log(sides), offsets.shape)], shapes)
            centres = np.maximum(centres, bump)
        elif share > _MAX_SLIVER_SHARE:  # too little shows to call it a cluster, or to call it background
            known[int(box[1]) : int(box[3]) + 1, int(box[0]) : int(box[2]) + 1] = 0
    side = (CROP_PX - PATCH_PX) // PATCH_STEP_PX + 1
    covered = overlaps(patch_boxes(side, side), visible).sum(axis=1).reshape(side, side) / PATCH_PX**2
    return centres, shapes, known, (covered > POSITIVE_PATCH_SHARE).astype(np.float32)
