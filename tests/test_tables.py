import io

import openpyxl
import pytest

from thyroscope import InputError
from thyroscope.io import table_files
from thyroscope.io.values import Quantity, parse_yes_no

CLEAN = """\
nodule_id,composition,echogenicity,shape,margin,echogenic_foci,size_mm,age
007,solid,very hypoechoic,taller-than-wide,irregular,punctate+macrocalcification,9.5,40
008,mixed,isoechoic,wider-than-tall,smooth,none,25.5,61
"""
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
HEADER, BODY = CLEAN.split("\n", 1)
CELLS = [line.split(",") for line in CLEAN.splitlines()]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def saved(book):
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


@pytest.fixture
def assess_file(run, read_csv, tmp_path):
    def assess_file(content, *options, name="in.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        (out := tmp_path / "out.csv").unlink(missing_ok=True)
        result = run("assess", "--table", tmp_path / name, "--out", out, *options)
        result.rows = read_csv(out) if out.exists() else None
        return result

    return assess_file


def answers(result):
    assert result.code == 0, result.err
    return [
        (next(iter(row.values())).strip(), row["acr_points"], row["acr_action"], row["card_risk"])
        for row in result.rows
    ]


SAME = {
    "semicolons and decimal commas": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Excel's Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "title with the other separator": "Nodules, by size, 2026\n\n" + SEMICOLONS,
    "separator line": "sep=;\n" + SEMICOLONS,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,,,\n  \n"),
    "capitals": CLEAN.upper(),
    "spaces": CLEAN.replace(",", " ,  ").replace("-", " ").replace("+", " + "),
    "no-break spaces": CLEAN.replace(" ", "\N{NO-BREAK SPACE}"),
    "headings in words": "Id,Composition,Echogenicity,Shape,Margins,Echogenic foci,Size (mm),Age (years)\n" + BODY,
    "header repeated": CLEAN + HEADER,
    "synonyms": CLEAN.replace("punctate", "Microcalcifications").replace("none", "None"),
    "units": CLEAN.replace("9.5", "9.5 mm").replace("25.5", "2.55 cm"),
    "quoted decimal comma": CLEAN.replace("9.5", '"9,5"'),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_a_table_as_people_save_it_gives_the_clean_result(assess_file, content):
    clean = answers(assess_file(CLEAN))
    assert [row[:3] for row in clean] == [("007", "14", "follow-up"), ("008", "2", "none")]
    assert answers(assess_file(content)) == clean


def test_a_workbook_with_notes_a_title_and_padded_numbers(assess_file):
    rows = [CELLS[0], *([int(row[0]), *row[1:6], float(row[6]), int(row[7])] for row in CELLS[1:])]
    book = workbook(notes=[["Read me"]], data=[["Clinic list"], [], *rows])
    for cell in book["data"]["A"]:
        cell.number_format = "000"
    assert answers(assess_file(saved(book), name="in.XLSX")) == answers(assess_file(CLEAN))


def test_two_sheets_with_tables_need_a_choice(assess_file):
    content = saved(workbook(march=CELLS, april=CELLS[:2]))
    assert "march, april" in assess_file(content, name="in.xlsx").err
    assert len(assess_file(content, "--sheet", "april", name="in.xlsx").rows) == 1


REFUSED = {
    "the file is empty": "",
    "no rows": HEADER,
    "No header row": BODY,
    "no column for shape": CLEAN.replace("shape", "form"),
    "misspelling of 'echogenicity'": CLEAN.replace("echogenicity", "echogenecity"),
    "misspelling of 'suspicious_nodes'": CLEAN.replace("nodule_id", "suspicous nodes"),
    "both give size_mm": CLEAN.replace("nodule_id", "Size"),
    "line 3 is not UTF-8": CLEAN.replace("008", "Müller").encode("cp1252"),
    "line 2 opens a quote": CLEAN.replace("007", '"007'),
}


@pytest.mark.parametrize(("cause", "content"), REFUSED.items(), ids=REFUSED)
def test_an_unusable_table_names_its_cause(assess_file, cause, content):
    result = assess_file(content)
    assert (result.code, result.rows) == (2, None)
    assert cause in result.err
    assert "in.csv" in result.err


def test_a_truncated_workbook_is_refused(assess_file):
    result = assess_file(saved(workbook(data=CELLS))[:900], name="in.xlsx")
    assert result.code == 2
    assert "truncated" in result.err


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("solid", "soild", "composition: 'soild'"),
        ("solid", "solid?", "composition: 'solid?'"),
        ("9.5", "9,5", "more cells than the header"),
        ("9.5", "-3", "size_mm: '-3' is outside"),
        ("9.5", "inf", "size_mm: 'inf' is not a number"),
        ("9.5", "#DIV/0!", "is not a number"),
        ("punctate+", "none+", "contradicts"),
    ],
)
def test_a_bad_row_is_listed_and_the_rest_go_on(assess_file, old, new, cause):
    result = assess_file(CLEAN.replace(old, new))
    bad, good = result.rows
    assert result.code == 1
    assert bad["error"].startswith("row 2: ")
    assert cause in bad["error"]
    assert (bad["nodule_id"], bad["acr_action"], bad["card_risk"]) == ("007", "", "")
    assert (good["error"], good["acr_category"]) == ("", "TR2")


