from pathlib import Path

import pytest

from thyroscope import InputError, Layout, assess, assess_table, fit_card
from thyroscope.ultrasound.labelled import read_labels

MAPPINGS = Path(__file__).parents[1] / "docs/mappings"
OWN = """\
Befund vom Mai

Nr;Aufbau;Echo;Höher;Rand;Mikro;Makro;Länge;Breite;Shape
007;solide;--;ja;glatt;1;0;1,2;1,6;x
008;gemischt;+;nein;glatt;0,0;0;2,5;2;x
009;solide;-;nein;glatt;?;1;;2;x
"""
MAPPING = """\
size_mm = { column = ["Länge", "Breite"], unit = "cm" }
composition = { column = "Aufbau", words = { solide = "solid", gemischt = "mixed" } }
echogenicity = { column = "echo", words = { "--" = "very hypoechoic", "-" = "hypoechoic", "+" = "hyperechoic" } }
shape = { column = "Höher", words = { Ja = "taller", Nein = "wider" } }
margin = { column = "Rand", words = { glatt = "smooth" } }
[foci]
column = ["Mikro", "Makro"]
words = { 0 = "none", Mikro = { 1 = "punctate" }, Makro = { 1 = "macrocalcification" } }
"""
CLEAN = "composition,echogenicity,shape,margin,foci,{}\n" + "solid,hypoechoic,wider,smooth,none,{}\n" * 5


def written(path, text, encoding="utf-8"):
    path.write_text(text, encoding=encoding)
    return path


def test_a_clinics_own_headings_words_and_units(run, read_csv, tmp_path):
    table, mapping = written(tmp_path / "t.csv", OWN), written(tmp_path / "m.toml", MAPPING, "utf-8-sig")
    assert run("assess", "--table", table, "--mapping", mapping, "--out", tmp_path / "out.csv").code == 0
    rows = read_csv(tmp_path / "out.csv")
    assert [(each["Nr"], each["Länge"], each["acr_points"], each["acr_action"]) for each in rows] == [
        ("007", "1,2", "11", "fna"),
        ("008", "2,5", "2", "none"),
        ("009", "", "", "undetermined"),
    ]
    assert rows[2]["note"].startswith("Not given: foci, size.")


def test_a_footnote_is_not_filled_in_with_what_a_blank_means(tmp_path):
    mapping = written(tmp_path / "m.toml", MAPPING + 'blank = "none"')
    (error,) = assess_table(written(tmp_path / "t.csv", OWN + "* zweimal gemessen"), mapping=mapping).errors
    assert "footnote" in error


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"Rand"', '"Kante"', "takes margin from 'Kante', and no columns"),
        ("margin =", "margn =", "misspelling of 'margin'"),
        ('"Aufbau"', "Aufbau", "line 2"),
        ('"cm"', '"inch"', "size_mm.unit"),
        ("words = { glatt", "wrods = { glatt", "margin.wrods"),
        ("Mikro = {", "Micro = {", "none of its columns"),
        ('"Rand",', '"Rand", unit = "cm",', "only diameters"),
        ("size_mm =", "format_version = 2\nsize_mm =", "Upgrade"),
    ],
)
def test_a_wrong_mapping_names_its_cause(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=cause):
        assess_table(written(tmp_path / "t.csv", OWN), mapping=written(tmp_path / "m.toml", MAPPING.replace(old, new)))


@pytest.mark.parametrize(
    ("heading", "cell"),
    [("size_cm", "1.6"), ("Size (cm)", '"1,6"'), ("Size", "1.6 cm"), ("Size", "16"), ("size_mm", "9 x 16 x 8")],
)
def test_sizes_as_people_write_them(tmp_path, heading, cell):
    table = written(tmp_path / "t.csv", CLEAN.format(heading, *[cell] * 5))
    assert assess_table(table).column("acr_action") == ["fna"] * 5


@pytest.mark.parametrize(("heading", "cell"), [("Size", "4.5"), ("size_mm", "1.6")])
def test_sizes_that_may_be_cm_are_not_taken_for_mm(tmp_path, heading, cell):
    with pytest.raises(InputError, match="look like cm"):
        assess_table(written(tmp_path / "t.csv", CLEAN.format(heading, *[cell] * 5)))


def test_a_card_is_the_same_from_cm_and_from_the_outcomes_words(simulated, tmp_path):
    cohort = simulated(200)[["shape", "cad_score", "malignant"]]
    cohort = cohort.assign(size_mm=(5 + 40 * cohort.pop("cad_score")).round())
    cohort.to_csv(tmp_path / "mm.csv", index=False)
    cohort["Size (cm)"], cohort["malignant"] = (
        cohort.pop("size_mm") / 10,
        cohort["malignant"].map(["Benign", "MALIGNANT"].__getitem__),
    )
    cohort.to_csv(tmp_path / "cm.csv", index=False)
    in_mm, in_cm = (fit_card(tmp_path / name, pairs=False).card for name in ("mm.csv", "cm.csv"))
    assert "size_mm" in in_cm.inputs
    assert in_cm.terms == in_mm.terms


def test_dukes_own_spreadsheet_gives_the_clean_cohorts_results_without_its_leaks(data):
    own = assess_table(data / "duke/as-saved.csv", mapping=MAPPINGS / "duke.toml")
    clean = assess_table(data / "duke/cohort.csv", cad_name="duke")
    assert not own.errors
    for name in ("acr_points", "acr_action", "k_action", "card_points", "card_name"):
        assert own.column(name) == clean.column(name)
    fitted = fit_card(data / "duke/as-saved.csv", layout=Layout(mapping=MAPPINGS / "duke.toml"), pairs=False)
    assert {*fitted.card.training["features"]} == {
        *("age", "size_mm", "cad_score", "composition", "echogenicity", "shape", "margin", "foci")
    }
    assert (fitted.card.cad_name, fitted.performance.auc.value) == ("duke", pytest.approx(0.84, abs=0.015))


def test_ddtis_labels_are_assessed_and_describe_its_images(data):
    table = assess_table(data / "ddti/labels.csv", mapping=MAPPINGS / "ddti.toml")
    second = assess(composition="solid", echogenicity="hyperechoic", margin="smooth", foci="none").guidelines["acr"]
    assert not table.errors
    assert (table.column("acr_points_min")[1], table.column("acr_points_max")[1]) == (second.points_min, 6)
    labels = read_labels(data / "ddti/labels.csv", mapping=MAPPINGS / "ddti.toml")[1]
    assert labels[1].descriptors == {
        "composition": "solid",
        "echogenicity": "hyperechoic",
        "margin": "smooth",
        "foci": "none",
    }
    assert {each.malignant for each in labels} == {None}
