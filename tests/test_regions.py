"""FNA-Net's counting, scoring and slide experiment."""

import json

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, f1_score

from thyroscope.cytology.boxes import as_boxes
from thyroscope.cytology.regions import Regions
from thyroscope.studies.slide_bootstrap import Sweep, draw_fields
from thyroscope.validation.matching import Tally


@pytest.mark.parametrize(
    ("opinions", "count", "expected"),
    [
        (["patches"], 44, Tally(27, 10, 33)),
        (["detector"], 28, Tally(19, 18, 4)),
        (["patches", "detector"], 25, Tally(19, 18, 1)),
    ],
)
def test_the_authors_boxes_give_the_independently_computed_counts(data, opinions, count, expected):
    fields = json.loads((data / "fnanet/boxes.json").read_text())["fields"]
    regions = [Regions(*(as_boxes(each[name]) for name in opinions), truth=as_boxes(each["truth"])) for each in fields]
    assert sum(len(each.boxes) for each in regions) == count
    assert sum((each.against_truth().any_overlap() for each in regions), Tally()) == expected


def test_regions_are_the_connected_parts_of_what_both_cover():
    detector, patches = as_boxes([[0, 0, 30, 10], [25, 5, 60, 10]]), as_boxes([[5, 0, 15, 50], [20, 0, 40, 50]])
    assert Regions(detector).boxes.tolist() == [[0, 0, 60, 10]]
    assert Regions(detector, patches).boxes.tolist() == [[5, 0, 15, 10], [20, 0, 40, 10]]
    assert len(Regions(detector, as_boxes([])).boxes) == 0


def test_one_huge_box_wins_by_the_papers_rule_alone():
    compared = Regions(
        as_boxes([0, 0, 100, 100]), truth=as_boxes([[10, 10, 20, 20], [90, 50, 110, 60]])
    ).against_truth()
    assert (compared.any_overlap(), compared.one_to_one()) == (Tally(2, 0, 0), Tally(1, 1, 0))
    assert compared.any_overlap(share=0.6) == Tally(1, 1, 0)
    assert (compared.intersection, compared.union) == (200, 10_100)


def test_a_hierarchical_slide_can_lack_a_whole_patient():
    patients = ["a"] * 20 + ["b"] * 20
    without_b = [
        (draw_fields(patients, hierarchical=each, seed=0, size=40) < 20).all(axis=1).mean() for each in (True, False)
    ]
    assert without_b == pytest.approx([0.25, 0], abs=0.02)


def test_the_sweep_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    true = random.poisson(8, 2000)
    counted = random.binomial(true, 0.7) + random.poisson(1, 2000)
    sweep = Sweep.of(true, counted, 6)
    assert sweep.average_precision == pytest.approx(average_precision_score(true < 6, -counted))
    assert sweep.at(5)[2] == pytest.approx(f1_score(true < 6, counted < 5))