def test_a_footnote_is_not_taken_for_a_nodule(assess_file):
    assert "footnote" in assess_file(CLEAN + "\n* measured twice").rows[-1]["error"]


def test_the_haibrid_papers_own_headings_and_words(assess_file):
    columns = {
        "Orientation (Shape)": "Vertical (Taller-than-wide)",
        "Margin": "Circumscribed",
        "Composition": "Predominantly solid",
        "Macro-calcification": "Present",
        "Echogenicity": "Marked hypoechoic",
        "Echogenic foci": "No punctate echogenic foci",
        "Homogeneity of echo intensity": "Inhomogeneous",
        "Vasculature localization": "Mainly perinodular",
        "Vascular morphology": "Not twisted",
        "Halo thickness": "Thin",
        "Posterior echo features": "Enhanced",
        "Size": "12",
    }
    result = assess_file(f"{','.join(columns)}\n{','.join(columns.values())}", "--json")
    assert (result.rows[0]["acr_points"], result.json["unread_columns"]) == ("8", [])


def test_minus_one_is_not_yes():
    with pytest.raises(InputError, match="'-1'"):
        parse_yes_no("-1")


def test_past_the_row_limit(assess_file, monkeypatch):
    monkeypatch.setattr(table_files, "MAX_ROWS", 1)
    assert "limit of 1 rows" in assess_file(CLEAN).err


def test_a_number_that_could_have_a_thousands_mark():
    assert Quantity(0, 250).parse("1,234") == 1.234
    with pytest.raises(InputError, match=r"1\.234 or 1234"):
        Quantity(0, 5000).parse("1,234")


def test_text_stays_text_in_spreadsheets(assess_file, run, tmp_path):
    assert assess_file(CLEAN.replace("008", "=1+1")).rows[1]["nodule_id"] == "'=1+1"
    run("assess", "--table", tmp_path / "in.csv", "--out", tmp_path / "out.xlsx")
    ids = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"][1:]
    assert [(cell.value, cell.data_type) for cell in ids] == [("007", "s"), ("=1+1", "s")]


def test_the_users_own_columns_and_file_are_never_overwritten(assess_file, run, tmp_path):
    assert assess_file(CLEAN.replace("nodule_id", "note")).rows[0]["input_note"] == "007"
    before = (tmp_path / "in.csv").read_bytes()
    assert run("assess", "--table", tmp_path / "in.csv", "--out", tmp_path / "in.csv").code == 2
    assert (tmp_path / "in.csv").read_bytes() == before


def test_a_patients_nodules_are_capped_together(assess_file):
    rows = [
        f"{patient},solid,hypoechoic,wider,smooth,none,{size},50"
        for patient, size in zip("aaab", (16, 17, 18, 16), strict=True)
    ]
    text = "\n".join([HEADER.replace("nodule_id", "patient_id"), *rows])
    result = assess_file(text)
    assert [row["acr_action"] for row in result.rows] == ["fna"] * 4
    assert [row["acr_patient_action"] for row in result.rows] == ["follow-up", "fna", "fna", "fna"]
    assert assess_file(text.replace(",18,", ",big,")).rows[0]["acr_patient_action"] == "undetermined"
