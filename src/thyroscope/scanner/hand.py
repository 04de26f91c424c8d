"""A scan on a microscope without motors: a field is taken whenever the picture has moved and settled."""

import time
from pathlib import Path

import numpy as np

from thyroscope.cytology.detection import Detector
from thyroscope.cytology.scan_log import ScanLog
from thyroscope.cytology.slides import MAX_PICTURES, check_scale
from thyroscope.cytology.terms import Preparation, Rule
from thyroscope.io.errors import InputError
from thyroscope.scanner.camera import Camera
from thyroscope.scanner.faults import ScannerError, why_halted
from thyroscope.scanner.focus import pause_message
from thyroscope.scanner.live_count import LiveCount, Scan
from thyroscope.scanner.microscope import Microscope
from thyroscope.scanner.recording import Recording, check_folder
from thyroscope.scanner.relocation import KnownViews
from thyroscope.scanner.view import View
from thyroscope.scanner.watcher import Watcher

HAND_FIELDS = 40
_SETTLED_FOR_S = 0.4
_NEW_FROM_SHARE = 0.25  # of the picture's width or height


def scan_by_hand(
    microscope: Microscope,
    out: str | Path,
    *,
    fields: int = HAND_FIELDS,
    microns_per_pixel: float | None = None,
    stop_when_adequate: bool = False,
    model: str | Path | Detector | None = None,
    preparation: Preparation | None = None,
    rule: Rule | None = None,
    watcher: Watcher | None = None,
) -> Scan:
    """Take up to `fields` fields into `out`. It ends sooner on Ctrl-C, or once the slide is left alone.

    The scale is `microns_per_pixel`, or else that of the microscope's rig profile.
    """
    out, watcher, detector = Path(out), watcher or Watcher(), Detector.of(model)
    check_scale(microns_per_pixel)
    rig = None if microns_per_pixel else microscope.rig
    microns_per_pixel = rig.microns_per_pixel if rig else microns_per_pixel
    check_folder(out)
    if not 1 <= fields <= MAX_PICTURES:
        raise InputError(f"Ask for 1 to {MAX_PICTURES:,} fields.")
    log = ScanLog(
        planned_fields=fields,
        leaves_gaps=True,
        microns_per_pixel=microns_per_pixel,
        preparation=preparation,
        route=None,
    )
    recording, halted = Recording(out, log, comment=microscope.comment), None
    with microscope.open_camera(rig) as camera, LiveCount(recording, detector, rule or Rule(), watcher) as count:
        hand = _Hand(camera, count, watcher)
        if recording.taken:
            hand.wait_for_known(KnownViews(recording))
        watcher.told("Move the slide by about a field, and hold it still for a moment.")
        try:
            while len(recording.taken) < fields and not (stop_when_adequate and count.is_surely_adequate()):
                if not (view := hand.next_view()):
                    break
                if rig:
                    rig.check_frame(view.size_px)
                stop = max((each.stop + 1 for each in recording.taken), default=0)
                recording.save(recording.announce(stop), view)
                count.update()
        except KeyboardInterrupt:
            pass
        except (ScannerError, OSError) as error:
            halted = why_halted(error)
        count.announce_verdict()
        return count.finish([], halted)


class _Hand:
    def __init__(self, camera: Camera, count: LiveCount, watcher: Watcher) -> None:
        self._camera, self._focus, self._watcher = camera, count.focus, watcher
        self._last: View | None = None

    def wait_for_known(self, known: KnownViews) -> None:
        """So that two slides never share a folder."""
        self._watcher.told("To resume, bring one of the last three fields into view.")
        while view := self._next_rest(self._last):
            self._last = view
            self._watcher.go_on.clear()
            if known.locate(view) is not None:
                return
        raise ScannerError("None of the scan's last fields came into view. For another slide, name a new folder.")

    def next_view(self) -> View | None:
        """Bare glass is passed over, and so is a nudge."""
        passed, told = self._last, False
        while view := self._next_rest(passed):
            passed = view
            if self._watcher.go_on.is_set():
                self._watcher.go_on.clear()
                self._focus.accept(view)
            if not self._focus.passes(view):
                if not told:
                    self._watcher.paused(pause_message(view))
                told = True
            elif not view.is_bare and self._is_new(view):
                self._last = view
                return view
        return None

    def _is_new(self, view: View) -> bool:
        shift = view.shift_from(self._last) if self._last else None
        return shift is None or bool((np.abs(shift) > _NEW_FROM_SHARE * np.array(view.size_px)).any())

    def _next_rest(self, passed: View | None) -> View | None:
        """The next still picture that is not the one `passed`, unless the operator asks for another look at it."""
        deadline_s = time.monotonic() + self._watcher.patience_s
        for view in self._camera.still_views(for_s=_SETTLED_FOR_S):
            if view and (not passed or view.differs_from(passed) or self._watcher.go_on.is_set()):
                return view
            if self._watcher.stop.is_set() or time.monotonic() > deadline_s:
                break
        return None
