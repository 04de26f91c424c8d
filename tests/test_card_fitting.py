import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit, logit
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from thyroscope import DistributionBalancedKFold, GAFMClassifier, InputError, ScoreCard
from thyroscope.scorecard.card import C_TIRADS_RISKS, OutcomeCounts, RiskLine
from thyroscope.scorecard.integers import TOLERATED_LOSS, whole_points
from thyroscope.scorecard.strata import cut_categories
from thyroscope.ultrasound.priors import GRADES


def fitted(table, **settings):
    return ScoreCard(**settings).fit(table.drop(columns="malignant"), table.malignant)


def pairs_of(card):
    return [next(iter(term.rows())) for term in card.terms if term.kind == "pair"]


@parametrize_with_checks(
    [ScoreCard(), GAFMClassifier(gate=1, penalty=0.5, attention_penalty=4, embedding_size=2, steps=60)]
)
def test_scikit_learns_contract(estimator, check):
    check(estimator)


def test_known_weights_are_recovered():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"grade": random.choice(list("abc"), 20_000), "number": random.uniform(0, 10, 20_000)})
    risk = expit(-1 + table.grade.map({"a": 0, "b": 0.75, "c": 1.5}) - 0.2 * table.number)
    model = ScoreCard().fit(table, random.random(20_000) < risk)
    assert np.abs(model.predict_proba(table)[:, 1] - risk).mean() < 0.015
    assert model.card_.terms[1].points == sorted(model.card_.terms[1].points, reverse=True)


def test_a_worse_finding_never_scores_less_even_where_the_cohort_says_so(simulated):
    table = simulated(1500)
    table["margin"] = table.margin.replace({"smooth": "irregular", "irregular": "smooth"})
    table["cad_score"] = np.where(table.cad_score > 0.8, table.cad_score - 0.8, table.cad_score + 0.2)
    terms = {term.input: term for term in fitted(table).card_.terms}
    for name in GRADES.keys() & terms.keys():
        points = [terms[name].points[word] for grade in GRADES[name] for word in grade]
        assert points == sorted(points)
    assert terms["cad_score"].points == sorted(terms["cad_score"].points)


def test_a_finding_that_the_cohort_lacks_takes_the_guidelines_weight(simulated):
    table = simulated(1000).query("shape == 'wider-than-tall' or margin == 'smooth'").query("foci != 'punctate'")
    table = table.query("margin != 'extrathyroidal extension'")
    points = {term.input: term.points for term in fitted(table).card_.terms}
    assert points["margin"]["extrathyroidal extension"] > points["margin"]["irregular"]
    assert points["foci"]["punctate"] >= points["foci"]["punctate undetermined"] > 0


@pytest.mark.parametrize("hidden", [False, True])
def test_a_planted_pair_is_on_the_card(simulated, hidden):
    (pair,) = pairs_of(fitted(simulated(3002, hidden=hidden, seed=7)).card_)
    assert pair.startswith("vascularity mainly perinodular, with vessel_morphology")


def test_no_pair_is_invented_and_none_is_sought_when_switched_off(simulated):
    assert sum(bool(pairs_of(fitted(simulated(1000, pair_odds_ratio=1, seed=seed)).card_)) for seed in range(10)) <= 1
    assert not pairs_of(fitted(simulated(3002), pairs=False).card_)


def test_copies_of_a_patient_are_no_evidence_for_a_pair(simulated):
    table = pd.concat([simulated(300, pair_odds_ratio=1)] * 8)
    model = ScoreCard().fit(table.drop(columns="malignant"), table.malignant, groups=table.patient_id)
    alone = fitted(table).card_
    assert not pairs_of(model.card_)
    assert model.card_.line.level_error > 2 * alone.line.level_error


def test_the_papers_card_has_at_most_15_scoring_terms_and_no_negative_point(simulated):
    card = fitted(simulated(800), method="paper").card_
    lines = [each.points for each in card.findings if each.input != "cad_score"]
    assert min(lines) == 0
    assert 5 <= np.count_nonzero(lines) <= 15


def test_whole_points_keep_the_models_order_and_lose_little():
    random = np.random.default_rng(0)
    effects = [random.normal(size=count) for count in (2, 5, 9)]
    rows = np.hstack([np.eye(len(each))[random.integers(len(each), size=2000)] for each in effects])
    log_odds = rows @ np.concatenate(effects)
    points, step = whole_points(sparse.csr_array(rows), effects, [False] * 3, log_odds)
    for whole, exact in zip(points, effects, strict=True):
        assert whole.min() == 0
        assert (np.diff(whole[np.argsort(exact)]) >= 0).all()
    assert np.var(step * rows @ np.concatenate(points) - log_odds) < 2 * TOLERATED_LOSS * np.var(log_odds)


