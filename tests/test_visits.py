import datetime
import io
import json
import shutil
import sqlite3
import stat
import subprocess
import sys
import time
import zipfile

import numpy as np
import pypdf
import pytest
from PIL import Image as Picture

from thyroscope import Clinic, InputError, assess, export_cohort, export_fields, fit_card, simulate_smear
from thyroscope.cytology.labels import LabelledFolder
from thyroscope.exchange import fonts
from thyroscope.exchange.pdf import report_pdf
from thyroscope.studies.simulation import simulate_cohort
from thyroscope.ultrasound.lexicon import toggled
from thyroscope.ultrasound.nodule import DESCRIPTORS
from thyroscope.ultrasound.phantom import EXAMPLE_FINDINGS
from thyroscope.visits.backup import back_up, restore
from thyroscope.visits.clinic import Conflict
from thyroscope.visits.cohort_export import Niftp
from thyroscope.visits.models import detector_of
from thyroscope.visits.passes import judge_slides
from thyroscope.visits.records import Entry, Nodule, Settings, new_id
from thyroscope.visits.report import report_of
from thyroscope.visits.review import Review
from thyroscope.visits.takes import add_picture, screen_take

NAME = "Zoë Testpatient"


@pytest.fixture
def clinic(tmp_path):
    return Clinic(tmp_path / "data", operator="first")


@pytest.fixture
def nodule(clinic):
    made = clinic.add_patient(NAME, record_id="MRN-4471", birth_date="1970-03-04")
    clinic.change(made.id, "side", "left")
    return made.id


@pytest.fixture(scope="module")
def poor_slide(tmp_path_factory):
    simulate_smear(folder := tmp_path_factory.mktemp("poor"), clusters=2, fields=2, seed=3)
    return folder


def entry(clinic, id):
    return clinic.store.case(id).get(Entry, id)


def describe(clinic, id, **findings):
    for name, text in findings.items():
        clinic.change(id, f"findings.{name}", str(text))


def drop(clinic, slide, folder):
    take = new_id()
    for path in sorted(folder.glob("images/*")):
        add_picture(clinic, slide, take, path, name=f"{NAME} {path.name}")
    screen_take(clinic, slide, take)
    return Review.of(entry(clinic, slide))


def unmarked(source, out):
    """As real pictures, without the simulator's mark."""
    (out / "images").mkdir(parents=True)
    for path in source.glob("images/*"):
        Picture.open(path).save(out / "images" / path.name, quality=92, comment=NAME)
    return out


def verdict(clinic, nodule, max_passes=4):
    case = clinic.store.case(nodule)
    return judge_slides(case.slides(case.get(Nodule, nodule)), max_passes=max_passes)


def report(clinic, nodule):
    case = clinic.store.case(nodule)
    return report_of(case, case.visit_of(case.get(Nodule, nodule)), clinic.store.settings())


def test_a_case_gives_what_assess_gives_and_records_who_and_which_model(clinic, nodule, phantom):
    clinic.add_image(nodule, phantom)
    describe(Clinic(clinic.store, operator="second"), nodule, **EXAMPLE_FINDINGS, dimensions_mm="1,4 cm")
    case = clinic.store.case(nodule)
    stored, direct = (
        entry(clinic, nodule).assessed,
        assess(phantom, **EXAMPLE_FINDINGS, size_mm=14, age=case.age(case.visits[0])),
    )
    assert (stored.guidelines, stored.card) == (dict(direct.guidelines), direct.card)
    history = [(each.who, each.field, each.now) for each in clinic.store.history(case.id)]
    assert ("second", "findings.foci", "punctate") in history
    assert ("first", "scored", f"{direct.cad.score} by {direct.cad.name}") in history


