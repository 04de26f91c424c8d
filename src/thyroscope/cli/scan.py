"""`thyroscope scan`, `calibrate` and `doctor`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from thyroscope.cli.smear_options import ClustersNeeded, CountThreshold, Model, SlidePreparation, ToleratedError
from thyroscope.cli.terminal import SOME_FAILED, AsJson, option, say, say_json, say_table, warn
from thyroscope.cytology.terms import Rule
from thyroscope.io.errors import InputError, located
from thyroscope.io.values import Quantity
from thyroscope.scanner.virtual.terms import CLUSTERS, FIELDS, Fault

if TYPE_CHECKING:
    from thyroscope.scanner.microscope import Microscope

_MM, _SIGNED_MM, _COUNT = (
    Quantity(0.01, 300, "mm", {"cm": 10}),
    Quantity(-150, 150, "mm", {"cm": 10}),
    Quantity(1, 20_000),
)
_MOVES_BETWEEN_FAULTS = 4


Port = Annotated[str | None, option("The board's serial port, such as /dev/ttyACM0 or COM3.")]
CameraName = Annotated[str | None, option("The camera's number from 0, or its device.")]
FramePx = Annotated[str | None, option("The picture's size. By default the camera's largest.", "WxH")]
Rig = Annotated[Path | None, option("A profile from `thyroscope calibrate`.")]
Virtual = Annotated[bool, typer.Option("--virtual", help="Use a simulated microscope.")]


def scan(
    out: Annotated[Path, typer.Option(help="A new folder, or that of a scan to resume.")],
    port: Port = None,
    camera: CameraName = None,
    frame_px: FramePx = None,
    rig: Rig = None,
    virtual: Virtual = False,
    hand: Annotated[bool, typer.Option("--hand", help="No motors: move the slide yourself.")] = False,
    microns_per_pixel: Annotated[float | None, option("The scale, for --hand.")] = None,
    fields: Annotated[str | None, option("Columns and rows; by default 16x10. By hand, a number: 40.", "CxR")] = None,
    area_mm: Annotated[str | None, option("The area to cover, in place of --fields.", "WxH")] = None,
    overlap: Annotated[float | None, option("The share of a field that the next repeats: 0.1.")] = None,
    step_mm: Annotated[str | None, option("From one field to the next, in place of --overlap.", "WxH")] = None,
    centre_mm: Annotated[str | None, option("The area's centre, from the middle of the travel.", "XxY")] = None,
    stop_when_adequate: Annotated[
        bool,
        typer.Option("--stop-when-adequate", help="Go to promising parts first, and stop once sure."),
    ] = False,
    model: Model = None,
    preparation: SlidePreparation = None,
    clusters_needed: ClustersNeeded = Rule.clusters_needed,
    tolerated_error: ToleratedError = Rule.tolerated_error,
    count_threshold: CountThreshold = None,
    clusters: Annotated[int | None, option(f"On the virtual slide: {CLUSTERS}.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Another seed is another virtual slide.")] = None,
    fault: Annotated[list[Fault] | None, option("A fault of the virtual microscope. It may be repeated.")] = None,
    as_json: AsJson = False,
) -> None:
    """Scan a smear, and screen each field as it arrives. Run it again to resume."""
    from thyroscope.cli.scan_view import TerminalWatcher
    from thyroscope.scanner.hand import HAND_FIELDS, scan_by_hand
    from thyroscope.scanner.motorised import scan_slide
    from thyroscope.scanner.rig import RigProfile
    from thyroscope.scanner.route import Area

    _refuse(not virtual, "needs --virtual", clusters=clusters, seed=seed, fault=fault)
    _refuse(not hand, "needs --hand: a stage measures its own scale", microns_per_pixel=microns_per_pixel)
    _refuse(
        hand,
        "does not go with --hand",
        port=port,
        area_mm=area_mm,
        overlap=overlap,
        step_mm=step_mm,
        centre_mm=centre_mm,
        fault=fault,
    )
    _refuse(bool(area_mm), "does not go with --area-mm", fields=fields)
    _refuse(bool(step_mm), "does not go with --step-mm", overlap=overlap)
    _refuse(bool(rig), "does not go with --rig", microns_per_pixel=microns_per_pixel)
    area = Area(
        fields=(None if hand else _counts("--fields", fields)) or (FIELDS if virtual else Area.fields),
        size_mm=_pair("--area-mm", area_mm, _MM),
        overlap=Area.overlap if overlap is None else overlap,
        step_mm=_pair("--step-mm", step_mm, _MM),
        centre_mm=_pair("--centre-mm", centre_mm, _SIGNED_MM) or Area.centre_mm,
    )
    slide = {
        "area": area,
        "clusters": CLUSTERS if clusters is None else clusters,
        "seed": seed or 0,
        "by_hand": hand,
        "faults": {_MOVES_BETWEEN_FAULTS * index: each for index, each in enumerate(fault or [], 1)},
    }
    rule = Rule(clusters_needed=clusters_needed, tolerated_error=tolerated_error, count_threshold=count_threshold)
    watcher = TerminalWatcher(out, shows_verdict=not as_json)
    shared: dict[str, Any] = {
        "stop_when_adequate": stop_when_adequate,
        "model": model,
        "preparation": preparation,
        "rule": rule,
        "watcher": watcher,
    }
    with _microscope(port, camera, frame_px, virtual, **slide) as microscope, watcher:
        if rig:
            microscope.rig = RigProfile.read(rig)
        if hand:
            (most,) = _counts("--fields", fields, 1) or [FIELDS[0] * FIELDS[1] if virtual else HAND_FIELDS]
            result = scan_by_hand(microscope, out, fields=most, microns_per_pixel=microns_per_pixel, **shared)
        else:
            result = scan_slide(microscope, out, area=area, **shared)
    if as_json:
        say_json(result.to_dict())
    else:
        watcher.show_end(result)
    if result.halted:
        warn(f"Error: {result.halted} The {result.fields_taken} fields taken are kept. Run the same command to resume.")
        raise typer.Exit(SOME_FAILED)


def calibrate(
    out: Annotated[Path, typer.Option(help="The rig profile to write.")],
    port: Port = None,
    camera: CameraName = None,
    frame_px: FramePx = None,
    virtual: Virtual = False,
    travel_mm: Annotated[
        str | None, typer.Option(help="The box that the stage may not leave: 50x24.", metavar="XxY")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Measure the scale, rotation, camera lag and backlash. Start with a smear in focus."""
    from thyroscope.scanner.calibration import calibrate_rig
    from thyroscope.scanner.rig import TRAVEL_MM, RigProfile

    if out.exists():
        RigProfile.read(out)  # nothing else is overwritten
    travel = _pair("--travel-mm", travel_mm, _MM) or TRAVEL_MM
    with _microscope(port, camera, frame_px, virtual) as microscope:
        profile = calibrate_rig(microscope, travel_mm=travel)
    profile.write(out)
    if as_json:
        say_json(profile)
        return
    rows = (
        [name, f"{axis.microns_per_pixel:.4f}", f"{axis.angle_deg:.2f}", f"{axis.backlash_mm:.3f}"]
        for name, axis in (("X", profile.x), ("Y", profile.y))
    )
    say_table(["Axis", "Microns a pixel", "Direction in the picture, degrees", "Backlash, mm"], rows)
    say("{} x {} pixels, at rest {:g} s after a move. Wrote {}.".format(*profile.frame_px, profile.settle_s, out))


