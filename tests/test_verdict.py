import numpy as np
import pytest

from thyroscope import InputError, Rule
from thyroscope.cytology.boxes import as_boxes
from thyroscope.cytology.error_rates import ErrorRates, FalseRate
from thyroscope.cytology.fusion import Detections, fuse
from thyroscope.cytology.geometry import PATCH_PX, PATCH_STEP_PX, network_input, patch_boxes
from thyroscope.cytology.verdict import Judge
from thyroscope.validation.matching import match_in_order
from thyroscope.validation.metrics import proportion
from thyroscope.validation.splits import split_groups


def known(threshold, recall, false_per_mpx, false_per_cluster=0.01):
    return ErrorRates(
        threshold=threshold,
        recall=recall,
        recall_concentration=20,
        false_per_mpx=FalseRate(mean=false_per_mpx, shape=3),
        false_per_cluster=FalseRate(mean=false_per_cluster, shape=3),
    )


GOOD = known(0.5, 0.95, 0.01)
# FNA-Net's published split: 16 of 37 clusters found, and 3 false ones in 41 fields. Area is in fields here.
PAPER = ErrorRates.estimate(0.5, found=[8, 8], true=[18, 19], false=[1, 2], area_mpx=[20, 21], groups=[1, 2])


def suggest(count, rates, *, area_mpx, counted_share=1, **rule):
    return Judge([rates], Rule(**rule), area_mpx=area_mpx).suggest([0.9] * count, counted_share=counted_share)


def draw_counts(rates, true, area, random, *, splitting=None):
    def false(rate, exposure):
        return random.poisson(random.gamma(rate.shape, rate.mean / rate.shape, len(true)) * exposure)

    recall = random.beta(*rates.recall_concentration * np.array([rates.recall, 1 - rates.recall]), len(true))
    return (
        random.binomial(true, recall)
        + false(rates.false_per_mpx, area)
        + false(rates.false_per_cluster, splitting or true)
    )


def test_the_false_clusters_of_a_large_empty_slide_are_not_adequate():
    assert suggest(16, PAPER, area_mpx=160).verdict == "review"
    assert suggest(16, PAPER, area_mpx=160).expected_false == pytest.approx(16, abs=0.5)
    assert suggest(16, PAPER, area_mpx=10).verdict == "adequate"


def test_a_good_model_gives_all_three_verdicts():
    verdicts = [suggest(count, GOOD, area_mpx=5).verdict for count in (0, 3, 5, 8, 5000)]
    assert verdicts == ["inadequate", "inadequate", "review", "adequate", "adequate"]


@pytest.mark.parametrize("rates", [GOOD, PAPER, known(0.5, 0.9, 0.001, false_per_cluster=0.3)])
@pytest.mark.parametrize("area", [1, 10, 160, 500])
@pytest.mark.parametrize(("needed", "error"), [(6, 0.01), (10, 0.05)])
def test_a_slide_one_cluster_short_is_called_adequate_no_more_than_is_tolerated(rates, area, needed, error):
    drawn = draw_counts(rates, np.full(100_000, needed - 1), area, np.random.default_rng(0))
    counts, times = np.unique(drawn, return_counts=True)
    judge = Judge([rates], Rule(clusters_needed=needed, tolerated_error=error), area_mpx=area)
    adequate = [judge.suggest([0.9] * count).verdict == "adequate" for count in counts]
    assert times[adequate].sum() / times.sum() < 1.1 * error


def test_the_probability_agrees_with_a_simulation():
    random = np.random.default_rng(0)
    true = random.geometric(1 / 21, 1_000_000) - 1
    counts = draw_counts(PAPER, true, 30, random, splitting=5)
    for count in (0, 3, 6, 10):
        simulated = np.mean(true[counts == count] >= 6)
        assert suggest(count, PAPER, area_mpx=30).probability_adequate == pytest.approx(simulated, abs=0.01)


def test_a_larger_slide_rests_on_a_stricter_score():
    ladder = [known(0.5, 0.98, 0.05), known(0.8, 0.85, 0.001)]
    small, large = (Judge(ladder, Rule(), area_mpx=area).suggest([0.6] * 9 + [0.9]) for area in (1, 200))
    assert (small.sure_count, small.verdict, large.sure_count, large.verdict) == (10, "adequate", 1, "review")


def test_inadequate_rests_on_the_score_that_misses_least():
    assert (
        Judge([known(0.5, 0.98, 0.1), known(0.8, 0.4, 0.0001)], Rule(), area_mpx=200).suggest([0.9]).sure_threshold
        == 0.5
    )


