import codecs
import os
import random
import re
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from thyroscope import ScannerError, VirtualMicroscope
from thyroscope.scanner import grbl
from thyroscope.scanner.faults import CannotGoOn, Interlock
from thyroscope.scanner.motion import Drive
from thyroscope.scanner.replies import Alarm, Banner, Error, Ok, Setting, Status, parse_reply
from thyroscope.scanner.stage import Stage
from thyroscope.scanner.virtual.firmware import Firmware
from thyroscope.scanner.virtual.mechanics import Mechanics
from thyroscope.scanner.virtual.microscope import RIG

TRANSCRIPTS = Path(__file__).parent / "data" / "grbl"
QUICK = {110: 20_000, 111: 20_000, 120: 2000, 121: 2000}


def transcript(name):
    """Section, seconds, direction and bytes."""
    section, rows = 0, []
    for line in (TRANSCRIPTS / f"{name}-transcript.txt").read_text().splitlines():
        if heading := re.match(r"# (\d+) ", line):
            section = int(heading[1])
        elif row := re.match(r"\s*([\d.]+) ([<>]) (.*)", line):
            rows.append((section, float(row[1]), row[2], codecs.decode(row[3], "unicode_escape").encode("latin-1")))
    return rows


def comparable(line, section):
    """The recorded chip moves at half speed, so where it was stopped in mid-move is left out."""
    reply = parse_reply(line)
    if isinstance(reply, Status):
        return reply.state, reply.coordinates["MPos"] if reply.state == "Idle" and section < 10 else None
    return reply or (line.strip() if line.startswith(b"[MSG") else None)


@pytest.mark.parametrize("name", ["grbl", "grblhal"])
def test_the_virtual_board_answers_as_the_real_firmware_did(name):
    firmware = Firmware(Mechanics(), is_hal=name == "grblhal")
    firmware.exchange(b"", 0)
    real, virtual = [], []
    for section, seconds, direction, data in transcript(name):
        if section > 1:
            if direction == "<":
                real.append(comparable(data, section))
            said = firmware.exchange(data if direction == ">" else b"", seconds)
            virtual += [comparable(line, section) for line in said.splitlines()]
    assert len([*filter(None, real)]) > 50
    assert [*filter(None, virtual)] == [*filter(None, real)]


@pytest.mark.parametrize(
    ("line", "reply"),
    [
        (b"ok\r\n", Ok()),
        (b">G54:ok\r\n", None),
        (b"error:22\r\n", Error(22)),
        (b"ALARM:1\r\n", Alarm(1)),
        (b"$100=250.000\r\n", Setting(100, 250)),
        (b"$300=Grbl 1.1\r\n", None),
        (b"[MSG:Grbl 1.1h]\r\n", None),
        (b"<Idle|MP\xf0Grbl 1.1h ['$' for help]\r\n", Banner("Grbl 1.1h", (1, 1))),
        (b"<Hold:1|WPos:-1.5,2,0,0|WCO:1,1,0,0>\r\n", Status("Hold:1", {"WPos": (-1.5, 2), "WCO": (1, 1)})),
    ],
)
def test_replies(line, reply):
    assert parse_reply(line) == reply


def test_a_damaged_line_never_raises_and_is_never_taken_for_ok():
    lines = [data for name in ("grbl", "grblhal") for _, _, way, data in transcript(name) if way == "<"]
    chance = random.Random(0)
    for _ in range(20_000):
        line = bytearray(chance.choice(lines))
        line[chance.randrange(len(line)) : chance.randrange(len(line))] = chance.randbytes(chance.randrange(4))
        assert (parse_reply(bytes(line)) == Ok()) == (line.decode("ascii", "replace").strip() == "ok")


def test_a_move_takes_as_long_as_grblhal_took():
    drive = Drive.of(Firmware(Mechanics()).settings)
    assert drive.move(np.array([-0.5, 0])).seconds + 0.05 == pytest.approx(3.593 - 3.093, abs=0.02)
    assert drive.move(np.array([-3, 0])).seconds + 0.05 == pytest.approx(6.813 - 5.673, abs=0.02)
    assert drive.move(np.array([0, 100])).seconds == pytest.approx(12 + 5 / 6)