def doctor(
    port: Port = None,
    camera: CameraName = None,
    rig: Rig = None,
    virtual: Virtual = False,
    model: Model = None,
    as_json: AsJson = False,
) -> None:
    """Check the models, and any board and camera that you name. No motor moves."""
    from thyroscope.doctor import check_setup

    with _microscope(port, camera, None, virtual) as microscope:
        checks = check_setup(microscope, rig=rig, model=model)
    if as_json:
        say_json({"checks": checks})
    else:
        words = {True: "ok", False: "FAILED", None: "not checked"}
        say_table(["Check", "Result", ""], ([each.name, words[each.passed], each.detail] for each in checks))
    if any(each.passed is False for each in checks):
        raise typer.Exit(SOME_FAILED)


@contextmanager
def _microscope(
    port: str | None, camera: str | None, frame_px: str | None, virtual: bool, **slide: Any
) -> Iterator[Microscope]:
    from thyroscope.scanner.microscope import Microscope

    _refuse(virtual, "does not go with --virtual", port=port, camera=camera, frame_px=frame_px)
    if not virtual:
        yield Microscope(port=port, camera=camera, frame_px=_counts("--frame-px", frame_px))
        return
    from thyroscope.scanner.virtual.microscope import VirtualMicroscope

    with VirtualMicroscope(**slide) as microscope:
        yield microscope


def _refuse(applies: bool, why: str, **options: object) -> None:
    if applies and (given := next((name for name, value in options.items() if value is not None), None)):
        raise InputError(f"--{given.replace('_', '-')} {why}.")


def _pair(name: str, text: str | None, quantity: Quantity, sides: int = 2) -> Any:
    if text is None:
        return None
    with located(name):
        if len(values := quantity.parse_sides(text)) != sides:
            raise InputError(f"{text!r} is not {'one number' if sides == 1 else 'two numbers, as in 16x10'}.")
    return tuple(map(float, values))


def _counts(name: str, text: str | None, sides: int = 2) -> Any:
    values = _pair(name, text, _COUNT, sides)
    if values and any(each % 1 for each in values):
        raise InputError(f"{name}: {text!r} must be whole numbers.")
    return values and tuple(map(int, values))