def test_a_suggestion_is_not_a_finding_and_a_corrected_outline_is_measured(clinic, nodule, phantom):
    image = clinic.add_image(nodule, phantom).id
    clinic.change(image, "mm_per_px", "0,1")
    assert {each.input for each in entry(clinic, nodule).scored.cad.suggestions} >= {"composition", "size_mm"}
    assert (entry(clinic, nodule).findings, entry(clinic, nodule).assessed.size_mm) == ({}, None)
    clinic.change(image, "outline", "280,150 360,150 360,310 280,310")
    clinic.change(image, "transverse", "yes")
    measured = entry(clinic, image).shown.result.measurements
    assert (measured.width, measured.height) == pytest.approx((8, 16), abs=0.3)
    assert "taller-than-wide" in [each.value for each in entry(clinic, nodule).scored.cad.suggestions]


@pytest.mark.parametrize(
    ("name", "text", "word", "after"),
    [
        ("composition", "solid", "mixed", "mixed"),
        ("composition", "solid", "solid", ""),
        ("foci", "punctate", "peripheral", "peripheral+punctate"),
        ("foci", "peripheral+punctate", "none", "none"),
        ("foci", "none", "punctate", "punctate"),
        ("margin", "smooth", "irregular", "irregular"),
        ("margin", "irregular", "extrathyroidal extension", "extrathyroidal extension+irregular"),
    ],
)
def test_a_click_on_a_word(name, text, word, after):
    assert toggled(name, text, word) == after


def test_a_later_visit_sees_growth_the_earlier_level_and_cytology(clinic, nodule):
    visit = entry(clinic, nodule).parent
    clinic.change(visit, "date", str(datetime.date.today() - datetime.timedelta(days=400)))
    clinic.change(visit, "context.radiation_history", "yes")
    describe(clinic, nodule, **EXAMPLE_FINDINGS | {"foci": "none"}, dimensions_mm="10x8x8")
    later = clinic.add_visit(clinic.store.case(nodule).id)
    describe(clinic, later.id, **EXAMPLE_FINDINGS, dimensions_mm="12x10x8")
    clinic.change(nodule, "bethesda", "I")
    result = entry(clinic, later.id).assessed
    assert (later.side, result.growth.has_grown) == ("left", True)
    assert result.inputs.items() >= {"previous_acr": "TR4", "earlier_cytology": "I", "radiation_history": "yes"}.items()
    describe(clinic, later.id, dimensions_mm="12")
    assert "Growth needs three diameters" in report(clinic, later.id).text


def test_acr_biopsies_two_nodules_at_most_and_a_child_gets_no_advice(clinic, nodule):
    nodules = [nodule, *(clinic.add_nodule(entry(clinic, nodule).parent).id for _ in range(2))]
    for id, size in zip(nodules, (12, 20, 16), strict=True):
        describe(clinic, id, **EXAMPLE_FINDINGS, dimensions_mm=size)
    assert [entry(clinic, id).assessed.acr_patient_action for id in nodules] == ["follow-up", "fna", "fna"]
    with pytest.raises(InputError, match="has a nodule 2 already"):
        clinic.change(nodule, "number", "2")
    clinic.change(clinic.store.case(nodule).id, "birth_date", f"{datetime.date.today().year - 12}-01-01")
    assert {(entry(clinic, id).assessed.card, entry(clinic, id).assessed.acr_patient_action) for id in nodules} == {
        (None, "undetermined")
    }


def test_a_stored_result_keeps_its_card_until_it_is_assessed_again(clinic, nodule, phantom):
    describe(clinic, nodule, **EXAMPLE_FINDINGS)
    clinic.change(Settings().id, "card", "duke-descriptors")
    clinic.change(nodule, "level", "upper")
    assert entry(clinic, nodule).assessed.card.name == "duke-descriptors-age"
    clinic.assess_again(nodule)
    assert entry(clinic, nodule).assessed.card.name == "duke-descriptors"
    clinic.change(Settings().id, "card", "duke-cad")
    clinic.add_image(nodule, phantom)
    assert (entry(clinic, nodule).assessed.card, "No risk is given" in report(clinic, nodule).text) == (None, True)


