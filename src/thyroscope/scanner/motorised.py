"""A scan with the motorised stage: the route, a picture at each stop, and going on after a fault."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path

import numpy as np
from pydantic_core import to_jsonable_python

from thyroscope.cytology.detection import Detector
from thyroscope.cytology.scan_log import ScanLog
from thyroscope.cytology.terms import Preparation, Rule
from thyroscope.io.errors import InputError
from thyroscope.scanner.calibration import calibrate_rig
from thyroscope.scanner.faults import CannotGoOn, Interlock, ScannerError, why_halted
from thyroscope.scanner.live_count import LiveCount, Scan
from thyroscope.scanner.microscope import Microscope
from thyroscope.scanner.motion import Drive
from thyroscope.scanner.photographer import Photographer
from thyroscope.scanner.recording import RIG, START, Recording, check_folder
from thyroscope.scanner.relocation import relocate
from thyroscope.scanner.rig import RigProfile
from thyroscope.scanner.route import Area, Route
from thyroscope.scanner.stage import Stage
from thyroscope.scanner.watcher import Plan, Watcher

_FAULTS_A_FIELD = 3
_RETRY_S = 0.5


def scan_slide(
    microscope: Microscope,
    out: str | Path,
    *,
    area: Area | None = None,
    stop_when_adequate: bool = False,
    model: str | Path | Detector | None = None,
    preparation: Preparation | None = None,
    rule: Rule | None = None,
    watcher: Watcher | None = None,
) -> Scan:
    """Scan into the folder `out`, or resume the scan that it holds.

    Ctrl-C stops the motors, and gives the result so far.
    """
    out, area, watcher, detector = Path(out), area or Area(), watcher or Watcher(), Detector.of(model)
    check_folder(out)
    profile = _profile(microscope, out, watcher)
    route = Route(area, profile)
    log = ScanLog(
        planned_fields=len(route),
        leaves_gaps=route.leaves_gaps,
        microns_per_pixel=profile.microns_per_pixel,
        preparation=preparation,
        route=to_jsonable_python(asdict(area)),
    )
    recording = Recording(out, log, comment=microscope.comment)
    with LiveCount(recording, detector, rule or Rule(), watcher) as count:
        return _Run(microscope, profile, route, recording, count, watcher, stop_when_adequate).to_the_end()


def _profile(microscope: Microscope, out: Path, watcher: Watcher) -> RigProfile:
    given = microscope.rig
    if (out / START).exists():
        stored = RigProfile.read(out / RIG)
        if given not in {None, stored}:
            raise InputError(f"{out}: holds a scan with another rig profile. Leave out --rig to resume it.")
        return stored
    if not given:
        watcher.told("Calibrating, because no rig profile was given.")
    return given or calibrate_rig(microscope)


class _Run:
    def __init__(
        self,
        microscope: Microscope,
        rig: RigProfile,
        route: Route,
        recording: Recording,
        count: LiveCount,
        watcher: Watcher,
        stop_when_adequate: bool,
    ) -> None:
        self._microscope, self._rig, self._route, self._recording = microscope, rig, route, recording
        self._count, self._watcher, self._stop_when_adequate = count, watcher, stop_when_adequate
        self._faults: list[tuple[int, str]] = []
        self._has_started = self._is_done = False

    def to_the_end(self) -> Scan:
        halted = None
        try:
            while not self._is_done:
                self._attempt()
        except (KeyboardInterrupt, ScannerError, OSError) as error:
            if not self._has_started:  # the folder's result may be another slide's
                raise
            if self._is_done:
                self._watcher.told("The stage did not get back to the middle. Centre it before the next scan.")
            else:
                halted = why_halted(error)
                self._count.announce_verdict()
        return self._count.finish([message for _, message in self._faults], halted)

    def _attempt(self) -> None:
        """Go on until the end, or until a fault that connecting afresh may get over."""
        try:
            with self._connected() as (stage, photographer):
                self._find_position(stage, photographer)
                self._follow_route(stage, photographer)
        except ScannerError as fault:
            taken = len(self._recording.taken)
            repeats = sum(at == taken for at, _ in self._faults) + 1
            if isinstance(fault, CannotGoOn) or not self._has_started or self._is_done or repeats >= _FAULTS_A_FIELD:
                raise
            self._faults.append((taken, str(fault)))
            self._watcher.told(f"{fault} The scan will find its position again, and go on.")
            if isinstance(fault, Interlock):
                self._watcher.before_restart()
            if self._watcher.stop.is_set():
                raise

    @contextmanager
    def _connected(self) -> Iterator[tuple[Stage, Photographer]]:
        """After a fault, wait for what is unplugged."""
        deadline_s = time.monotonic() + self._watcher.patience_s
        with ExitStack() as devices:
            while True:
                try:
                    camera = devices.enter_context(self._microscope.open_camera(self._rig))
                    board = devices.enter_context(self._microscope.open_board())
                    break
                except ScannerError as fault:
                    devices.close()
                    if not self._faults or time.monotonic() > deadline_s or self._watcher.stop.wait(_RETRY_S):
                        raise CannotGoOn(str(fault)) from fault
            self._rig.check_drive(board.drive)
            if not self._has_started:
                self._watcher.planned(self._plan(board.drive))
            stage = Stage(board, travel_mm=self._rig.travel_mm, backlash_mm=self._rig.backlash_mm)
            yield stage, Photographer(camera, stage, self._rig, self._count.focus, self._watcher)

    def _plan(self, drive: Drive) -> Plan:
        route, left = self._route, self._stops_left()
        width_mm, height_mm = route.size_mm.tolist()
        return Plan(
            route.columns, route.rows, (width_mm, height_mm), route.covered_share, len(left), route.seconds(left, drive)
        )

    def _find_position(self, stage: Stage, photographer: Photographer) -> None:
        if self._recording.taken or (self._recording.folder / START).exists():
            relocate(stage, self._rig, self._recording, photographer.view)
            self._watcher.told(f"Position found. Going on after {len(self._recording.taken)} fields.")
        else:
            view = photographer.view()
            self._rig.write(self._recording.folder / RIG)
            self._recording.save_start(view)
        self._has_started = True

    def _follow_route(self, stage: Stage, photographer: Photographer) -> None:
        while (stop := self._next_stop()) is not None:
            if self._watcher.stop.is_set():
                raise CannotGoOn("The scan was stopped.")
            field = self._recording.announce(stop, self._route)
            stage.move_to(self._route.stops_mm[stop])
            self._recording.save(field, photographer.view())
            self._count.update()
        self._count.announce_verdict()
        self._is_done = True
        stage.move_to(np.zeros(2))

    def _next_stop(self) -> int | None:
        left, taken = self._stops_left(), self._recording.taken
        if not (left and self._stop_when_adequate):
            return next(iter(left), None)
        if self._count.is_surely_adequate():
            return None
        return self._route.most_promising(self._count.clusters_at(), taken[-1].stop if taken else None)

    def _stops_left(self) -> list[int]:
        return sorted(set(range(len(self._route))) - {each.stop for each in self._recording.taken})
