"""A running scan on the terminal."""

import os
import sys
import threading
from pathlib import Path
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from thyroscope.cli.smear_view import show_screening
from thyroscope.cli.terminal import say
from thyroscope.cytology.findings import Screening
from thyroscope.cytology.outputs import OVERVIEW
from thyroscope.scanner.live_count import Scan
from thyroscope.scanner.watcher import Plan, Watcher


class TerminalWatcher(Watcher):
    """A bar on a terminal, and a line for each field in a log. Both go to standard error."""

    def __init__(self, out: Path, *, shows_verdict: bool) -> None:
        super().__init__()
        self._out, self._shows_verdict = out, shows_verdict
        self._has_operator = os.isatty(0)
        self._console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
        columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
        self._bar = Progress(*columns, console=self._console, transient=True, disable=not sys.stderr.isatty())
        self._task = self._bar.add_task("", total=None)

    def __enter__(self) -> Self:
        self._bar.start()
        if self._has_operator:
            threading.Thread(target=self._listen, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._end_bar()

    def planned(self, plan: Plan) -> None:
        area, (minutes, seconds) = "{:.1f} x {:.1f} mm".format(*plan.size_mm), divmod(round(plan.seconds), 60)
        duration = f"{minutes} min {seconds} s".removeprefix("0 min ")
        self.told(
            f"{plan.columns} x {plan.rows} fields cover {plan.covered_share:.0%} of {area}. "
            f"The {plan.fields_left} to take need about {duration}."
        )

    def progressed(self, taken: int, planned: int, screening: Screening) -> None:
        running = f"Clusters: {screening.count} ({screening.sure_count} sure). So far: {screening.verdict}."
        self._bar.update(self._task, completed=taken, total=planned, description=running)
        if self._bar.disable:
            self.told(f"Field {taken}/{planned}. {running}")

    def told(self, message: str) -> None:
        self._console.print(message)

    def paused(self, message: str) -> None:
        self.told(message + " Enter keeps the picture as it is." * self._has_operator)

    def before_restart(self) -> None:
        if self._has_operator:
            self.go_on.clear()
            self.told("Press Enter to start the motors again, or Ctrl-C to stop.")
            self.go_on.wait()

    def concluded(self, screening: Screening) -> None:
        self._end_bar()
        if self._shows_verdict:
            show_screening(screening, self._out)

    def show_end(self, scan: Scan) -> None:
        if not scan.screening:
            say("No field was taken.")
        elif (self._out / OVERVIEW).exists():
            say(f"Took {scan.fields_taken} of {scan.fields_planned} fields. Overview: {self._out / OVERVIEW}")

    def _end_bar(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def _listen(self) -> None:
        while os.read(0, 1024):  # `input` would hold a lock that the interpreter needs in order to exit
            self.go_on.set()
