import base64
import errno
import io
import json
import logging
import socket
import threading
from contextlib import contextmanager, suppress

import highdicom as hd
import pydicom
import pypdf
import pytest
from browser import CHROMIUM, go, laptop, settled, workstation
from fhir.resources.R4B.bundle import Bundle
from hospital import TOOLS, free_port, orthanc, running, tool, ultrasound
from playwright.sync_api import expect

from thyroscope import Clinic, InputError, simulate_smear
from thyroscope.exchange import storing
from thyroscope.exchange.dicom_report import dicom_report
from thyroscope.exchange.fhir import fhir_bundle
from thyroscope.exchange.outbox import retry, send_report
from thyroscope.exchange.pacs import Pacs, PacsError
from thyroscope.exchange.receiver import Receiver
from thyroscope.exchange.storing import Storer
from thyroscope.ultrasound.phantom import EXAMPLE_FINDINGS
from thyroscope.visits.backup import back_up, restore
from thyroscope.visits.filing import file_image, keep_apart, merge
from thyroscope.visits.identity import differences
from thyroscope.visits.imaging import original
from thyroscope.visits.records import Identity, Image, Nodule, Patient, Settings, new_id
from thyroscope.visits.report import report_of
from thyroscope.visits.takes import add_picture, screen_take

needs_peers = pytest.mark.skipif(not all(TOOLS.values()), reason="Orthanc, dcmtk or dicom3tools is not installed")
STUDY = "1.2.826.0.1.3680043.8.498.1"
JAPANESE = {"name": "Shiken^Yourei=試験^用例", "charset": ["", "ISO 2022 IR 87"]}
RUSSIAN = {"name": "Тест^Пример", "charset": "ISO_IR 144"}


@pytest.fixture
def clinic(tmp_path):
    return Clinic(tmp_path / "data", operator="first")


@pytest.fixture
def receiver(clinic):
    configure(clinic, own_port=free_port(), callers="SCANNER@127.0.0.1, ELSEWHERE@127.0.0.9")
    (listening := Receiver(clinic.store)).follow_settings()
    yield listening
    listening.close()


def configure(clinic, **values):
    for name, value in values.items():
        clinic.change(Settings().id, name, str(value))


def store(port, *paths, caller="SCANNER", called="THYROSCOPE", options=()):
    return tool("storescu", "-aet", caller, "-aec", called, *options, "127.0.0.1", port, *paths).returncode


def images(clinic):
    return [each for patient in clinic.store.search() for each in clinic.store.case(patient.id).all(Image)]


def assessed(clinic, path):
    """The visit's report, with this image's nodule described."""
    case = clinic.store.case(file_image(clinic, path))
    (nodule,), (image,) = case.all(Nodule), case.all(Image)
    clinic.give_image(image.id, nodule.id)
    clinic.change(nodule.id, "side", "left")
    for name, text in (EXAMPLE_FINDINGS | {"dimensions_mm": "14x11x10", "foci": "punctate+peripheral"}).items():
        clinic.change(nodule.id, f"findings.{name}", text)
    return current_report(clinic, case.id)


def current_report(clinic, id):
    case = clinic.store.case(id)
    return report_of(case, case.visits[0], clinic.store.settings())


@contextmanager
def dropping(port, *, after_bytes):
    """Yields a port that leads to `port`, and cuts each connection once either side has sent this much."""

    def carry(source, sink):
        left = after_bytes
        with suppress(OSError):
            while (data := source.recv(4096)) and (left := left - len(data)) > 0:
                sink.sendall(data)
        for each in (source, sink):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def serve():
        with suppress(OSError):
            while True:
                ends = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=carry, args=pair, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield listener.getsockname()[1]


@pytest.mark.parametrize(
    ("typed", "names", "agrees"),
    [
        ("Zoë O'Test-Case", ["OTEST CASE ZOE"], True),
        ("Test, Patient", ["TEST PATIENT"], True),
        ("試験用例", ["Shiken Yourei", "試験 用例"], True),
        ("Patient Test", ["TEST PATIENTS"], False),
        ("Patient Test", ["TEST"], False),
        ("かき", ["がき"], False),
    ],
)
def test_whether_two_names_agree(typed, names, agrees):
    assert (not differences(Patient(name=typed), Identity(record_id="", names=names, birth_date=None))) == agrees


