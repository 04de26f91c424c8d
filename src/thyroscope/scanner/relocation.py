"""Finds the stage's position again, by the slide itself. That also proves that the slide is still the same one."""

import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from thyroscope.io.errors import InputError
from thyroscope.io.pictures import read_picture
from thyroscope.scanner.faults import CannotGoOn
from thyroscope.scanner.motion import Point
from thyroscope.scanner.recording import START, Recording
from thyroscope.scanner.rig import RigProfile
from thyroscope.scanner.stage import Stage, within_travel
from thyroscope.scanner.view import View

_RECENT = 3
_SEARCH_STEP = 0.6  # of the picture's shorter side


class KnownViews:
    """The saved pictures that show enough to be known again: the last few, and the one at the start."""

    def __init__(self, recording: Recording) -> None:
        self.views: list[tuple[View, Point]] = []
        for field in reversed(recording.taken):
            if len(self.views) < _RECENT:
                self._add(recording.path(field), np.array(field.position_px or (0, 0), float))
        self._add(recording.folder / START, np.zeros(2))

    def locate(self, view: View) -> Point | None:
        """In the pixels of the scan."""
        shifts = ((view.shift_from(known), place) for known, place in self.views if view.shows_smear)
        return next((place + shift for shift, place in shifts if shift is not None), None)

    def _add(self, path: Path, position_px: Point) -> None:
        with suppress(InputError):  # the screening reports a damaged picture
            if (view := View(read_picture(path).pixels)).shows_smear:
                self.views.append((view, position_px))


def relocate(stage: Stage, rig: RigProfile, recording: Recording, look: Callable[[], View]) -> None:
    """Leave the stage at the last field taken, with its position true.

    It stopped somewhere on the way from that field to the next. Each guess at how far it got is tried by a move that
    would bring a landmark into view. The guesses begin with the shortest way, so the stage never overshoots.
    """
    known = KnownViews(recording)
    last_px = np.array(recording.taken[-1].position_px if recording.taken else (0, 0), float)
    way_px = recording.heading_px - last_px
    if stage.is_homed:
        last_mm, way_mm = np.zeros(2), np.zeros(2)
    else:
        last_mm, way_mm = rig.to_mm(last_px), rig.to_mm(way_px)
    start_mm = last_mm + way_mm  # until a landmark is seen, the stage may be up to `way_mm` behind this
    stage.declare(start_mm)
    guesses = math.ceil(math.hypot(*rig.to_px(way_mm)) / (_SEARCH_STEP * min(rig.frame_px))) + 1
    tries_mm = [
        rig.to_mm(anchor_px) + share * way_mm
        for _, anchor_px in known.views[:1]
        for share in np.linspace(1, 0, guesses)
    ]

    def is_found() -> bool:
        if (found_px := known.locate(look())) is not None:
            stage.declare(rig.to_mm(found_px))
        return found_px is not None

    found = is_found()
    for try_mm in tries_mm:
        if not found and within_travel(np.array([try_mm, try_mm - way_mm]), stage.travel_mm):
            stage.move_to(try_mm)
            found = is_found()
    if not found:
        stage.move_to(start_mm)
        raise CannotGoOn(
            f"The slide in view is not recognised as the one in {recording.folder}. If it is, bring the spot in "
            f"{START} into view and run this again. For another slide, name a new folder."
        )
    stage.move_to(rig.to_mm(last_px))
