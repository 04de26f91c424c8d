import errno
import json
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from thyroscope import (
    Area,
    InputError,
    Microscope,
    RigProfile,
    ScannerError,
    VirtualMicroscope,
    Watcher,
    calibrate_rig,
    check_setup,
    scan_by_hand,
    scan_slide,
    screen_smear,
)
from thyroscope.cytology.boxes import middles
from thyroscope.cytology.detection import Detector
from thyroscope.cytology.rendering import photograph
from thyroscope.scanner import recording
from thyroscope.scanner.motion import Drive, Move
from thyroscope.scanner.route import Route
from thyroscope.scanner.view import View
from thyroscope.scanner.virtual.microscope import RIG
from thyroscope.scanner.virtual.slide import VirtualSlide
from thyroscope.scanner.virtual.terms import Fault

QUICK = {110: 6000, 111: 6000, 120: 200, 121: 200}
SMALL = Area(fields=(3, 2))
DETECTOR = Detector()


class Notes(Watcher):
    def __init__(self, stop_at=None, **options):
        super().__init__(**options)
        self.messages, self.counts, self.plans, self.stop_at = [], [], [], stop_at

    def planned(self, plan):
        self.plans.append(plan)

    def told(self, message):
        self.messages.append(message)

    def progressed(self, taken, planned, screening):
        self.counts.append(screening.count)
        if taken == self.stop_at:
            self.stop.set()


def virtual(area=SMALL, settings=None, **options):
    return VirtualMicroscope(area=area, settings=QUICK | (settings or {}), **options)


def scan(microscope, out, **options):
    return scan_slide(microscope, out, area=microscope.area, model=DETECTOR, **options)


def assert_each_cluster_once(screening, microscope):
    """Each lies where it really is on the slide, to 20 microns. The network may miss one."""
    corners = {each.field: each.position_px for each in screening.fields}
    found_px = np.array([middles(np.array(each.box)) + corners[each.field] for each in screening.clusters])
    apart_mm = (found_px * RIG.microns_per_pixel / 1000)[:, None] - microscope.optics.slide.clusters_mm
    start_mm = np.array(RIG.frame_px) / 2 * RIG.microns_per_pixel / 1000 - [0.08, -0.05]
    times_counted = (np.hypot(*(apart_mm - start_mm).T) < 0.02).sum(axis=1)
    assert sorted(times_counted)[1:] == [1] * (len(times_counted) - 1)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    out, notes = tmp_path_factory.mktemp("scans") / "whole", Notes()
    with virtual(clusters=14, seed=13) as microscope:
        return out, scan(microscope, out, watcher=notes), microscope, notes


@pytest.fixture(scope="module")
def poor(tmp_path_factory):
    out = tmp_path_factory.mktemp("scans") / "poor"
    with virtual(Area(fields=(2, 2)), clusters=1, seed=2, is_hal=True) as microscope:
        return out, scan(microscope, out)


def test_a_scan_counts_each_cluster_once_and_goes_back_to_the_middle(whole):
    out, result, microscope, notes = whole
    assert (result.screening.verdict, result.fields_taken, result.faults, result.halted) == ("adequate", 6, [], None)
    assert result.screening.repeats
    assert_each_cluster_once(result.screening, microscope)
    assert len(notes.counts) == 6
    assert (notes.plans[0].fields_left, notes.plans[0].covered_share) == (6, 1)
    assert microscope.mechanics.slide_mm(time.monotonic()) == pytest.approx(RIG.backlash_mm, abs=0.005)
    assert Image.open(out / "scan.overview.jpg").width == pytest.approx(2.8 * 648, abs=5)


def test_screening_the_folder_gives_the_same_result(whole):
    out, result, *_ = whole
    assert screen_smear(out, model=DETECTOR) == result.screening
    assert json.loads((out / "screening.json").read_text())["count"] == result.screening.count


def test_registration_mends_what_the_stage_gets_wrong(whole, tmp_path):
    out, result, *_ = whole
    log = json.loads((shutil.copytree(out, tmp_path / "scan") / "scan.json").read_text())
    for field in log["fields"][3:]:
        field["position_px"] = np.add(field["position_px"], [90, -60]).tolist()
    (tmp_path / "scan" / "scan.json").write_text(json.dumps(log))
    again = screen_smear(tmp_path / "scan", model=DETECTOR)
    ours, theirs = (np.array([field.position_px for field in each.fields]) for each in (result.screening, again))
    assert np.ptp(ours - theirs, axis=0).max() < 2
    assert again.clusters == result.screening.clusters


