"""The default fit: an additive model, its stable pairs, and the whole points that follow it best."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from thyroscope.scorecard.additive import fit_additive
from thyroscope.scorecard.cohort import Cohort, Column, Floats
from thyroscope.scorecard.integers import whole_points
from thyroscope.scorecard.levels import having, levels_of
from thyroscope.scorecard.pairs import add_stable_pairs
from thyroscope.scorecard.terms import Pair, Term
from thyroscope.validation.threads import one_blas_thread


@dataclass(frozen=True)
class Points:
    terms: list[Term]
    log_odds_per_point: float
    model: Callable[[Mapping[str, Column]], Floats]
    """The log odds of the model that the points round, on other rows of the same cohort."""


@one_blas_thread()
def fit_points(cohort: Cohort, *, pairs: bool = True, seed: int = 0, offset: Floats | float = 0) -> Points:
    """`offset` is log odds that something outside the card supplies. It cannot go with `pairs`."""
    levels = [levels_of(column) for column in cohort.columns.values()]
    model = fit_additive(levels, cohort.malignant, offset=offset)
    model, stable = add_stable_pairs(model, cohort, seed=seed) if pairs else (model, [])
    rows = [each.rows for each in levels] + [sparse.csr_array(each.rows[:, None].astype(float)) for each in stable]
    points, step = whole_points(
        sparse.hstack(rows, "csr"),
        [*model.effects, *model.pair_effects[:, None]],
        [each.column.summed for each in levels] + [True] * len(stable),
        model.log_odds,
    )
    singles = [each.term(whole) for each, whole in zip(levels, points, strict=False)]
    found = [
        Pair(findings=each.findings, points=whole[0]) for each, whole in zip(stable, points[len(levels) :], strict=True)
    ]

    def predict(columns: Mapping[str, Column]) -> Floats:
        findings = having([finding for each in found for finding in each.findings], columns)
        return model.predict(columns, findings[:, ::2] & findings[:, 1::2])

    return Points(scoring_terms(singles, found), step, predict)


def scoring_terms(singles: Sequence[Term], pairs: Sequence[Pair]) -> list[Term]:
    """Without the inputs that earn no point, so that nobody has to fill them in."""
    kept = [pair for pair in pairs if pair.points]
    paired = {name for pair in kept for name in pair.inputs}
    return [
        *([term for term in singles if np.any([*term.rows().values()]) or term.input in paired] or singles[:1]),
        *kept,
    ]