def test_bad_input_is_named_and_changes_nothing(clinic, nodule, tmp_path):
    describe(clinic, nodule, composition="solid")
    patient, before = clinic.store.case(nodule).id, clinic.store.case(nodule).entries
    (tmp_path / "scan.png").write_bytes(b"not a picture")
    for attempt, cause in [
        (lambda: describe(clinic, nodule, echogenicity="anechoic"), "only for cysts"),
        (lambda: describe(clinic, nodule, dimensions_mm="900"), "outside the allowed range"),
        (lambda: clinic.change(patient, "birth_date", "2150-01-01"), "after the visit"),
        (lambda: clinic.change(patient, "birth_date", "03/04/1970"), "Birth date"),
        (lambda: clinic.change(patient, "name", " "), "cannot be blank"),
        (lambda: clinic.change(nodule, "assessed", ""), "not something that can be changed"),
        (lambda: clinic.change(Settings().id, "smear_model", str(tmp_path)), "no model bundle"),
        (lambda: clinic.change(Settings().id, "camera", "rtsp://camera.invalid"), "Camera"),
        (lambda: clinic.add_image(nodule, tmp_path / "scan.png"), "^scan.png: cannot be read"),
        (lambda: clinic.add_patient("Another", record_id=" mrn-4471"), "Another case has this patient ID"),
    ]:
        with pytest.raises(InputError, match=cause):
            attempt()
    assert (clinic.store.case(nodule).entries, clinic.store.settings(), len(clinic.store.search())) == (
        before,
        Settings(),
        1,
    )
    assert not [each for each in clinic.store.files.rglob("*") if each.is_file()]


def test_two_tabs_do_not_overwrite_each_other(clinic, nodule):
    clinic.change(nodule, "findings.shape", "round", was="")
    clinic.change(nodule, "findings.margin", "smooth", was="")
    with pytest.raises(Conflict):
        clinic.change(nodule, "findings.shape", "taller-than-wide", was="")
    assert entry(clinic, nodule).findings == {"shape": "round", "margin": "smooth"}


def test_a_kill_in_mid_write_loses_nothing_that_was_confirmed(clinic, nodule):
    code = f"""
import itertools, thyroscope
clinic = thyroscope.Clinic({str(clinic.store.folder)!r})
for number in itertools.count():
    clinic.change({nodule!r}, "findings.dimensions_mm", str(1 + number / 100))
    print(number, flush=True)"""
    for wait_s in (0.013, 0.05, 0.087):
        with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as process:
            first = process.stdout.readline()
            time.sleep(wait_s)
            process.kill()
            confirmed = int((first + process.stdout.read()).split()[-1])
        stored = entry(Clinic(clinic.store.folder), nodule)
        assert round(100 * (stored.assessed.size_mm - 1)) in {confirmed, confirmed + 1}
        assert stored.findings["dimensions_mm"] in [
            each.now for each in clinic.store.history(clinic.store.case(nodule).id)[:3]
        ]


def test_search_folds_case_and_takes_wildcards_as_text(clinic, nodule):
    clinic.add_patient("Пример 100% O'Test")
    found = {
        text: [each.name for each in clinic.store.search(text)]
        for text in ("ZOË 4471", "пример", "%", "_", "o'", "1970-03")
    }
    assert [len(each) for each in found.values()] == [1, 1, 1, 0, 1, 1]


def test_the_folder_is_private_and_another_schema_is_refused(clinic, tmp_path):
    assert stat.S_IMODE(clinic.store.folder.stat().st_mode) == 0o700
    with pytest.raises(InputError, match="holds other things"):
        Clinic(tmp_path)
    with sqlite3.connect(clinic.store.folder / "cases.sqlite") as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="Upgrade thyroscope"):
        Clinic(clinic.store.folder)


def test_slides_add_up_and_a_rescan_replaces(clinic, nodule, poor_slide, rich_slide):
    first = clinic.add_slide(nodule).id
    review = drop(clinic, first, poor_slide)
    assert (verdict(clinic, nodule).verdict, verdict(clinic, nodule).next_step) == (
        "inadequate",
        "Too few cells. Pass again.",
    )
    clinic.change(first, f"marks.{review.gallery[0].key}", "confirmed")
    second = clinic.add_slide(nodule)
    assert (second.slide_id, verdict(clinic, nodule).verdict) == ("L1-2", "review")
    counts = [len(each.standing_scores) for each in (review, drop(clinic, second.id, rich_slide))]
    assert (verdict(clinic, nodule).verdict, verdict(clinic, nodule).count) == ("adequate", sum(counts))
    again = drop(clinic, first, poor_slide)
    assert (verdict(clinic, nodule).count, verdict(clinic, nodule).confirmed) == (sum(counts), 0)
    assert [each.name for each in clinic.store.case(first).folder(entry(clinic, first)).iterdir()] == [again.take]
    with pytest.raises(InputError, match="scanned again"):
        clinic.change(first, f"marks.{review.gallery[0].key}", "confirmed")


