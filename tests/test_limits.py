"""Input that is too large or damaged: a clear error, soon, and in little memory."""

import json
import random
import shutil
import struct
import sys
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np
import pydicom
import pytest
from PIL import Image
from processes import in_new_process
from scans import region, save_dicom

from thyroscope import Cad, Card, InputError, apply_card, assess, assess_table
from thyroscope.io.pictures import read_picture
from thyroscope.io.table_output import write_table
from thyroscope.models import SHIPPED
from thyroscope.ultrasound.frames import NotUltrasound, read_scans

HEADER = "composition,echogenicity,shape,margin,foci,size_mm"
ROW = "solid,hypoechoic,wider,smooth,none,14"
CAP = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))"""
SMALL = np.arange(64 * 64, dtype=np.uint8).reshape(64, 64)


def huge_png(path):
    Image.fromarray(SMALL).save(path)
    data = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", 60_000, 60_000) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])


def dicom_claiming(**values):
    def write(path):
        dataset = pydicom.dcmread(save_dicom(path, SMALL))
        dataset.update(values)
        dataset.save_as(path)

    return write


def sparse(megabytes):
    def write(path):
        with path.open("wb") as file:
            file.truncate(megabytes * 10**6)

    return write


def swelling_workbook(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("xl/sharedStrings.xml", "")
        archive.getinfo("xl/sharedStrings.xml").file_size = 2**31 - 2


def text(content):
    return lambda path: path.write_text(content())


TABLE, IMAGE = "assess --out out.csv --table", "assess"
TOO_LARGE = {
    "pixels.png": (huge_png, IMAGE, "120 megapixels"),
    "field.png": (huge_png, "smear screen", "120 megapixels"),
    "pixels.dcm": (dicom_claiming(Rows=60_000, Columns=60_000), IMAGE, "120 megapixels"),
    "frames.dcm": (dicom_claiming(NumberOfFrames=2**31 - 1), IMAGE, "100,000 frames"),
    "cine.dcm": (dicom_claiming(NumberOfFrames=99, Rows=9000, Columns=9000), IMAGE, "frames of 16 megapixels"),
    "panels.dcm": (
        dicom_claiming(SequenceOfUltrasoundRegions=[region(x, 0, x + 9, 60, 0.01) for x in range(50)]),
        IMAGE,
        "16 to a frame",
    ),
    "rows.csv": (text(lambda: f"{HEADER}\n" + f"{ROW}\n" * 1_100_000), TABLE, "1,000,000 rows"),
    "cells.csv": (text(lambda: HEADER + ",x" * 20_000 + f"\n{ROW}" * 10_000), TABLE, "30,000,000 cells"),
    "line.csv": (text(lambda: HEADER + "," * 50_000_000), TABLE, "1,000,000 characters"),
    "bytes.csv": (sparse(600), TABLE, "500 MB"),
    "unpacked.xlsx": (swelling_workbook, TABLE, "1,000 MB"),
    "card.json": (sparse(3000), "card show", "200 MB"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
@pytest.mark.parametrize("name", TOO_LARGE)
def test_past_a_limit_under_a_cap_on_memory_and_time(tmp_path, name):
    write, command, limit = TOO_LARGE[name]
    write(tmp_path / name)
    result = in_new_process(CAP, *command.split(), name, cwd=tmp_path)
    (tmp_path / name).unlink()
    assert (result.returncode, list(tmp_path.iterdir())) == (2, []), result.stderr
    assert name in result.stderr
    assert limit in result.stderr


def damaged(data, chance):
    """Cut short, or with a few bytes changed near the start, where the headers are."""
    if chance.random() < 0.2:
        return data[: chance.randrange(len(data))]
    changed = bytearray(data)
    for _ in range(chance.randrange(1, 4)):
        changed[chance.randrange(min(len(data), chance.choice([100, 700, len(data)])))] = chance.randrange(256)
    return changed


def table(path):
    write_table(path, HEADER.split(","), [ROW.split(",")] * 3)


READERS = {
    **dict.fromkeys(["a.png", "a.jpg", "a.tif", "a.bmp"], (Image.fromarray(SMALL).save, read_picture)),
    "a.dcm": (
        lambda path: save_dicom(path, SMALL, regions=[region(0, 0, 63, 63, 0.01)]),
        lambda path: [*read_scans(path)],
    ),
    **dict.fromkeys(["a.csv", "a.xlsx"], (table, assess_table)),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", READERS)
def test_a_damaged_file_is_read_or_refused_by_name(tmp_path, name):
    (write, read), chance, refusals = READERS[name], random.Random(0), []
    write(path := tmp_path / name)
    sound = path.read_bytes()
    for _ in range(200):
        path.write_bytes(damaged(sound, chance))
        try:
            with suppress(NotUltrasound):
                read(path)
        except InputError as error:
            refusals.append(str(error))
    assert refusals
    assert all(name in each for each in refusals)


def with_one_value_changed(document, chance):
    changed = holder = json.loads(json.dumps(document))
    while True:
        key = chance.choice([*holder] if isinstance(holder, dict) else range(len(holder)))
        if not (isinstance(holder[key], dict | list) and holder[key]) or chance.random() < 0.2:
            holder[key] = chance.choice([None, "", "x", -1, 0, 10**12, 1e300, [], {}, [0], True])
            return json.dumps(changed)
        holder = holder[key]


def test_an_edited_card_works_or_is_refused(tmp_path):
    sound, chance, refused = json.loads((SHIPPED / "cards/duke-cad-age.json").read_text()), random.Random(0), 0
    (tmp_path / "t.csv").write_text(f"{HEADER},age,cad_score\n{ROW},50,0.5\n")
    for _ in range(600):
        (path := tmp_path / "card.json").write_text(with_one_value_changed(sound, chance))
        refused += 1
        with suppress(InputError):
            assert 0 <= assess(card=Card.read(path), composition="solid", age=50).card.risk_low <= 1
            apply_card(tmp_path / "t.csv", path)
            refused -= 1
    assert 300 < refused < 600


def test_an_edited_bundle_works_or_is_refused(phantom, tmp_path):
    manifest = Path(shutil.copytree(SHIPPED / "tn3k-cnn", tmp_path / "model"), "manifest.json")
    sound, chance, refused = json.loads(manifest.read_text()), random.Random(0), 0
    for _ in range(80):
        manifest.write_text(with_one_value_changed(sound, chance))
        refused += 1
        with suppress(InputError):
            assert 0 <= (Cad(manifest.parent).score([phantom]).score or 0) <= 1
            refused -= 1
    assert 40 < refused < 80


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_a_table_that_fails_half_way_leaves_the_earlier_one(tmp_path, name):
    def rows():
        yield from [["new"]] * 5000
        raise OSError("No space left on device")

    (path := tmp_path / name).write_text("earlier")
    with pytest.raises(OSError, match="No space"):
        write_table(path, ["a"], rows())
    assert (path.read_text(), list(tmp_path.iterdir())) == ("earlier", [path])
