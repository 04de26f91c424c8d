"""From terms with points to a whole card: its risks, categories, threshold and counts on a cohort."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import optimize, special

from thyroscope.scorecard.card import C_TIRADS_RISKS, Card, OutcomeCounts, RiskLine, total_range
from thyroscope.scorecard.cohort import Cohort, Floats, Indices
from thyroscope.scorecard.strata import check_risk_cuts, cut_categories, f1_curve
from thyroscope.scorecard.terms import Term
from thyroscope.scorecard.totals import add_up, count_findings
from thyroscope.validation.metrics import counter


def assemble(
    terms: list[Term], cohort: Cohort, log_odds_per_point: float, cuts: Sequence[float] = C_TIRADS_RISKS
) -> Card:
    totals = add_up(terms, cohort.columns).usual
    line = _risk_line(totals, cohort, log_odds_per_point)
    distinct, count = counter(cohort.malignant, totals)
    counts = zip(distinct, count(np.ones(len(totals))), strict=True)
    tallies = {int(total): OutcomeCounts(benign=benign, malignant=malignant) for total, (benign, malignant) in counts}
    return Card(
        terms=terms,
        findings=count_findings(terms, cohort),
        totals=tallies,
        **risk_fields(tallies, total_range(terms), line, float(cohort.malignant.mean()), cuts),
    )


def risk_fields(
    tallies: Mapping[int, OutcomeCounts], totals: range, line: RiskLine, prevalence: float, cuts: Sequence[float]
) -> dict[str, Any]:
    """The fields of a card that change with its prevalence."""
    check_risk_cuts(cuts)
    return {
        "line": line,
        "prevalence": prevalence,
        "categories": cut_categories(tallies, totals, line, prevalence=prevalence, cuts=cuts),
        "threshold_points": totals[int(f1_curve(tallies, totals, prevalence).argmax())],
    }


def _risk_line(totals: Indices, cohort: Cohort, slope: float) -> RiskLine:
    """The intercept matches the prevalence. The errors allow for several rows of one patient."""
    log_odds = slope * totals
    intercept = optimize.brentq(
        lambda level: (special.expit(level + log_odds) - cohort.malignant).sum(),
        -log_odds.max() - 30,
        -log_odds.min() + 30,
    )
    risk = special.expit(intercept + log_odds)
    weights = risk * (1 - risk)
    centre = np.average(totals, weights=weights)

    def error(direction: Floats) -> float:
        information = max(weights @ direction**2, 1.0)
        observed = (np.bincount(cohort.patients, direction * (cohort.malignant - risk)) ** 2).sum()
        return round(float(np.sqrt(max(observed, information)) / information), 5)

    return RiskLine(
        intercept=round(intercept, 4),
        log_odds_per_point=slope,
        surest_total=round(centre, 2),
        level_error=error(np.ones(len(totals))),
        slope_error=error(totals - centre),
    )