@pytest.mark.parametrize("is_hal", [False, True])
@pytest.mark.parametrize("settings", [{}, {10: 0, 13: 1}], ids=["stock", "work positions in inches"])
def test_a_move_returns_only_once_the_motors_are_there(is_hal, settings):
    with VirtualMicroscope(is_hal=is_hal, settings=settings) as microscope:
        microscope.firmware.work_offset_mm = np.array([5, -7])
        with microscope.open_board() as board:
            board.move_to(np.array([-0.503, 0.1]))
            assert microscope.mechanics.motors_mm(time.monotonic()) == pytest.approx([-0.504, 0.1])
            assert board.position_mm == pytest.approx([-0.504, 0.1], abs=0.003)
            with pytest.raises(ScannerError, match="refused `G1 X1`: error 22"):
                board.command("G1 X1")
            board.move_to(np.array([-0.5, 0.1]))
        assert microscope.firmware.settings.items() >= settings.items()


def test_leaving_in_mid_move_brakes_without_an_alarm():
    with VirtualMicroscope() as microscope:
        with microscope.open_board() as board:
            board.command("G0 X20")
            time.sleep(0.3)
        assert microscope.firmware.exchange(b"?", time.monotonic()).startswith(b"<Idle")
        assert 0.2 < microscope.mechanics.motors_mm(np.inf)[0] < 19


def test_a_reply_that_comes_too_late_is_not_taken_for_a_later_commands():
    with VirtualMicroscope(settings=QUICK) as microscope:
        with microscope.open_board() as board, pytest.raises(ScannerError, match="stopped answering"):
            board.command("G4 P0.3", seconds=0.05)
        with microscope.open_board() as board:
            board.move_to(np.array([3, 0]))
            assert microscope.mechanics.motors_mm(time.monotonic()) == pytest.approx([3, 0])


def test_a_hold_button_is_not_taken_for_a_lost_cable(monkeypatch):
    monkeypatch.setattr(grbl, "_REPLY_S", 0.5)
    with VirtualMicroscope(settings=QUICK) as microscope, microscope.open_board() as board:
        monkeypatch.setattr(board, "_write", lambda data, write=board._write: write(data.replace(b"G4", b"!G4")))
        with pytest.raises(Interlock, match="holding the motors"):
            board.move_to(np.array([1, 0]))


@pytest.mark.parametrize(
    ("answer", "cause"), [(b"start\r\nMarlin\r\n", "No GRBL board answers"), (b"\r\nGrbl 0.9j\r\n", "Flash Grbl 1.1")]
)
def test_other_firmware_is_named(monkeypatch, answer, cause):
    monkeypatch.setattr(grbl, "_BOOT_S", 0.3)
    board_side, host_side = os.openpty()
    threading.Thread(target=lambda: os.read(board_side, 1) and os.write(board_side, answer), daemon=True).start()
    with pytest.raises(ScannerError, match=cause):
        grbl.Board(os.ttyname(host_side))


def test_the_slide_goes_where_it_is_sent_in_spite_of_backlash_and_never_past_the_travel():
    with VirtualMicroscope(settings=QUICK) as microscope, microscope.open_board() as board:
        stage = Stage(board, travel_mm=(4, 2), backlash_mm=RIG.backlash_mm)
        middle = microscope.mechanics.slide_mm(time.monotonic() + 9)
        for target in [(2, 1), (1.98, 1), (1.99, 0.99), (-2, 0.99), (-1, -1), (-1.02, 0), (0, 0)]:
            stage.move_to(np.array(target))
            assert microscope.mechanics.slide_mm(time.monotonic() + 9) - middle == pytest.approx(target, abs=0.004)
        moves = microscope.firmware.moves
        with pytest.raises(CannotGoOn, match="travel of 4 x 2 mm"):
            stage.move_to(np.array([0, 1.01]))
        assert microscope.firmware.moves == moves


def test_a_board_with_homing_starts_from_the_middle_of_the_travel():
    with VirtualMicroscope(settings=QUICK | {20: 1, 22: 1}) as microscope:
        for _ in range(2):
            with microscope.open_board() as board:
                stage = Stage(board, travel_mm=RIG.travel_mm, backlash_mm=RIG.backlash_mm)
                stage.move_to(np.array([3, -2]))
                assert microscope.mechanics.slide_mm(time.monotonic() + 9) == pytest.approx([3, -2], abs=0.004)