def test_an_image_joins_its_patients_visit_with_a_score_but_no_nodule(clinic, tmp_path):
    nodule = clinic.add_patient("Patient Test", record_id="mrn-1")
    clinic.change(nodule.parent, "date", "2025-06-07")
    case = clinic.store.case(file_image(clinic, ultrasound(tmp_path / "a.dcm", study=STUDY)))
    (image,) = case.images(case.visits[0])
    assert (len(clinic.store.search()), len(case.visits), case.get(Nodule, nodule.id).scored) == (1, 1, None)
    assert (image.shown.result.measurements.unit, bool(image.shown.outlines)) == ("mm", True)
    clinic.give_image(image.id, nodule.id)
    assert clinic.store.case(case.id).get(Nodule, nodule.id).scored.cad.score == image.shown.result.score
    file_image(clinic, ultrasound(tmp_path / "b.dcm", study=f"{STUDY}2", StudyDate="20240101"))
    case = clinic.store.case(case.id)
    assert [str(case.visit_of(each).date) for each in case.course(1)] == ["2024-01-01", "2025-06-07"]
    assert str(case.patient.birth_date) == "1970-03-04"
    with pytest.raises(InputError, match="within its visit"):
        clinic.give_image(image.id, case.visits[0].id)


@pytest.mark.parametrize("other", [{"name": "Other^Person"}, {"PatientBirthDate": "19800101"}])
@pytest.mark.parametrize("is_same", [False, True])
def test_a_known_id_with_other_details_waits_for_an_operator(clinic, tmp_path, other, is_same):
    def receive(study):
        return file_image(clinic, ultrasound(tmp_path / "a.dcm", study=study, **other))

    known = clinic.store.case(clinic.add_patient("Patient Test", record_id="MRN-1", birth_date="1970-03-04").id)
    held = receive(STUDY)
    assert (receive(STUDY), clinic.store.waiting(), clinic.store.case(known.id).entries) == (
        held,
        [held],
        known.entries,
    )
    with pytest.raises(InputError, match="same patient"):
        dicom_report(current_report(clinic, held))
    merge(clinic, held) if is_same else keep_apart(clinic, held)
    case = clinic.store.case(receive(f"{STUDY}2"))
    assert (case.id, clinic.store.waiting(), len(clinic.store.search())) == (
        known.id if is_same else held,
        [],
        2 - is_same,
    )
    assert [original(case, each).exists() for each in case.all(Image)] == [True] * 3
    assert len({each.number for each in case.all(Nodule)}) == 1 + is_same


def test_patients_without_an_id_are_not_taken_for_one(clinic, tmp_path):
    cases = [
        file_image(clinic, ultrasound(tmp_path / "a.dcm", study=each, record_id="", name=""))
        for each in (f"{STUDY}2", STUDY, STUDY)
    ]
    assert cases[0] != cases[1] == cases[2]


def test_no_report_goes_into_another_patients_study(clinic, tmp_path):
    nodule = clinic.add_patient("Another Person", record_id="MRN-2")
    clinic.add_image(nodule.id, ultrasound(tmp_path / "a.dcm", study=STUDY))
    with pytest.raises(InputError, match="another ID and name"):
        dicom_report(current_report(clinic, nodule.id))


@needs_peers
def test_the_receiver_is_off_until_configured_and_takes_only_named_callers(clinic, tmp_path, receiver):
    port, path = clinic.store.settings().own_port, ultrasound(tmp_path / "a.dcm", study=STUDY)
    refused = [
        store(port, path, **each) for each in ({"caller": "OTHER"}, {"caller": "ELSEWHERE"}, {"called": "OTHER"})
    ]
    assert (all(refused), images(clinic), receiver.last_stranger) == (True, [], "ELSEWHERE@127.0.0.1")
    assert (store(port, path, path), store(port, path), len(images(clinic))) == (0, 0, 1)
    configure(clinic, own_port="")
    receiver.follow_settings()
    assert (store(port, path) != 0, Settings().own_port) == (True, None)


