import shutil

import pytest

from thyroscope import InputError, simulate_smear, validate_smear_slides


@pytest.fixture(scope="module")
def poor_slides(tmp_path_factory):
    folder = tmp_path_factory.mktemp("poor")
    simulate_smear(folder, clusters=2, fields=4, slides=3, seed=31)
    return folder


def test_labelled_fields_give_figures_with_intervals_and_drawn_slides(run, poor_slides, tmp_path):
    result = run("smear", "validate", poor_slides, "--out", tmp_path / "report.html", "--json").json
    assert (result["split_by"], result["groups"], result["found"] + result["missed"]) == ("patient_id", 3, 6)
    recall, low, _ = result["recall"]
    assert low < 0.6 < recall
    adequate = {(row["clusters"], row["fields"]): row["adequate"] for row in result["drawn_slides"]}
    assert adequate[0, 10] == adequate[5, 10] == 0 < 0.5 < adequate[12, 20]
    assert "simulated labelled fields" in (tmp_path / "report.html").read_text()
    assert "Recall" in run("smear", "validate", poor_slides).out


def test_a_damaged_field_is_listed_and_the_rest_are_measured(run, poor_slides, tmp_path):
    next(shutil.copytree(poor_slides, tmp_path / "copy").glob("images/*")).write_bytes(b"junk")
    result = run("smear", "validate", tmp_path / "copy", "--json")
    assert (result.code, result.json["fields"], len(result.json["errors"])) == (1, 11, 1)


def test_slides_are_compared_with_the_laboratory(run, rich_slide, poor_slides, tmp_path):
    first, second, third = sorted(poor_slides.glob("images/*0001.jpg"))
    rows = [
        f"{rich_slide},A,1,Satisfactory",
        f"{first},C,1,non-diagnostic",
        f"{second},c,1,0",
        f"{third},<b>,1,yes",
        "gone,D,1,no",
    ]
    (tmp_path / "slides.csv").write_text("\n".join(["slide,patient_id,nodule_id,adequate", *rows]))
    result = run("smear", "validate", tmp_path / "slides.csv", "--out", tmp_path, "--json")
    assert (result.code, len(result.json["samples"]), len(result.json["errors"])) == (1, 3, 1)
    assert result.json["laboratory_adequate"]["counts"] == {"adequate": 1, "inadequate": 1, "review": 0}
    assert result.json["laboratory_inadequate"]["shares"]["adequate"] == [0, 0, 0.975]
    assert "&lt;b&gt; / 1" in (tmp_path / "report.html").read_text()
    assert "Laboratory" in run("smear", "validate", tmp_path / "slides.csv").out


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a,1,maybe", "row 2: column adequate: 'maybe'"),
        ("a,1,", "adequate is blank"),
        ("a,1,yes\na,2,yes", "earlier row too"),
        ("a,1,yes\nb,1,no", "another result"),
        ("a,1,yes", "no slide could be read"),
    ],
)
def test_a_bad_table_of_slides_names_its_fault(tmp_path, rows, cause):
    (tmp_path / "slides.csv").write_text(f"slide,nodule_id,adequate\n{rows}")
    with pytest.raises(InputError, match=cause):
        validate_smear_slides(tmp_path / "slides.csv")