def test_fields_that_do_not_overlap_as_planned_give_no_verdict(tmp_path):
    with virtual(Area(fields=(2, 2)), clusters=0, seed=1) as microscope:
        wrong = {name: getattr(RIG, name).model_copy(update={"microns_per_pixel": 0.45}) for name in "xy"}
        microscope.rig = RIG.model_copy(update=wrong)
        assert any("calibrated one" in each for each in scan(microscope, tmp_path).screening.reasons)


def test_only_a_whole_scan_is_called_inadequate(poor, tmp_path):
    out, result = poor
    assert result.screening.verdict == "inadequate"
    (shutil.copytree(out, tmp_path / "scan") / "images" / "field-0004.jpg").unlink()
    for paths in (
        tmp_path / "scan",
        tmp_path / "scan" / "images",
        out / "images" / "field-0001.jpg",
        [out, tmp_path / "scan"],
    ):
        partial = screen_smear(paths, model=DETECTOR)
        assert (partial.verdict, partial.suggested) == ("review", "review")
        assert "of the scan's 4 fields are here" in partial.reasons[0]


def test_a_route_with_gaps_is_never_inadequate(tmp_path):
    with virtual(Area(fields=(2, 1), step_mm=(3, 2.2)), clusters=0) as microscope:
        assert scan(microscope, tmp_path).screening.reasons == [
            "The scan's fields leave gaps, which may hold clusters."
        ]


def test_a_partial_scan_must_clear_the_bar_of_its_whole_route(whole, tmp_path):
    out, result, *_ = whole
    log = shutil.copytree(out, tmp_path / "scan") / "scan.json"
    log.write_text(json.dumps(json.loads(log.read_text()) | {"planned_fields": 3000}))
    assert screen_smear(tmp_path / "scan", model=DETECTOR).expected_false > 5 * result.screening.expected_false


@pytest.mark.parametrize(
    ("faults", "words"),
    [
        ({2: Fault.ALARM, 7: Fault.RESET}, ["alarm 1, a limit switch", "The board restarted"]),
        ({4: Fault.CABLE, 8: Fault.CAMERA}, ["was lost", "camera stopped"]),
        ({3: Fault.BLUR, 4: Fault.STALL}, ["is blurred", "did not change"]),
    ],
)
def test_a_scan_says_what_happened_and_goes_on(whole, tmp_path, faults, words):
    notes = Notes()
    with virtual(clusters=14, seed=13, faults=faults) as microscope:
        result = scan(microscope, tmp_path, watcher=notes)
    assert all(each in " ".join(notes.messages) for each in words)
    assert (result.halted, result.screening.verdict) == (None, "adequate")
    assert not any(each.declined for each in result.screening.fields)
    assert_each_cluster_once(result.screening, microscope)
    assert (
        np.abs(np.subtract(*([each.position_px for each in run.screening.fields] for run in (result, whole[1])))).max()
        < 20
    )


def test_the_position_is_found_again_between_fields_that_lie_far_apart(tmp_path):
    with virtual(Area(fields=(2, 1), step_mm=(3, 2.2)), clusters=3, faults={3: Fault.RESET}) as microscope:
        result = scan(microscope, tmp_path)
    assert (len(result.faults), result.halted) == (1, None)
    assert microscope.mechanics.slide_mm(time.monotonic() + 9) == pytest.approx(RIG.backlash_mm, abs=0.01)


def test_a_board_with_homing_finds_its_position_by_homing(tmp_path):
    with virtual(
        Area(fields=(2, 1)), {22: 1, 110: 30_000, 111: 30_000}, clusters=2, faults={4: Fault.ALARM}
    ) as microscope:
        result = scan(microscope, tmp_path)
    assert (len(result.faults), result.halted, result.fields_taken) == (1, None, 2)


