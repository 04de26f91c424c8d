"""A smear model applied to one field."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from thyroscope.cytology.boxes import middles
from thyroscope.cytology.fields import Field, Frame
from thyroscope.cytology.fusion import NOTHING, Detections
from thyroscope.cytology.model import SmearManifest
from thyroscope.cytology.paper import DETECTOR_PART, PaperModel
from thyroscope.cytology.registration import Landmarks, detail
from thyroscope.cytology.terms import Objection
from thyroscope.cytology.texture import focus, sharpness
from thyroscope.cytology.two_looks import look
from thyroscope.io.errors import InputError
from thyroscope.io.pictures import Pixels
from thyroscope.models import SHIPPED
from thyroscope.models.bundle import read_bundle
from thyroscope.models.runtime import Floats

_MAX_ENLARGEMENT = 2
_SEAM_SLACK_PX = 24
_BLURRED_BELOW = 0.75  # times the least sharpness in training
_UNFOCUSED_BELOW = 0.8  # and the least focus
# These two decline nothing. They name the likely cause for a field that is unlike the training ones.
_SOFT_BELOW = 1.3
_DIM_BELOW = 70


@dataclass(frozen=True, eq=False)
class ExaminedField:
    """What is kept of a field once its pixels are let go. Boxes are in working pixels, best first."""

    frame: Frame
    digest: bytes
    declined: Objection | None
    clusters: Detections
    """From the model's threshold up. In a declined field they are not counted."""
    candidates: Detections
    """Below the threshold, for a person to look at."""
    landmarks: list[Landmarks]
    """For each cluster of a picture. A tile needs none, nor `grey_jpeg`."""
    grey_jpeg: bytes

    def grey(self) -> Pixels:
        return np.asarray(cv2.imdecode(np.frombuffer(self.grey_jpeg, np.uint8), cv2.IMREAD_GRAYSCALE))

    def detail(self) -> Floats:
        return detail(self.grey())


class Detector:
    """A smear model, by default the shipped starter."""

    def __init__(self, model: str | Path | None = None) -> None:
        bundle = read_bundle(Path(model or SHIPPED / "simulated-starter"), SmearManifest)
        self.manifest = bundle.manifest
        self._first, self._parts = bundle.network, bundle.parts

    @classmethod
    def of(cls, model: str | Path | Detector | None) -> Detector:
        return model if isinstance(model, Detector) else cls(model)

    def reduction(self, microns_per_pixel: float | None) -> float:
        """What brings fields to the model's scale, where both scales are known."""
        trained = self.manifest.microns_per_pixel
        if not (trained and microns_per_pixel):
            return self.manifest.reduction
        reduction = self.manifest.reduction * trained / microns_per_pixel
        if reduction * _MAX_ENLARGEMENT < 1:
            raise InputError(
                f"{microns_per_pixel:g} microns a pixel is too coarse for a model trained at {trained:g}. "
                "Check the scale, or use a stronger objective."
            )
        return reduction

    def detect(self, field: Field) -> tuple[Detections, Objection | None]:
        """All that the network finds, and any reason not to count it. Dark and empty fields skip the network."""
        if objection := field.plain_objection():
            return NOTHING, objection
        found, novelty = self._look(field)
        if (clarity := self.clarity(field.grey)) is None:
            return found, Objection.EMPTY
        relative_sharpness = sharpness(field.grey) / self.manifest.least_sharpness
        if novelty <= self.manifest.novelty_limit and relative_sharpness >= _BLURRED_BELOW and clarity >= 1:
            return found, None
        if clarity < 1 or relative_sharpness < _SOFT_BELOW:
            return found, Objection.BLURRED
        return found, Objection.DARK if field.brightness < _DIM_BELOW else Objection.UNLIKE

    def clarity(self, grey: Pixels) -> float | None:
        """Of a flattened field at the model's scale: under 1 if it is out of focus, and None on bare glass."""
        own_focus = focus(grey)
        return None if own_focus is None else own_focus / (_UNFOCUSED_BELOW * self.manifest.least_focus)

    def _look(self, field: Field) -> tuple[Detections, float]:
        if self.manifest.paper:
            return PaperModel(self._first, self._parts[DETECTOR_PART], self.manifest.paper).look(field.frame)
        networks = [self._first, *self._parts.values()]
        found, novelty = look(networks, field.flat)
        if novelty > self.manifest.novelty_limit and field.may_be_partial and (part := field.smeared_part()).size:
            novelty = look(networks, part)[1]
        return found, novelty

    def examine(self, field: Field) -> ExaminedField:
        found, declined = self.detect(field)
        frame = field.frame
        if tile := frame.source.tile:
            own = frame.to_working(np.array(tile.own, float))
            centres = middles(found.boxes)
            is_own = (centres > own[:2] - _SEAM_SLACK_PX) & (centres < own[2:] + _SEAM_SLACK_PX)
            found = found[is_own[:, 0] & is_own[:, 1]]
        strong = found.scores >= self.manifest.score_threshold
        landmarks, jpeg = [], b""
        if not tile:
            landmarks = [Landmarks.around(field.grey, box) for box in found.boxes[strong]]
        if not tile and (landmarks or not declined or frame.source.logged):
            jpeg = cv2.imencode(".jpg", field.grey, [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()
        return ExaminedField(frame, field.digest, declined, found[strong], found[~strong], landmarks, jpeg)