@pytest.mark.parametrize(
    ("field", "text", "words"),
    [
        ("appearance", "cyst fluid", "cyst fluid"),
        ("appearance", "abundant colloid", "colloid"),
        ("pass_number", "4", "the limit is 4"),
    ],
)
def test_what_ends_the_advice_to_pass_again(clinic, nodule, poor_slide, field, text, words):
    drop(clinic, slide := clinic.add_slide(nodule).id, poor_slide)
    clinic.change(slide, field, text)
    result = verdict(clinic, nodule)
    assert (result.verdict, words in result.next_step, "ass again" in result.next_step) == ("inadequate", True, False)


def test_on_real_pictures_only_an_operator_gives_a_verdict(clinic, nodule, rich_slide, tmp_path):
    simulate_smear(tmp_path / "simulated", clusters=12, fields=2, seed=5)
    drop(clinic, clinic.add_slide(nodule).id, tmp_path / "simulated")
    review = drop(clinic, slide := clinic.add_slide(nodule).id, unmarked(rich_slide, tmp_path / "real"))
    assert (verdict(clinic, nodule).verdict, list(verdict(clinic, nodule).reviews)) == ("review", [slide])
    for find in review.gallery[:5]:
        clinic.change(slide, f"marks.{find.key}", "confirmed")
    clinic.change(slide, f"marks.{review.key(find.field, tuple(each + 9 for each in find.box))}", "confirmed")
    assert (verdict(clinic, nodule).verdict, verdict(clinic, nodule).confirmed) == ("review", 5)
    clinic.change(slide, f"marks.{review.take}", "rejected")
    assert verdict(clinic, nodule).headline == "inadequate, operator-confirmed by first"
    Clinic(clinic.store, operator="second").change(slide, f"marks.{review.gallery[5].key}", "confirmed")
    assert verdict(clinic, nodule).headline == "adequate, operator-confirmed by first, second"


@pytest.mark.parametrize("is_photographed_again", [False, True])
def test_one_slide_entered_twice_does_not_add_up(clinic, nodule, tmp_path, is_photographed_again):
    simulate_smear(again := tmp_path / "first", clusters=5, fields=2, seed=4)
    count = len(drop(clinic, clinic.add_slide(nodule).id, again).standing_scores)
    if is_photographed_again:
        for path in (tmp_path / "first").glob("images/*"):
            moved = Picture.fromarray(np.roll(Picture.open(path), (40, 90), (0, 1))[::-1, ::-1])
            (again := tmp_path / "again").joinpath("images").mkdir(parents=True, exist_ok=True)
            moved.save(again / "images" / path.name, quality=90, comment=Picture.open(path).info["comment"])
    drop(clinic, second := clinic.add_slide(nodule).id, again)
    result = verdict(clinic, nodule)
    assert (list(result.reviews), abs(result.count - count) <= 1, result.verdict != "adequate") == (
        [second],
        True,
        True,
    )
    assert "Slide L1-1 is left out: a later scan shows the same clusters." in result.reasons


def test_a_cluster_in_two_declined_pictures_is_offered_once(clinic, nodule, rich_slide, tmp_path, monkeypatch):
    detector = detector_of(Settings())
    detector.manifest = detector.manifest.model_copy(update={"novelty_limit": 1e-6})
    monkeypatch.setattr("thyroscope.visits.takes.detector_of", lambda _: detector)
    (tmp_path / "images").mkdir()
    for name in ("one.jpg", "copy.jpg"):
        shutil.copyfile(rich_slide / "images" / "field-0001.jpg", tmp_path / "images" / name)
    review = drop(clinic, clinic.add_slide(nodule).id, tmp_path)
    strong = [each.box for each in review.gallery if each.score >= detector.manifest.score_threshold]
    assert (review.screening.count, len(strong)) == (0, len(set(strong)))
    assert len(review.screening.repeats) == len(strong) > 0