@pytest.mark.parametrize("seed", range(30))
def test_each_categorys_rate_lies_in_its_range_however_noisy_the_counts(seed):
    random = np.random.default_rng(seed)
    counts = random.integers(0, 6, (25, 2)) * (random.random((25, 2)) < 0.7)
    tallies = {
        total: OutcomeCounts(benign=benign, malignant=malignant) for total, (benign, malignant) in enumerate(counts)
    }
    line = RiskLine(intercept=-6, log_odds_per_point=0.4, surest_total=15, level_error=0.1, slope_error=0.01)
    prevalence = counts[:, 1].sum() / counts.sum()
    categories = cut_categories(tallies, range(-3, 30), line, prevalence=prevalence, cuts=C_TIRADS_RISKS)
    spans = [each.totals for each in categories if each.totals]
    assert [total for low, high in spans for total in range(low, high + 1)] == list(range(-3, 30))
    assert sum(each.benign + each.malignant for each in categories) == counts.sum()
    assert categories[1].totals is None or categories[1].benign
    for each in categories:
        if each.benign + each.malignant:
            assert each.risk_range[0] <= each.malignant / (each.benign + each.malignant) <= each.risk_range[1]


def test_the_threshold_odds_ratios_and_intervals_agree_with_the_rows(simulated):
    table = simulated(1200)
    model = fitted(table)
    card, applied, truth = model.card_, model.apply(table.drop(columns="malignant")), table.malignant == 1

    def f1(threshold):
        called = applied.card_points >= threshold
        return 2 * (called & truth).sum() / (called.sum() + truth.sum())

    assert f1(card.threshold_points) == max(map(f1, card.possible_totals))
    (a, b), (c, d) = pd.crosstab(table["shape"] == "taller-than-wide", truth).to_numpy()
    taller = next(each for each in card.findings if each.finding == "taller-than-wide")
    assert taller.odds_ratio[0] == pytest.approx(a * d / (b * c), rel=1e-3)
    assert (applied.groupby("card_points").card_risk.nunique() == 1).all()
    assert ((applied.card_risk_low < applied.card_risk) & (applied.card_risk < applied.card_risk_high)).all()
    assert applied.card_risk.mean() == pytest.approx(truth.mean(), abs=1e-3)
    assert np.diff([logit(card.line.risk(total)) for total in (20, 21)]) == pytest.approx(
        card.line.log_odds_per_point, abs=1e-3
    )


def test_a_blank_is_a_range_that_covers_every_answer(simulated):
    table = simulated(3002)
    model, rows = fitted(table), table.drop(columns="malignant")[:20]
    blank = model.apply(rows.assign(vascularity=None, margin=None))
    for margin, vascularity in itertools.product(table.margin.unique(), table.vascularity.unique()):
        points = model.apply(rows.assign(vascularity=vascularity, margin=margin)).card_points
        assert points.between(blank.card_points_min, blank.card_points_max).all()
    assert blank.card_points.isna().all()
    assert blank.card_risk.isna().all()


def test_folds_keep_patients_whole_and_balance_outcomes_and_features(simulated):
    table = simulated(1000)
    inputs, patients = (
        table[["cad_score"]],
        np.arange(1000) // 2 * (np.arange(1000) < 300) + np.arange(1000) * (np.arange(1000) >= 300),
    )
    splitter = DistributionBalancedKFold(5)
    tests = [test for _, test in splitter.split(inputs, table.malignant, patients)]
    assert sorted(np.concatenate(tests)) == list(range(1000))
    assert sum(len(set(patients[test])) for test in tests) == len(set(patients))
    assert np.ptp([table.malignant[test].mean() for test in tests]) < 0.06
    assert np.std([table.cad_score[test].mean() for test in tests]) < 0.3 * table.cad_score.std() / np.sqrt(200)
    with pytest.raises(InputError, match="5 folds cannot be made of 2 patients"):
        list(splitter.split(inputs, table.malignant, patients % 2))


def test_it_cross_validates_on_a_data_frame_and_repeats_itself(simulated):
    table = simulated(600)
    inputs, model = table.drop(columns="malignant"), ScoreCard()
    aucs = cross_val_score(model, inputs, table.malignant, cv=DistributionBalancedKFold(3), scoring="roc_auc")
    assert aucs.mean() > 0.8
    assert model.fit(inputs, table.malignant).card_ == clone(model).fit(inputs, table.malignant).card_