def test_a_full_disk_loses_no_field_and_only_the_same_slide_resumes(tmp_path, monkeypatch):
    def write(path, *arguments, write=recording.write_picture, **options):
        if path.name == "field-0003.jpg":
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, *arguments, **options)

    with virtual(clusters=14, seed=13) as microscope:
        with monkeypatch.context() as patch:
            patch.setattr(recording, "write_picture", write)
            halted = scan(microscope, tmp_path)
        assert (halted.fields_taken, "No space left on device" in halted.halted) == (2, True)
        before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
        with virtual(clusters=14, seed=6) as other, pytest.raises(ScannerError, match="not recognised"):
            scan(other, tmp_path)
        with pytest.raises(InputError, match="another route"):
            scan_slide(microscope, tmp_path, area=Area(fields=(2, 3)), model=DETECTOR)
        assert before == {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
        result = scan(microscope, tmp_path)
    assert_each_cluster_once(result.screening, microscope)
    assert screen_smear(tmp_path, model=DETECTOR) == result.screening


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_the_command_resumes_after_a_kill_or_ctrl_c(run, tmp_path, ending):
    arguments = ["scan", "--virtual", "--fields", "4 x 1", "--clusters", "0", "--out", tmp_path, "--json"]
    # A shell starts its background jobs with Ctrl-C ignored.
    command = ["env", "--default-signal=INT", sys.executable, "-m", "thyroscope", *arguments]
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        next(line for line in process.stderr if line.startswith("Field 1/4"))
        process.send_signal(ending)
        out, err = process.communicate()
    if ending == signal.SIGINT:
        assert (process.returncode, json.loads(out)["verdict"]) == (1, "review")
        assert "Run the same command to resume" in err
    assert run("smear", "screen", tmp_path, "--json").json["suggested"] == "review"
    resumed = run(*arguments)
    assert "Position found" in resumed.err
    assert (resumed.code, resumed.json["verdict"], resumed.json["scan"]["fields_taken"]) == (0, "inadequate", 4)


def test_two_slides_under_one_sensors_fixed_noise_are_not_taken_for_one():
    def view(seed, corner_px):
        slide = VirtualSlide(clusters=0, size_mm=np.ones(2), seed=seed)
        return View(photograph(slide.look, slide.specimen(np.array(corner_px, float)), np.random.default_rng(0)))

    assert view(1, (40, 30)).shift_from(view(2, (40, 30))) is None


def test_a_blurred_picture_is_kept_only_if_the_operator_says_so(tmp_path):
    with virtual(Area(fields=(1, 1)), clusters=0) as microscope:
        microscope.optics.blurred_until_s = np.inf
        with pytest.raises(ScannerError, match="stayed blurred"):
            scan(microscope, tmp_path, watcher=Notes(patience_s=0.5))
        assert not any(tmp_path.iterdir())
        operator = Notes()
        operator.told = lambda message: operator.go_on.set()
        result = scan(microscope, tmp_path, watcher=operator)
    assert (result.screening.verdict, result.screening.fields[0].declined) == ("review", "blurred")


def test_a_camera_that_lags_more_than_its_profile_says_saves_no_stale_frame(whole, tmp_path):
    with virtual(Area(fields=(3, 1)), clusters=5, seed=5) as microscope:
        microscope.optics.lag_s = 0.8
        result = scan(microscope, tmp_path)
    views = [
        View(np.asarray(Image.open(path))) for path in (tmp_path / "start.jpg", *sorted(tmp_path.glob("images/*")))
    ]
    assert result.faults == []
    assert views[2].shift_from(views[1]) == pytest.approx([0.9 * 2592, 0], abs=15)
    assert views[3].shift_from(views[2]) == pytest.approx([0.9 * 2592, 0], abs=15)


def test_an_adequate_slide_stops_the_scan_early(tmp_path):
    with virtual(Area(fields=(5, 4)), clusters=40, seed=1) as microscope:
        result = scan(microscope, tmp_path, stop_when_adequate=True)
    assert (result.screening.verdict, result.halted) == ("adequate", None)
    assert 4 <= result.fields_taken <= 10
    assert screen_smear(tmp_path, model=DETECTOR) == result.screening


def test_the_most_promising_stop_is_beside_the_clusters_or_far_from_barren_fields():
    route = Route(Area(), RIG)

    def fields_apart(first, second):
        return np.abs((route.stops_px[first] - route.stops_px[second]) / RIG.frame_px).max()

    assert fields_apart(route.most_promising({0: 0, 40: 3, 150: 0}, 150), 40) < 1
    assert fields_apart(route.most_promising({40: 0, 41: 0}, 41), 41) > 1


def test_the_route_covers_the_area_in_a_serpentine_and_the_papers_route_takes_under_three_minutes():
    route = Route(Area(size_mm=(2, 1.3)), RIG)
    assert (route.columns, route.rows, route.leaves_gaps) == (3, 3, False)
    assert np.sign(np.diff(route.stops_px[:, 0]).round()).tolist() == [1, 1, 0, -1, -1, 0, 1, 1]
    stock = Drive(np.full(2, 250), np.full(2, 500 / 60), np.full(2, 10))
    assert Route(Area(), RIG).seconds(list(range(160)), stock) < 180
    assert Route(Area(step_mm=(3, 2.2)), RIG).covered_share == pytest.approx(0.105, abs=0.001)


def test_a_hand_scan_takes_each_rest_once_and_is_never_inadequate(tmp_path):
    with virtual(Area(fields=(3, 1)), clusters=1, by_hand=True) as microscope:
        result = scan_by_hand(microscope, tmp_path, fields=9, model=DETECTOR, watcher=Notes(patience_s=4))
    assert (result.fields_taken, result.halted, result.screening.verdict) == (3, None, "review")
    assert screen_smear(tmp_path, model=DETECTOR) == result.screening
    with virtual(seed=9) as other, pytest.raises(ScannerError, match="another slide"):
        scan_by_hand(other, tmp_path, fields=9, model=DETECTOR, watcher=Notes(patience_s=1.5))


def test_calibration_measures_the_rig(tmp_path):
    with virtual(seed=4) as microscope:
        microscope.optics.rotation_deg = 100
        microscope.mechanics.queue(np.array([-0.03, -0.03]), Move(0.03 * 2**0.5, 9, 900), time.monotonic())
        calibrate_rig(microscope).write(tmp_path / "rig.json")
    rig = RigProfile.read(tmp_path / "rig.json")
    assert rig.microns_per_pixel == pytest.approx(0.35, rel=0.003)
    assert (rig.x.angle_deg, rig.y.angle_deg) == pytest.approx((100, 10), abs=0.2)
    assert rig.backlash_mm == pytest.approx(RIG.backlash_mm, abs=0.002)
    assert rig.settle_s >= microscope.optics.lag_s


def test_the_doctor_gives_a_fix_for_each_failure(run, tmp_path):
    assert {each["passed"] for each in run("doctor", "--virtual", "--json").json["checks"]} == {True, None}
    result = run("doctor", "--port", tmp_path / "port", "--camera", tmp_path / "no.avi", "--model", tmp_path, "--json")
    failed = {each["name"]: each["detail"] for each in result.json["checks"] if each["passed"] is False}
    assert (result.code, list(failed)) == (1, ["Smear model", "Board", "Camera"])
    assert "Check the cable" in failed["Board"]
    with virtual(settings={100: 800}) as microscope:
        microscope.optics.slide.look = replace(microscope.optics.slide.look, lamp_rgb=(9, 9, 9))
        RIG.write(tmp_path / "rig.json")
        *_, board, camera = check_setup(microscope, rig=tmp_path / "rig.json")
    assert ("Calibrate again" in board.detail, "Turn up the lamp" in camera.detail) == (True, True)


def test_an_opencv_source_gives_its_colours_as_rgb_and_its_end_is_noticed(tmp_path):
    film = cv2.VideoWriter(str(tmp_path / "film.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 30, (320, 240))
    for _ in range(3000):
        film.write(np.full((240, 320, 3), (200, 100, 30), np.uint8))
    film.release()
    with Microscope(camera=str(tmp_path / "film.avi")).open_camera() as camera:
        views = camera.views()
        assert next(views).pixels[0, 0] == pytest.approx([30, 100, 200], abs=4)
        with pytest.raises(ScannerError, match="stopped sending"):
            list(views)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "Name the --camera"),
        ("--port no-port --camera no-camera.avi", "no-camera.avi cannot be opened"),
        ("--virtual --port COM3", "--port does not go with --virtual"),
        ("--camera no-camera.avi --clusters 3", "--clusters needs --virtual"),
        ("--virtual --fields 16", "not two numbers"),
        ("--virtual --fields 2,5x3", "whole numbers"),
        ("--virtual --fields 500x500", "past the limit"),
        ("--virtual --area-mm 6x3cm", "the stage's travel is 50 x 24"),
        ("--virtual --centre-mm -30x0", "the stage's travel is 50 x 24"),
        ("--virtual --overlap 10", "Give 10% as 0.1"),
        ("--virtual --clusters 900", "holds 0 to"),
        ("--virtual --rig missing.json", "missing.json: no such file"),
        ("--virtual --out ..", "holds no scan"),
    ],
)
def test_bad_input_exits_2_and_leaves_nothing(run, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    result = run("scan", "--out", "scan", *arguments.split())
    assert (result.code, result.out, cause in result.err) == (2, "", True), result.err
    assert not any(tmp_path.iterdir())


def test_a_real_stage_scan_is_stitched_as_mist_stitched_it(data, monkeypatch):
    """MIST misplaces two tiles of the last row, as their overlapping pixels show."""
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "scripts")
    from measure_stitching import stitch

    mist, _, ours = stitch(data / "stage-tiles")
    errors = ours - mist
    assert np.flatnonzero(np.hypot(*(errors - np.median(errors, axis=0)).T) > 0.5).tolist() == [20, 21]
