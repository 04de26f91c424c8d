"""The rig profile: how a stage's moves show in its camera."""

import math
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from thyroscope.io.documents import Document, Record
from thyroscope.scanner.faults import CannotGoOn
from thyroscope.scanner.motion import Drive

TRAVEL_MM = (50.0, 24.0)
"""The part of a slide that is not its label."""


class Axis(Record):
    microns_per_pixel: float = Field(ge=0.01, le=20)
    angle_deg: float
    """The way that the view travels over the slide as the axis advances: 0 is to the right, and 90 is down."""
    backlash_mm: float = Field(ge=0, le=5)
    steps_per_mm: PositiveFloat
    """The board's setting, on which the scale rests."""


class RigProfile(Document):
    """Of one stage, camera and objective."""

    description = "a rig profile"
    format: str = "thyroscope-rig"
    format_version: int = 1

    frame_px: tuple[PositiveInt, PositiveInt]
    x: Axis
    y: Axis
    settle_s: float = Field(ge=0, le=10)
    """From the motors' arrival until the camera shows the slide at rest."""
    travel_mm: tuple[PositiveFloat, PositiveFloat] = TRAVEL_MM
    """The size of the box that the stage may not leave."""

    @model_validator(mode="after")
    def _has_two_directions(self) -> Self:
        if abs(math.sin(math.radians(self.y.angle_deg - self.x.angle_deg))) < 0.9:
            raise ValueError("the two axes are far from a right angle")
        return self

    @property
    def microns_per_pixel(self) -> float:
        return round(math.sqrt(self.x.microns_per_pixel * self.y.microns_per_pixel), 4)

    @property
    def backlash_mm(self) -> tuple[float, float]:
        return self.x.backlash_mm, self.y.backlash_mm

    def check_drive(self, drive: Drive) -> None:
        if not np.allclose(drive.steps_per_mm, [self.x.steps_per_mm, self.y.steps_per_mm]):
            raise CannotGoOn("The board's $100 or $101 has changed since the calibration. Calibrate again.")

    def check_frame(self, size_px: tuple[int, int]) -> None:
        if size_px != self.frame_px:
            raise CannotGoOn(
                "The camera gives {} x {} pixels, and the rig was calibrated at {} x {}. Check that it is the same "
                "camera, or calibrate again.".format(*size_px, *self.frame_px)
            )

    def to_px(self, points_mm: NDArray[np.float64]) -> NDArray[np.float64]:
        """From the stage's axes to the picture's."""
        return np.asarray(points_mm @ self._px_a_mm)

    def to_mm(self, points_px: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray(points_px @ np.linalg.inv(self._px_a_mm))

    @property
    def _px_a_mm(self) -> NDArray[np.float64]:
        angles = np.radians([self.x.angle_deg, self.y.angle_deg])
        lengths = 1000 / np.array([[self.x.microns_per_pixel], [self.y.microns_per_pixel]])
        return np.asarray(np.column_stack([np.cos(angles), np.sin(angles)]) * lengths)
