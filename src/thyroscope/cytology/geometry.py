"""Where the fast recipe's input and outputs lie on a field, in working pixels. Training and screening share this."""

import cv2
import numpy as np

from thyroscope.cytology.boxes import Boxes, around, clipped
from thyroscope.cytology.fusion import Detections, fuse
from thyroscope.cytology.light import GLASS_LEVEL
from thyroscope.io.pictures import Pixels
from thyroscope.models.runtime import Floats

CELL_PX = 8
"""The detector gives a score and a box for each square of this side."""
PATCH_PX = 64
PATCH_STEP_PX = 32
"""At quarter size, these are FNA-Net's 256 px patches at 50% overlap."""
CROP_PX = 128
"""The side of the crops that a network is trained on."""
LOWEST_SCORE = 0.1
_PATCH_THRESHOLD = 0.5
_MAX_PEAKS = 2000


def network_input(flat: Pixels) -> Floats:
    """Channels first and glass at zero, padded with glass so that patches cover the right and bottom edges."""
    below, right = (max(PATCH_PX - side, -side % PATCH_STEP_PX) for side in flat.shape[:2])
    padded = cv2.copyMakeBorder(flat, 0, below, 0, right, cv2.BORDER_CONSTANT, value=(GLASS_LEVEL,) * 3)
    planes = np.array(cv2.split(padded), np.float32)
    planes -= GLASS_LEVEL
    planes /= 16
    return planes


def patch_boxes(rows: int, columns: int) -> Boxes:
    """The box of each patch in a grid, row by row."""
    row, column = np.indices((rows, columns)).reshape(2, -1)
    return around(np.column_stack([column, row]) * PATCH_STEP_PX + PATCH_PX / 2, PATCH_PX)


def decode(outputs: dict[str, Floats], size_px: tuple[int, int]) -> Detections:
    """Fused detections from the network's `centres`, `shapes` and `patches`."""
    scores, patches = outputs["centres"], outputs["patches"]
    row, column = np.nonzero((scores >= LOWEST_SCORE) & (scores == cv2.dilate(scores, np.ones((3, 3), np.uint8))))
    best = np.argsort(-scores[row, column])[:_MAX_PEAKS]
    row, column = row[best], column[best]
    shapes = outputs["shapes"][:, row, column].T  # offset in cells, then log width and height in cells
    centres = (np.column_stack([column, row]) + 0.5 + shapes[:, :2]) * CELL_PX
    boxes = clipped(around(centres, np.exp(shapes[:, 2:].clip(-1, 6)) * CELL_PX), size_px)
    positive = patch_boxes(*patches.shape)[patches.ravel() >= _PATCH_THRESHOLD]
    return fuse(Detections(boxes, scores[row, column].astype(np.float64).round(3)), positive)