def test_rejected_clusters_do_not_count(clinic, nodule, rich_slide):
    review = drop(clinic, slide := clinic.add_slide(nodule).id, rich_slide)
    for find in review.gallery[4:]:
        clinic.change(slide, f"marks.{find.key}", "rejected")
    screen_take(clinic, slide)
    assert (verdict(clinic, nodule).count, verdict(clinic, nodule).verdict != "adequate") == (4, True)


def test_only_fully_reviewed_fields_are_exported_and_without_the_patient(clinic, nodule, rich_slide, tmp_path):
    slide = clinic.add_slide(nodule).id
    clinic.change(slide, "microns_per_pixel", "0.35")
    review = drop(clinic, slide, unmarked(rich_slide, tmp_path / "real"))
    field = review.gallery[0].field
    with pytest.raises(InputError, match="each cluster in this field first"):
        clinic.change(slide, f"marks.{review.key(field)}", "confirmed")
    rejected, *confirmed = review.undecided(field)
    for key in [*(each.key for each in confirmed), review.key(field, (1, 1, 30, 30))]:
        clinic.change(slide, f"marks.{key}", "confirmed")
    clinic.change(slide, f"marks.{rejected.key}", "rejected")
    clinic.change(slide, f"marks.{review.key(field)}", "confirmed")
    assert not export_fields(clinic.store).sets
    clinic.change(slide, "shows_no_writing", "yes")
    export_fields(clinic.store).write(tmp_path / "export")
    (read,) = LabelledFolder(tmp_path / "export" / "unknown-preparation-0.35-microns").read_all(1)
    assert sorted(map(tuple, read.boxes.tolist())) == sorted([(1, 1, 30, 30), *(each.box for each in confirmed)])
    assert not any(
        b"Testpatient" in each.read_bytes() + bytes(each.relative_to(tmp_path))
        for each in tmp_path.glob("export/**/*.[jc]*")
    )
    clinic.change(slide, f"marks.{rejected.key}", "")
    assert export_fields(clinic.store).left_out == {"not fully reviewed": 6}


@pytest.mark.parametrize(
    ("results", "labels"),
    [
        ([("II", "")], [0, 0]),
        ([("V", "")], [1, 1]),
        ([("I", "")], [None, None]),
        ([("III", "")], [None, None]),
        ([("IV", "")], [None, None]),
        ([("III", ""), ("II", "")], [0, 0]),
        ([("II", ""), ("IV", "")], [None, None]),
        ([("II", ""), ("", "malignant")], [1, 1]),
        ([("V", "NIFTP")], [None, 0]),
    ],
)
def test_a_nodules_label(clinic, nodule, results, labels):
    describe(clinic, nodule, composition="solid")
    for index, (bethesda, pathology) in enumerate(results):
        id = clinic.add_visit(clinic.store.case(nodule).id).id if index else nodule
        clinic.change(id, "bethesda", bethesda)
        clinic.change(id, "pathology", pathology)
    exports = [export_cohort(clinic.store, niftp=each) for each in (Niftp.UNLABELLED, Niftp.BENIGN)]
    assert [[row[-1] for row in each.rows] for each in exports] == [[each] for each in labels]
    assert exports[0].unverified == (labels[0] is None)


