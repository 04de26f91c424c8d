from pathlib import Path

import pytest

NODULE = ["--composition", "solid", "--echogenicity", "hypoechoic", "--shape", "wider-than-tall", "--margin", "smooth"]


def test_the_json_document(run):
    result = run("assess", *NODULE, "--foci", "microcalcifications", "--size-mm", "12,5", "--json").json
    answers = {key: (each["category"], each["action"]) for key, each in result["guidelines"].items()}
    categories = {"acr": "TR5", "kwak": "4c", "eu": "5", "k": "5", "c": "4B", "ata": "high"}
    assert answers == {key: (category, "fna") for key, category in categories.items()}
    assert all(each["findings"] and each["risk_percent"] for each in result["guidelines"].values())
    assert result["guidelines"]["acr"]["points"] == 7
    assert result["card"].keys() >= {"points", "category", "risk", "contributions", "population"}


@pytest.mark.parametrize("command", ["", "assess", "smear", "smear train", "cad", "cad train", "card", "card study"])
def test_help_cuts_nothing_short_in_a_narrow_terminal(run, monkeypatch, command):
    monkeypatch.setenv("COLUMNS", "80")
    result = run(*command.split(), "--help")
    assert "--help" in result.out
    assert not [line for line in result.out.splitlines()[1:] if "…" in line or line.endswith("...")]


def test_a_repeated_option_adds_foci(run):
    result = run("assess", *NODULE, "--foci", "punctate", "--foci", "macro", "--json").json
    assert result["guidelines"]["acr"]["points"] == 8


def test_context_and_further_descriptors_reach_the_result(run):
    result = run("assess", *NODULE, "--suspicious-nodes", "--no-low-tsh", "--halo", "Thick", "--json").json
    assert (result["guidelines"]["eu"]["action"], result["nodule"]["halo"]) == ("fna", "thick")
    assert "low_tsh" not in result["assumed_absent"]


def test_the_users_words_are_not_markup(run):
    assert "[/bold]" in run("assess", *NODULE, "--cad-score", "0.5", "--cad-name", "[/bold]").out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("assess --composition soild", "composition: 'soild' is not a known term. Did you mean 'solid'?"),
        ("assess --halo wide", "halo: 'wide'"),
        ("assess --size-mm 0", "size_mm: '0' is outside"),
        ("assess --size-mm 12 --dimensions-mm 14x9x8", "largest of dimensions_mm is 14"),
        ("assess missing.png", "missing.png: no such file"),
        ("assess cut.jpg", "cut.jpg: cannot be read as a picture: it is truncated"),
        ("assess cut.jpg --cad-score 0.5", "not both"),
        ("assess --card missing.json", "missing.json: no such file"),
        ("assess --table missing.csv --out out.csv", "missing.csv: no such file"),
        ("assess --table t.csv --out out.csv --age 50", "Put descriptors and context in columns"),
        ("cad score cut.jpg --out out.csv", "truncated"),
        ("smear screen missing", "missing: no such file or folder"),
        ("smear screen cut.jpg", "truncated"),
        ("smear screen cut.jpg --model .", "no model bundle here"),
        ("smear screen cut.jpg --microns-per-pixel 0", "outside the range"),
        ("smear simulate --clusters 50 --fields 1 --out slide", "0 to 20 clusters"),
    ],
)
def test_bad_input_exits_2_and_names_its_cause(run, phantom, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    Path("cut.jpg").write_bytes(phantom.read_bytes()[:5000])
    result = run(*arguments.split())
    assert (result.code, result.out) == (2, "")
    assert cause in result.err
    assert [path.name for path in tmp_path.iterdir()] == ["cut.jpg"]
