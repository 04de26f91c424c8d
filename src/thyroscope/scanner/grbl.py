"""The conversation with a GRBL 1.1 or grblHAL board: one line at a time, and each waited for."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

import numpy as np
import serial

from thyroscope.scanner.faults import CannotGoOn, Interlock, ScannerError
from thyroscope.scanner.motion import Drive, Point
from thyroscope.scanner.replies import Alarm, Banner, Error, Ok, Reply, Setting, Status, parse_reply

_RESET, _HOLD, _REPORT = b"\x18", b"!", b"?"
_BOOT_S = 2.5
_REPLY_S = 2.0
_BRAKE_S = 3.0
_HOMING_S = 120.0
_POLL_S = 0.2  # GRBL asks for at most five reports a second
_INCHES, _HOMING, _HOMING_DIRECTIONS = 13, 22, 23
_MM_AN_INCH = 25.4


class Board:
    """Positions are machine coordinates in mm, which no stored work offset shifts. Nothing is written to its memory."""

    def __init__(self, port: str) -> None:
        self._port, self._received = port, b""
        self._work_offset: tuple[float, float] | None = None
        self.settings: dict[int, float] = {}
        try:
            self._serial = serial.Serial(port, 115200, timeout=0.02, write_timeout=_REPLY_S, exclusive=True)
        except (OSError, ValueError) as error:
            reason = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
            raise ScannerError(
                f"{port} cannot be opened: {reason}. Check the cable, close any other program that uses it, and on "
                "Linux join the dialout group. `thyroscope doctor` lists the ports."
            ) from error
        try:
            self.firmware = self._greet()
            self.command("$$")
            self.drive = self._read_drive()
            if self.status()[0].startswith("Alarm"):
                self.command("$X")
            self.command("G21 G90 G94")
            self.position_mm = self.status()[1]
        except BaseException:
            self._serial.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """However the work ended, the motors are left at rest."""
        with self._serial, suppress(ScannerError):
            self._stop()

    @property
    def homing_directions(self) -> Point | None:
        """Toward each axis's switch, as 1 or -1, if homing is switched on."""
        mask = int(self.settings.get(_HOMING_DIRECTIONS, 0))
        return np.where([mask & 1, mask & 2], -1.0, 1) if int(self.settings.get(_HOMING, 0)) & 1 else None

    def home(self) -> None:
        self.command("$H", seconds=_HOMING_S)
        self.position_mm = self.status()[1]

    def move_to(self, target_mm: Point) -> None:
        """Return once the motors have arrived. `ok` only means queued, but a dwell's `ok` waits for the queue."""
        self.command("G53 G0 X{:.4f} Y{:.4f}".format(*target_mm))
        try:
            self.command("G4 P0.01", seconds=_REPLY_S + 3 * self.drive.move(target_mm - self.position_mm).seconds)
        except _Silence:
            if self.status()[0].startswith(("Hold", "Door")):
                raise Interlock("The board is holding the motors. Release its hold or door switch.") from None
            raise
        state, self.position_mm = self.status()
        if state != "Idle" or (np.abs(self.position_mm - target_mm) > 1 / self.drive.steps_per_mm + 0.002).any():
            raise ScannerError(
                "The board is {} at X{:.3f} Y{:.3f}, and was sent to X{:.3f} Y{:.3f}.".format(
                    state, *self.position_mm, *target_mm
                )
            )

    def command(self, line: str, *, seconds: float = _REPLY_S) -> None:
        self._write(f"{line}\n".encode())  # with CR LF, GRBL would answer twice
        if isinstance(reply := self._await(Ok, seconds), Error):
            self._write(b"\n")  # until it gets an empty line, grblHAL repeats the error
            self._await(Ok, _REPLY_S)
            raise ScannerError(f"The board refused `{line}`: {reply}.")

    def status(self) -> tuple[str, Point]:
        for _ in range(40):  # the work offset comes with one report in 30 at least
            self._write(_REPORT)
            if isinstance(reply := self._await(Status, _REPLY_S), Status):
                position, unit_mm = reply.coordinates, _MM_AN_INCH if self.settings.get(_INCHES) else 1
                self._work_offset = position.get("WCO", self._work_offset)
                if "MPos" in position:
                    return reply.state, np.array(position["MPos"]) * unit_mm
                if "WPos" in position and self._work_offset:
                    return reply.state, np.add(position["WPos"], self._work_offset) * unit_mm
            time.sleep(_POLL_S)
        raise ScannerError("The board's reports hold no position. Set $10=1.")

    def _stop(self) -> None:
        """Brake, and only then drop the queue: a reset in motion would lose steps."""
        self._write(_HOLD)
        deadline = time.monotonic() + _BRAKE_S
        while self.status()[0].startswith(("Run", "Jog", "Hold:1")) and time.monotonic() < deadline:
            time.sleep(_POLL_S)
        self._write(_RESET)
        self._banner(_REPLY_S)

    def _greet(self) -> str:
        """Opening the port restarts most boards. Whatever comes before the banner is stale."""
        if not (banner := self._banner(_BOOT_S)):
            self._write(_RESET)
            banner = self._banner(_BOOT_S)
        if not banner:
            raise ScannerError(
                f"No GRBL board answers on {self._port}. Check the port, and that it runs at 115200 baud."
            )
        if banner.version < (1, 1):
            raise CannotGoOn(f"The board on {self._port} runs {banner.name}. Flash Grbl 1.1 or grblHAL.")
        while self._banner(0.1):
            pass
        return banner.name

    def _read_drive(self) -> Drive:
        if unset := [each for each in (100, 101, 110, 111, 120, 121) if self.settings.get(each, 0) <= 0]:
            raise CannotGoOn(f"The board's setting ${unset[0]} is missing or zero. Set it in a serial terminal.")
        return Drive.of(self.settings)

    def _banner(self, seconds: float) -> Banner | None:
        return next((each for each in self._replies(seconds) if isinstance(each, Banner)), None)

    def _await[Wanted: (Ok, Status)](self, kind: type[Wanted], seconds: float) -> Wanted | Error:
        for reply in self._replies(seconds):
            if isinstance(reply, Banner):
                raise ScannerError("The board restarted. Check its power and its cable.")
            if isinstance(reply, Alarm):
                raise Interlock(f"The board raised {reply}. Check that nothing is in the stage's way.")
            if isinstance(reply, Setting):
                self.settings[reply.number] = reply.value
            elif isinstance(reply, kind | Error):
                return reply
        raise _Silence(f"The board on {self._port} stopped answering. Check its cable.")

    def _replies(self, seconds: float) -> Iterator[Reply]:
        deadline = time.monotonic() + seconds
        while True:
            with self._cable():
                self._received += self._serial.read_until()
            if self._received.endswith(b"\n"):
                line, self._received = self._received, b""
                if reply := parse_reply(line):
                    yield reply
            if time.monotonic() > deadline:
                return

    def _write(self, data: bytes) -> None:
        with self._cable():
            self._serial.write(data)

    @contextmanager
    def _cable(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ScannerError(
                f"The connection to the board on {self._port} was lost. Plug its cable back in."
            ) from error


class _Silence(ScannerError):
    pass