def test_the_exported_table_fits_a_card_and_names_nobody(clinic, tmp_path):
    table = simulate_cohort(400)
    rows = [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
    chosen = [row for outcome in (0, 1) for row in [each for each in rows if int(each["malignant"]) == outcome][:14]]
    for index, row in enumerate(chosen):
        made = clinic.add_patient(NAME, record_id=f"MRN-{index}", birth_date=f"{1925 + 2 * index % 23}-05-06")
        with clinic.editing(made.id) as case:
            findings = {name: row[name] for name in DESCRIPTORS}
            case.put(case.get(Nodule, made.id), findings=findings)
        clinic.change(made.id, "bethesda", "III" if index % 14 == 0 else ["II", "VI"][int(row["malignant"])])
    export_cohort(clinic.store).write(tmp_path / "cohort.csv")
    text = (tmp_path / "cohort.csv").read_text()
    assert not any(each in text for each in ("Testpatient", "MRN", "-05-06", ",101,"))
    assert sum(each.benign + each.malignant for each in fit_card(tmp_path / "cohort.csv").card.totals.values()) == 26


def test_back_up_delete_and_restore(clinic, nodule, phantom, poor_slide, tmp_path):
    clinic.add_image(nodule, phantom)
    drop(clinic, clinic.add_slide(nodule).id, poor_slide)
    case, other = clinic.store.case(nodule), clinic.add_patient("Another")
    files, history = {each: each.read_bytes() for each in case.folder().rglob("*.*")}, clinic.store.history(case.id)
    back_up(clinic.store, tmp_path / "backup.zip")
    clinic.delete(case.id)
    assert not any(
        b"Testpatient" in each.read_bytes() or b"4471" in each.read_bytes()
        for each in clinic.store.folder.rglob("*.*")
        if each.is_file()
    )
    assert (not case.folder().exists(), entry(clinic, other.id).number) == (True, 1)
    result = restore(clinic.store, tmp_path / "backup.zip", "second")
    assert (result.patients, "here already" in result.errors[0]) == ([case.id], True)
    assert (clinic.store.case(nodule).entries, clinic.store.history(case.id)[1:]) == (case.entries, history)
    assert files == {each: each.read_bytes() for each in case.folder().rglob("*.*")}


def test_a_damaged_backup_restores_nothing(run, clinic, nodule, tmp_path):
    assert run("cases", "backup", "--data", clinic.store.folder, "--out", tmp_path / "backup.zip").code == 0
    with zipfile.ZipFile(tmp_path / "backup.zip") as whole, zipfile.ZipFile(tmp_path / "edited.zip", "w") as edited:
        stored = json.loads(whole.read(name := whole.namelist()[0]))
        stored["entries"][2]["parent"] = "f" * 16
        edited.writestr(name, json.dumps(stored))
        edited.writestr(f"{name[:16]}/../../outside.txt", "")
    (tmp_path / "cut.zip").write_bytes((tmp_path / "backup.zip").read_bytes()[:-40])
    results = [
        run("cases", "restore", tmp_path / each, "--data", tmp_path / "new") for each in ("edited.zip", "cut.zip")
    ]
    assert [each.code for each in results] == [1, 2]
    assert (Clinic(tmp_path / "new").store.search(), list(tmp_path.rglob("outside.txt"))) == ([], [])


@pytest.mark.parametrize("name", ["Δοκιμή Пример <b>**Test**</b>", "测试 テスト 시험"])
def test_the_pdf_is_one_page_with_the_name_as_typed(clinic, nodule, phantom, poor_slide, name):
    try:
        fonts.further_fonts(name)
    except InputError:
        pytest.skip("no font here has these letters")
    clinic.change(clinic.store.case(nodule).id, "name", name)
    for id in [nodule, *(clinic.add_nodule(entry(clinic, nodule).parent).id for _ in range(3))]:
        clinic.add_image(id, phantom)
        describe(clinic, id, **EXAMPLE_FINDINGS, dimensions_mm=14)
    drop(clinic, clinic.add_slide(nodule).id, poor_slide)
    (page,) = pypdf.PdfReader(io.BytesIO(report_pdf(report(clinic, nodule)))).pages
    text = "".join(page.extract_text().split())
    assert all(each in text for each in ("".join(name.split()), "Nodule4", "TR5", "inadequate(simulatedslide)"))
    assert len(page.images) >= 3


def test_a_name_that_no_font_can_print_is_refused(monkeypatch):
    monkeypatch.setattr(fonts.font_manager, "findSystemFonts", list)
    with pytest.raises(InputError, match="No font on this computer has '测'"):
        fonts.further_fonts("测")