@needs_peers
def test_compressed_cines_and_names_in_other_scripts_arrive_and_are_not_logged(clinic, tmp_path, receiver, caplog):
    caplog.set_level(logging.DEBUG)
    for index, (program, making, sending, who) in enumerate(
        [("dcmcjpeg", "+eb", "-xy", JAPANESE), ("dcmcjpls", "+el", "-xt", RUSSIAN)]
    ):
        cine = ultrasound(tmp_path / "cine.dcm", study=f"{STUDY}{index}", record_id=f"MRN-{index}", frames=3, **who)
        assert tool(program, making, cine, tmp_path / "small.dcm").returncode == 0
        assert store(clinic.store.settings().own_port, tmp_path / "small.dcm", options=[sending]) == 0
    assert [each.name for each in clinic.store.search()] == ["Тест Пример", "試験 用例"]
    assert all(each.shown.result.measurements.longest == pytest.approx(15, abs=1) for each in images(clinic))
    assert not any(each in caplog.text for each in ("MRN", "Тест", "Shiken"))


@needs_peers
def test_an_image_that_is_not_stored_is_not_acknowledged(clinic, tmp_path, receiver, monkeypatch):
    port, path = clinic.store.settings().own_port, ultrasound(tmp_path / "a.dcm", study=STUDY)
    with dropping(port, after_bytes=100_000) as halfway:
        assert store(halfway, path) != 0
    assert store(port, ultrasound(tmp_path / "damaged.dcm", study=STUDY, Rows=2000)) != 0

    def fill_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(storing, "file_image", fill_disk)
        assert store(port, path) != 0
    assert (clinic.store.search(), list(clinic.store.folder.rglob("*.dcm"))) == ([], [])
    assert (store(port, path), len(images(clinic))) == (0, 1)


@needs_peers
@pytest.mark.parametrize("by_move", ["", "yes"])
def test_a_study_is_found_and_pulled_from_orthanc(clinic, tmp_path, receiver, by_move):
    configure(
        clinic, pacs_title="ORTHANC", pacs_host="127.0.0.1", pacs_port=(port := free_port()), pulls_by_move=by_move
    )
    pacs, still = Pacs(clinic.store.settings()), ultrasound(tmp_path / "a.dcm", study=STUDY, **RUSSIAN)
    tool("dcmcjpeg", "+eb", ultrasound(tmp_path / "b.dcm", study=STUDY, frames=3, **RUSSIAN), tmp_path / "cine.dcm")
    with pytest.raises(PacsError, match="does not answer"):
        pacs.echo()
    with orthanc(tmp_path / "orthanc", port=port, workstation_port=clinic.store.settings().own_port):
        assert store(port, still, tmp_path / "cine.dcm", called="ORTHANC", options=["-xy"]) == 0
        pacs.echo()
        (study,) = pacs.find(family_name=RUSSIAN["name"][:3])
        assert (study.uid, study.patient.names, pacs.find(record_id="MRN")) == (STUDY, ["Тест Пример"], [])
        with pytest.raises(InputError, match="without"):
            pacs.find(record_id="*")
        if not by_move:
            with dropping(port, after_bytes=100_000) as halfway, pytest.raises(PacsError, match="dropped"):
                Pacs(clinic.store.settings().model_copy(update={"pacs_port": halfway})).pull(
                    STUDY, Storer(clinic.store)
                )
        for _ in range(2):
            pacs.pull(STUDY, Storer(clinic.store))
    case = clinic.store.case(clinic.store.search()[0].id)
    syntaxes = {
        pydicom.dcmread(original(case, each)).file_meta.TransferSyntaxUID.is_compressed for each in images(clinic)
    }
    assert (len(images(clinic)), syntaxes) == (2, {False, True})


