"""Whether a column gives the outcome away. The bars stand well above the strongest honest findings."""

import numpy as np
from scipy import special

from thyroscope.scorecard.cohort import Column, Flags, Indices, tally
from thyroscope.scorecard.levels import band_edges

_OUTCOMES = ("benign", "malignant")
_BY_CHANCE = 1e-6
_ALMOST_PERFECT = 0.88  # sensitivity + specificity - 1, which a score with an AUC of 0.985 reaches
_NEVER = 0.005
_MIN_ROWS_TO_SAY_NEVER = 150
_TELLING_BLANKS = 0.15
_TELLING_VALUES = 0.75


def find_leak(column: Column, malignant: Flags) -> str | None:
    """How the column leaks, in words."""
    blanks, filled = tally(column.blank * 1, malignant, 2)[::-1]
    if (outcome := _only_outcome(blanks, filled, _TELLING_BLANKS)) is not None:
        rest = "".join(f", and {each}" for each in _one_sided_words(column, malignant, 1 - outcome)[:1])
        return f"it is blank only in {_OUTCOMES[outcome]} rows ({blanks[outcome]} of {blanks.sum()}){rest}"
    if (outcome := _only_outcome(filled, blanks, 0.5)) is not None:
        return f"it is filled in only for {_OUTCOMES[outcome]} rows ({filled[outcome]} of {filled.sum()})"

    cases = column.codes
    if column.is_number:
        cases = np.where(
            column.blank, -1, np.searchsorted(band_edges(column.numbers[~column.blank]), column.numbers, "right")
        )
    cases = np.unique(cases, return_inverse=True)[1]
    counts = tally(cases, malignant, int(cases.max()) + 1)
    if not _beyond_chance(counts):
        return None
    totals = counts.sum(axis=0)
    above = counts[np.argsort(-counts[:, 1] / counts.sum(axis=1))].cumsum(axis=0)
    best = above[np.argmax(above @ ([-1, 1] / totals))]
    if best @ ([-1, 1] / totals) >= _ALMOST_PERFECT:
        cleared = f"{totals[0] - best[0]} of {totals[0]}"
        return f"alone it finds {best[1]} of {totals[1]} malignant rows and clears {cleared} benign ones"
    for part in (*above, *(totals - above)):
        outcome = _only_outcome(part, totals - part, _TELLING_VALUES)
        if outcome is not None and totals[1 - outcome] >= _MIN_ROWS_TO_SAY_NEVER:
            marked = f"{part[outcome]} of {totals[outcome]} {_OUTCOMES[outcome]} rows"
            return f"some of its values mark {marked}, and only {part[1 - outcome]} others"
    return None


def _beyond_chance(counts: Indices) -> bool:
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    deviance = 2 * special.xlogy(counts, counts / np.maximum(expected, 1e-9)).sum()
    return bool(special.chdtrc(len(counts) - 1, deviance) < _BY_CHANCE)


def _only_outcome(part: Indices, rest: Indices, least_share: float) -> int | None:
    """The outcome of which `part` has at least this share, while it has next to none of the other."""
    shares = part / (part + rest)
    outcome = int(shares.argmax())
    one_sided = shares[outcome] >= least_share and shares[1 - outcome] <= _NEVER * shares[outcome] / _TELLING_VALUES
    return outcome if one_sided and _beyond_chance(np.array([part, rest])) else None


def _one_sided_words(column: Column, malignant: Flags, outcome: int) -> list[str]:
    counts = tally(column.codes, malignant, len(column.values))
    return [
        f"{'+'.join(value)!r} only in {_OUTCOMES[outcome]} ones ({count[outcome]})"
        for value, count in zip(column.values, counts, strict=True)
        if isinstance(value, tuple) and count[outcome] >= 10 and not count[1 - outcome]
    ]