def test_uncounted_fields_hold_back_inadequate_and_never_help_adequate():
    assert suggest(3, GOOD, area_mpx=5, counted_share=0.5).verdict == "review"
    assert suggest(6, GOOD, area_mpx=50, counted_share=0.5).verdict == "review"


def test_the_papers_plain_count():
    verdicts = [suggest(count, PAPER, area_mpx=160, count_threshold=19).verdict for count in (18, 19)]
    assert verdicts == ["inadequate", "adequate"]


@pytest.mark.parametrize("rule", [{"tolerated_error": 1}, {"clusters_needed": 0}, {"count_threshold": 0}])
def test_a_senseless_rule_is_refused(rule):
    with pytest.raises(InputError):
        Rule(**rule)


def estimate(*, bare, beside):
    """Each patient has a field without clusters and one with ten, and these false detections in them."""
    patients = len(bare)
    return ErrorRates.estimate(
        0.5,
        found=[0] * patients + [9] * patients,
        true=[0] * patients + [10] * patients,
        false=bare + beside,
        area_mpx=[5] * 2 * patients,
        groups=[*range(patients)] * 2,
    )


def test_little_or_uneven_evidence_widens_the_error_rates():
    few, even, uneven = (estimate(bare=false, beside=false) for false in ([1], [1] * 20, [20] + [0] * 19))
    assert few.false_per_mpx.shape < even.false_per_mpx.shape > uneven.false_per_mpx.shape
    assert even.false_per_mpx.clumping == 1 < uneven.false_per_mpx.clumping
    assert few.recall_concentration < even.recall_concentration


def test_one_patients_bad_fields_do_not_average_out_as_scattered_ones_do():
    false, area = np.array([1.0] * 10 + [0] * 90), np.ones(100)
    together, apart = (
        FalseRate.estimate(false, area, groups) for groups in (np.arange(100) // 10, np.arange(100) % 10)
    )
    assert together.chances(40, 100).sum() < 0.95 < apart.chances(40, 100).sum()


def test_clusters_split_in_two_do_not_grow_with_the_area():
    rates = estimate(bare=[0] * 20, beside=[2] * 20)
    assert (rates.false_per_mpx.mean, rates.false_per_cluster.mean) == pytest.approx((1 / 100, 41 / 200))


def test_a_proportions_interval_is_exact_and_counts_patients():
    assert proportion([0] * 20, [1] * 20, range(20)).high == pytest.approx(0.1684, abs=1e-4)
    assert proportion([1] * 5 + [0] * 15, [1] * 20, range(20))[1:] == pytest.approx((0.0866, 0.4910), abs=1e-4)
    assert proportion([0] * 20, [1] * 20, [1, 2] * 10).high > 0.8


def test_fusion_keeps_what_both_opinions_see_once():
    boxes = as_boxes([[12, 12, 52, 52], [10, 10, 50, 50], [45, 10, 85, 50], [300, 300, 340, 340]])
    fused = fuse(
        Detections(boxes, np.array([0.6, 0.9, 0.7, 0.99])),
        as_boxes([[0, 0, 64, 64], [32, 0, 96, 64], [500, 0, 564, 64]]),
    )
    assert fused.boxes.tolist() == [[10, 10, 50, 50], [45, 10, 85, 50]]
    assert len(fuse(Detections(boxes, np.ones(4)), as_boxes([])).boxes) == 0


def test_patches_cover_the_right_and_bottom_edges():
    rows, columns = (
        (side - PATCH_PX) // PATCH_STEP_PX + 1 for side in network_input(np.zeros((486, 648, 3), np.uint8)).shape[1:]
    )
    assert (patch_boxes(rows, columns)[-1, 2:] >= (648, 486)).all()


def test_a_cluster_split_in_two_is_one_false_and_a_huge_box_finds_one():
    assert match_in_order(np.array([[True], [True]])).tolist() == [True, False]
    assert match_in_order(np.array([[True, True, True]])).tolist() == [True]
    assert match_in_order(np.array([[True, True], [True, False]])).tolist() == [True, True]


def test_a_split_keeps_groups_whole_and_positives_in_every_part():
    groups = np.repeat([f"patient {index}" for index in range(20)], 3)
    positives = np.repeat([1] * 5 + [0] * 15, 3)
    parts = split_groups(groups, positives, [0.6, 0.2, 0.2], seed=0)
    assert sorted(np.concatenate(parts)) == list(range(60))
    assert [len(set(groups[part])) for part in parts] == [12, 4, 4]
    assert all(positives[part].any() for part in parts)