@needs_peers
@pytest.mark.parametrize("source", [JAPANESE, RUSSIAN | {"frames": 3}], ids=["still", "cine"])
def test_the_dicom_report_is_valid_and_in_the_source_study(clinic, tmp_path, source):
    report = assessed(clinic, ultrasound(tmp_path / "a.dcm", study=STUDY, **source))
    clinic.add_nodule(report.visit.id)
    for name, file in zip(("sr", "pdf"), dicom_report(current_report(clinic, report.case.id)), strict=True):
        file.save_as(tmp_path / name, enforce_file_format=True)
        read = pydicom.dcmread(tmp_path / name)
        assert (read.StudyInstanceUID, str(read.PatientName), read.AccessionNumber) == (STUDY, source["name"], "A1")
        checked = tool("dciodvfy", tmp_path / name)
        assert [line for line in checked.stderr.splitlines() if line.startswith("Error")] == []
    dump = tool("dsrdump", "+Pc", "+Pl", tmp_path / "sr")
    assert (dump.returncode, [line for line in dump.stderr.splitlines() if line.startswith(("E:", "F:"))]) == (0, [])
    assert all(
        each in dump.stdout
        for each in ("RID50503", "ACR TI-RADS TR5", "POLYLINE", "tn3k-cnn@", "Research output", "Card risk")
    )
    (outline,) = hd.sr.srread(tmp_path / "sr").content.get_planar_roi_measurement_groups()
    assert outline.roi.value[:-1].mean(axis=0) == pytest.approx([325, 235], abs=8)
    assert bool(outline.roi.ContentSequence[0].referenced_frame_numbers) == ("frames" in source)
    pdf = pydicom.dcmread(tmp_path / "pdf")
    assert (
        "TR5"
        in pypdf.PdfReader(io.BytesIO(pdf.EncapsulatedDocument[: pdf.EncapsulatedDocumentLength]))
        .pages[0]
        .extract_text()
    )


@needs_peers
def test_a_report_that_fails_is_kept_and_sent_again(clinic, tmp_path):
    visit = assessed(clinic, ultrasound(tmp_path / "a.dcm", study=STUDY)).visit.id
    configure(clinic, pacs_title="ARCHIVE", pacs_host="127.0.0.1", pacs_port=(port := free_port()))
    sending = send_report(clinic, visit)
    assert ("does not answer" in sending.failure, len(clinic.store.waiting())) == (True, 1)
    back_up(clinic.store, tmp_path / "backup.zip")
    assert restore(Clinic(tmp_path / "restored").store, tmp_path / "backup.zip", "first").errors == []
    (tmp_path / "archive").mkdir()
    with running("storescp", "-od", tmp_path / "archive", port, port=port):
        with dropping(port, after_bytes=40_000) as halfway:
            configure(clinic, pacs_port=halfway)
            assert "dropped" in retry(clinic, sending.id).failure
        configure(clinic, pacs_port=port)
        assert (retry(clinic, sending.id).failure, clinic.store.waiting()) == ("", [])
        (first,) = map(pydicom.dcmread, (tmp_path / "archive").glob("SR*"))
        assert send_report(clinic, visit).failure == ""
    (later,) = (
        each
        for each in map(pydicom.dcmread, (tmp_path / "archive").glob("SR*"))
        if "PredecessorDocumentsSequence" in each
    )
    assert first.SOPInstanceUID in str(later.PredecessorDocumentsSequence[0])


