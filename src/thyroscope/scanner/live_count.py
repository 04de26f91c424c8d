"""Screens a scan's fields as they are saved, while the stage moves on."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Self

from thyroscope.cytology.detection import Detector
from thyroscope.cytology.fields import Source
from thyroscope.cytology.findings import Screening
from thyroscope.cytology.outputs import clear_outputs, write_outputs
from thyroscope.cytology.survey import Conclusion, Survey
from thyroscope.cytology.terms import Rule, Verdict
from thyroscope.io.progress import silent
from thyroscope.scanner.faults import why_halted
from thyroscope.scanner.focus import Focus
from thyroscope.scanner.recording import Recording
from thyroscope.scanner.watcher import Watcher

_FIELDS_TO_TELL_DIRT = 4


@dataclass(frozen=True)
class Scan:
    screening: Screening | None
    """None if no field was taken."""
    fields_taken: int
    fields_planned: int
    faults: list[str]
    """What happened on the way, and was got over."""
    halted: str | None
    """Why the scan could not finish. The same call resumes it."""

    def to_dict(self) -> dict[str, Any]:
        """The document that `scan --json` prints: the screening's, and `scan`."""
        own = {name: value for name, value in vars(self).items() if name != "screening"}
        return (self.screening.to_dict() if self.screening else {"verdict": Verdict.REVIEW}) | {"scan": own}


class LiveCount:
    def __init__(self, recording: Recording, detector: Detector, rule: Rule, watcher: Watcher) -> None:
        slide = recording.slide()
        self._recording, self._watcher, self._planned = recording, watcher, recording.planned_fields
        self._survey = Survey([slide], detector, rule)
        self.focus = Focus(detector, self._survey.reductions[0])
        self._conclusion: Conclusion | None = None
        self._is_current, self._recount_s = False, 0.0
        self._submitted = len(recording.taken)
        self._worker = ThreadPoolExecutor(1)
        self._pending: Future[None] = self._worker.submit(self._catch_up)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._worker.shutdown()

    def update(self) -> None:
        """Take up the fields that have been saved since."""
        for field in self._recording.taken[self._submitted :]:
            self._pending.result()
            self._submitted += 1
            self._pending = self._worker.submit(self._screen, Source(self._recording.path(field), logged=field))

    def clusters_at(self) -> dict[int, int]:
        """The detections at each stop taken."""
        self._pending.result()
        seen = {each.frame.source.path.name: len(each.clusters.scores) for each in self._survey.fields}
        return {each.stop: seen.get(each.field, 0) for each in self._recording.taken}

    def is_surely_adequate(self) -> bool:
        self._pending.result()
        if not (self._conclusion and self._conclusion.screening.verdict is Verdict.ADEQUATE):
            return False
        counted = sum(not each.declined for each in self._survey.fields)
        return counted >= _FIELDS_TO_TELL_DIRT and self._current().screening.verdict is Verdict.ADEQUATE

    def announce_verdict(self) -> None:
        self.update()
        self._pending.result()
        if self._survey.fields:
            self._watcher.concluded(self._current().screening)

    def finish(self, faults: list[str], halted: str | None) -> Scan:
        """Write the results beside the fields."""
        screening = self._current().screening if self._survey.fields else None
        if screening:
            try:
                write_outputs(self._recording.folder, self._current(), silent)
            except OSError as error:
                halted = halted or why_halted(error)
        return Scan(screening, len(self._recording.taken), self._planned, faults, halted)

    def _catch_up(self) -> None:
        self._survey.read_slides(silent)
        if self._survey.fields:
            self._current()

    def _screen(self, source: Source) -> None:
        """On a large, crowded slide a recount is slow, so recounts take no more than half of the time."""
        clear_outputs(self._recording.folder, keep=())
        self._survey.read(0, source)
        self._is_current = False
        if not self._conclusion or time.monotonic() > self._recount_s:
            self._current()
        if self._conclusion:
            self._watcher.progressed(len(self._survey.reports), self._planned, self._conclusion.screening)

    def _current(self) -> Conclusion:
        if not (self._conclusion and self._is_current):
            started_s = time.monotonic()
            self._conclusion, self._is_current = self._survey.conclude(), True
            self._recount_s = 2 * time.monotonic() - started_s
        return self._conclusion
