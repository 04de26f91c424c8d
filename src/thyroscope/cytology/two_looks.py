"""The fast recipe on one field: a first look at all of it, then a closer one at each find."""

import itertools
from collections.abc import Sequence

import numpy as np

from thyroscope.cytology.boxes import Boxes, middles
from thyroscope.cytology.fusion import Detections
from thyroscope.cytology.geometry import CELL_PX, CROP_PX, PATCH_STEP_PX, decode, network_input
from thyroscope.io.pictures import Pixels
from thyroscope.models.runtime import Floats, Network

_SECOND_LOOK_SCORE = 0.2
_MAX_SECOND_LOOKS = 200
_MIRRORS = ((1, 1), (-1, -1), (1, -1))


def look(networks: Sequence[Network], flat: Pixels) -> tuple[Detections, float]:
    """The detections, best first, and the field's novelty distance.

    The first network finds them. Each is then scored afresh on a crop like those of training, as the mean of three
    mirror images that the networks take in turn. So a score hardly depends on the rest of the field, or on its size.
    """
    picture = network_input(flat)
    outputs = networks[0](picture)
    found = decode(outputs, (flat.shape[1], flat.shape[0]))
    scores = found.scores.copy()
    scores[_MAX_SECOND_LOOKS:] = scores[_MAX_SECOND_LOOKS:].clip(max=_SECOND_LOOK_SCORE)
    for index in np.flatnonzero(scores > _SECOND_LOOK_SCORE):
        scores[index] = _second_look(networks, picture, found.boxes[index])
    order = np.argsort(-scores, kind="stable")
    return Detections(found.boxes[order], scores[order].round(3)), float(outputs["novelty"])


def _second_look(networks: Sequence[Network], picture: Floats, box: Boxes) -> float:
    centre, whole = middles(box), np.array(picture.shape[:0:-1])
    sides = np.ceil(np.maximum(1.3 * (box[2:] - box[:2]), CROP_PX) / PATCH_STEP_PX) * PATCH_STEP_PX
    sides = np.minimum(sides, whole).astype(int)
    corner = np.clip(centre - sides / 2, 0, whole - sides).astype(int)
    crop = picture[:, corner[1] : corner[1] + sides[1], corner[0] : corner[0] + sides[0]]
    column, row = ((centre - corner) // CELL_PX).astype(int)
    scores = []
    for network, (down, across) in zip(itertools.cycle(networks), _MIRRORS):
        centres = network(np.ascontiguousarray(crop[:, ::down, ::across]))["centres"][::down, ::across]
        scores.append(centres[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2].max(initial=0))
    return float(np.mean(scores))