def test_the_fhir_bundle_is_valid_whole_and_marked_as_research(clinic, tmp_path):
    report = assessed(clinic, ultrasound(tmp_path / "a.dcm", study=STUDY, **RUSSIAN))
    slide, take = clinic.add_slide(report.nodules[0].nodule.id).id, new_id()
    simulate_smear(tmp_path / "slide", clusters=14, fields=2)
    for path in tmp_path.glob("slide/images/*"):
        add_picture(clinic, slide, take, path, name=path.name)
    screen_take(clinic, slide, take)
    clinic.add_nodule(report.visit.id)
    text = json.dumps(fhir_bundle(current_report(clinic, slide)))
    bundle = Bundle.model_validate_json(text)
    assert not any(
        each in text
        for each in ("null", '""', "[]", "{}")
        if each in text.replace(json.loads(text)["entry"][0]["resource"]["presentedForm"][0]["data"], "")
    )
    resources = {each["fullUrl"]: each["resource"] for each in json.loads(text)["entry"]}
    whole, scheme = bundle.entry[0].resource, bundle.entry[-1].resource
    findings = [resources[each["reference"]] for each in resources[whole.result[0].reference]["hasMember"]]
    values = [
        (each["code"]["text"], each.get("valueCodeableConcept", {}).get("text") or each["valueQuantity"]["value"])
        for each in findings
    ]
    assert {
        ("Long axis", 14),
        ("Foci", "punctate"),
        ("Foci", "peripheral"),
        ("TI-RADS assessment", "ACR TI-RADS TR5"),
        ("Simulated smear adequacy", "adequate"),
    } <= {*values}
    models = {
        resources[each["device"]["reference"]]["deviceName"][0]["name"].partition("@")[0]
        for each in findings
        if "device" in each
    }
    assert models == {"tn3k-cnn", "bridged-cnn-age", "simulated-starter"}
    assert {each["meta"]["tag"][0]["code"] for each in resources.values()} == {"research-output"}
    used = {coding["code"] for each in findings for coding in each["code"]["coding"] if coding["system"] == scheme.url}
    assert used <= {each.code for each in scheme.concept}
    assert base64.b64decode(resources[bundle.entry[0].fullUrl]["presentedForm"][0]["data"]).startswith(b"%PDF")


@needs_peers
@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_a_study_goes_from_orthanc_to_the_workstation_and_its_report_comes_back(tmp_path):
    port, own_port = free_port(), free_port()
    asking = "-aet", "SCANNER", "-aec", "ORTHANC", "-S", "-k", "0008,0052=STUDY", "-k", f"0020,000D={STUDY}"
    with (
        orthanc(tmp_path / "orthanc", port=port, workstation_port=own_port),
        laptop() as window,
        workstation(tmp_path / "data", tmp_path / "log") as address,
    ):
        assert store(port, ultrasound(tmp_path / "a.dcm", study=STUDY, **RUSSIAN), called="ORTHANC") == 0
        page = window.new_page()
        page.goto(f"{address}settings")
        for label, value in {
            "Its AE title": "ORTHANC",
            "Its host": "127.0.0.1",
            "Its port": port,
            "Port to listen on": own_port,
        }.items():
            page.get_by_label(label).fill(str(value))
            page.keyboard.press("Enter")
            settled(page)
        page.get_by_text("Test the connection").click()
        expect(page.locator("#message")).to_have_text("The PACS answers.")
        go(page, page.get_by_role("link", name="Cases"))
        assert tool("movescu", *asking, "-aem", "THYROSCOPE", "127.0.0.1", port).returncode == 0
        expect(page.locator(".cases")).to_contain_text("Тест Пример")

        go(page, page.get_by_role("link", name="PACS"))
        page.get_by_label("Patient ID").fill("MRN-1")
        page.get_by_role("button", name="Search").click()
        go(page, page.get_by_role("button", name="Pull"))
        go(page, page.get_by_role("link", name="Nodule 1"))
        page.get_by_role("button", name="CAD score").click()
        page.keyboard.type("64116")
        page.locator("#suggested-size").click()
        go(page, page.get_by_role("link", name="Report"))
        page.get_by_text("Send to the PACS").click()
        expect(page.locator("#message")).to_have_text("The PACS has stored the report.")
        (tmp_path / "back").mkdir()
        assert tool("getscu", *asking, "-od", tmp_path / "back", "127.0.0.1", port).returncode == 0
    files = {pydicom.dcmread(each).Modality: each for each in (tmp_path / "back").iterdir()}
    assert sorted(files) == ["DOC", "SR", "US"]
    assert all(each in tool("dsrdump", "+Pl", files["SR"]).stdout for each in ("Тест", "ACR TI-RADS TR5", "Long axis"))
    assert "MRN-1" not in (tmp_path / "log").read_text()
