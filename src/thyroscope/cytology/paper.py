"""FNA-Net as published, on one field: a patch classifier and Faster R-CNN, fused by intersection."""

import itertools
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field as Setting

from thyroscope.cytology.boxes import Boxes, as_boxes, clipped
from thyroscope.cytology.fields import Frame
from thyroscope.cytology.fusion import Detections
from thyroscope.cytology.recipes import PaperRecipe
from thyroscope.cytology.regions import Regions
from thyroscope.io.documents import Record
from thyroscope.io.pictures import Pixels, resize
from thyroscope.models.runtime import Floats, Network

PAPER_THRESHOLD = 0.5
"""From this score a patch is positive, and a box is a detection."""
DETECTOR_PART = "detector"


class PaperSizes(Record):
    patch_side: float = Setting(gt=0)
    """In working pixels."""
    input_px: int = Setting(gt=0)
    """The side of a patch as the classifier sees it."""
    detector_px: int = Setting(gt=0)
    """The detector sees the whole field, stretched to a square of this side."""

    @classmethod
    def of(cls, recipe: PaperRecipe, reduction: float) -> Self:
        return cls(patch_side=recipe.patch_px / reduction, input_px=recipe.input_px, detector_px=recipe.detector_px)

    def read(self, frame: Frame) -> Pixels:
        """The field as it was photographed, at the classifier's scale."""
        reduction = frame.size_px[0] / frame.working_px[0] * self.patch_side / self.input_px
        return frame.source.read(reduction).pixels


def patch_grid(pixels: Pixels, side_px: int) -> Boxes:
    """At 50% overlap, with a last row and column that cover the edges."""
    rows, columns = (
        [*range(0, length - side_px, side_px // 2), max(length - side_px, 0)] for length in pixels.shape[:2]
    )
    return as_boxes([[x, y, x + side_px, y + side_px] for y, x in itertools.product(rows, columns)])


def cut_patch(pixels: Pixels, box: Boxes) -> Pixels:
    """A field smaller than the patch is mirrored to fill it."""
    left, top, right, bottom = box.astype(int).tolist()
    part = pixels[top:bottom, left:right]
    padding = [(0, bottom - top - part.shape[0]), (0, right - left - part.shape[1]), (0, 0)]
    return np.pad(part, padding, "symmetric")


def as_input(pixels: Pixels) -> Floats:
    """Channels first, from 0 to 1."""
    return np.ascontiguousarray(pixels.transpose(2, 0, 1), np.float32) / np.float32(255)


def stretch(boxes: Boxes, size_px: tuple[int, ...], wanted_px: tuple[int, ...]) -> Boxes:
    return np.asarray(boxes * np.tile(np.divide(wanted_px, size_px), 2))


def classify_patches(classifier: Network, sizes: PaperSizes, pixels: Pixels) -> tuple[NDArray[np.float64], float]:
    """Each patch's score, and the median of their novelty distances."""
    outputs = [classifier(as_input(cut_patch(pixels, box))) for box in patch_grid(pixels, sizes.input_px)]
    return np.array([each["patch"] for each in outputs], float), float(np.median([each["novelty"] for each in outputs]))


def detect_boxes(detector: Network, sizes: PaperSizes, pixels: Pixels) -> Detections:
    square = (sizes.detector_px, sizes.detector_px)
    outputs = detector(as_input(resize(pixels, square)))
    boxes = stretch(as_boxes(outputs["boxes"]), square, pixels.shape[1::-1])
    return Detections(boxes, outputs["scores"].astype(float)).at_least(PAPER_THRESHOLD)


@dataclass(frozen=True)
class PaperModel:
    classifier: Network
    detector: Network
    sizes: PaperSizes

    def look(self, frame: Frame) -> tuple[Detections, float]:
        """Each region in working pixels, with the score of its best box, and the field's novelty distance."""
        pixels = self.sizes.read(frame)
        scores, novelty = classify_patches(self.classifier, self.sizes, pixels)
        found = detect_boxes(self.detector, self.sizes, pixels)
        regions = Regions(found.boxes, patch_grid(pixels, self.sizes.input_px)[scores >= PAPER_THRESHOLD])
        best = ((regions.shared_areas(found.boxes) > 0) * found.scores).max(axis=1, initial=0).round(3)
        order = np.argsort(-best, kind="stable")
        boxes = clipped(stretch(regions.boxes[order], pixels.shape[1::-1], frame.working_px), frame.working_px)
        return Detections(boxes, best[order]), novelty
