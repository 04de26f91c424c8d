"""Checks of the install and the hardware, each with its fix."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from serial.tools.list_ports import comports

from thyroscope.cytology.detection import Detector
from thyroscope.cytology.validity import model_shortcomings
from thyroscope.io.errors import MissingExtraError, ThyroscopeError, require_extra
from thyroscope.io.whole_slides import load_openslide
from thyroscope.scanner.camera import WARM_UP_S
from thyroscope.scanner.faults import CannotGoOn
from thyroscope.scanner.microscope import Microscope
from thyroscope.scanner.rig import RigProfile
from thyroscope.ultrasound.cad import Cad
from thyroscope.ultrasound.cards import shipped_cards

_HOLD_MOTORS, _FOR_EVER = 1, 255


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool | None
    """None if it was not asked for."""
    detail: str
    """What was found. For a failure, the cause and the fix."""


def check_setup(
    microscope: Microscope | None = None, *, rig: str | Path | None = None, model: str | Path | None = None
) -> list[Check]:
    """No motor moves, and no port or camera is opened unless it is named."""
    profiles: list[RigProfile] = []

    def read_rig(path: Path) -> str:
        profiles.append(RigProfile.read(path))
        return f"{profiles[0].microns_per_pixel:g} microns a pixel."

    checks = [
        _run("Smear model", lambda: _smear_model(model)),
        _run("Ultrasound CNN", lambda: f"{Cad().manifest.id} loads."),
        _run("Points cards", lambda: f"{', '.join(shipped_cards())} load."),
        _run("Whole slides", lambda: f"OpenSlide {load_openslide().__library_version__} loads."),
        _extra("Training", "train", "torch"),
        _extra("Dask cluster", "cluster", "distributed"),
        _run("Rig profile", lambda: read_rig(Path(rig))) if rig else Check("Rig profile", None, "Name it with --rig."),
    ]
    profile = next(iter(profiles), None)
    if microscope and microscope.port:
        checks.append(_run("Board", lambda: _board(microscope, profile)))
    else:
        ports = "; ".join(f"{each.device} ({each.description})" for each in comports()) or "none. Plug the board in"
        checks.append(Check("Board", None, f"Name it with --port. Ports here: {ports}."))
    if microscope and microscope.camera:
        return [*checks, _run("Camera", lambda: _camera(microscope, profile))]
    return [*checks, Check("Camera", None, "Name it with --camera. A laptop's own is usually 0, and the next 1.")]


def _run(name: str, check: Callable[[], str]) -> Check:
    try:
        return Check(name, True, check())
    except ThyroscopeError as error:
        return Check(name, False, str(error))


def _extra(name: str, extra: str, module: str) -> Check:
    try:
        require_extra(extra, module)
    except MissingExtraError as error:
        return Check(name, None, str(error))
    return Check(name, True, f"{module} is installed.")


def _smear_model(model: str | Path | None) -> str:
    manifest = Detector(model).manifest
    simulated = ["It learnt from simulated smears. For verdicts on real ones, train your own."] * manifest.simulated
    return " ".join([f"{manifest.id} loads.", *simulated, *model_shortcomings(manifest)])


def _board(microscope: Microscope, rig: RigProfile | None) -> str:
    with microscope.open_board() as board:
        if rig:
            rig.check_drive(board.drive)
        found = "{}, at {:g} and {:g} steps a mm.".format(board.firmware, *board.drive.steps_per_mm)
        if board.homing_directions is not None:
            found += " Homing is on, so each scan begins with it."
        if board.settings.get(_HOLD_MOTORS) != _FOR_EVER:
            found += " Its motors go slack at each stop, and can lose steps: $1=255 holds them."
    return found


def _camera(microscope: Microscope, rig: RigProfile | None) -> str:
    with microscope.open_camera(rig) as camera:
        time.sleep(WARM_UP_S)
        view = next(camera.views())
    if rig:
        rig.check_frame(view.size_px)
    if view.is_dark:
        raise CannotGoOn("The picture is dark. Turn up the lamp, and open the light path to the camera.")
    if np.median(view.pixels[::8, ::8]) >= 254:
        raise CannotGoOn("The picture is washed out. Turn down the lamp.")
    seen = "A smear is in view." if view.shows_smear else "Nothing is in view or in focus."
    return "{} x {} pixels. {}".format(*view.size_px, seen)
