"""A card's terms applied to whole columns, once for each distinct value."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from thyroscope.io.errors import InputError
from thyroscope.scorecard.card import FindingRecord
from thyroscope.scorecard.cohort import Cohort, Column, Indices, tally
from thyroscope.scorecard.terms import Bands, Term, Value
from thyroscope.validation.metrics import odds_ratio


@dataclass(frozen=True)
class Totals:
    lowest: Indices
    highest: Indices
    usual: Indices
    """With each blank at the fitting cohort's mean."""
    errors: dict[int, str]
    """By row, where the card declines a value. The totals take it for a blank."""


def _distinct(term: Term, columns: Mapping[str, Column]) -> tuple[Iterator[tuple[Value, ...]], Indices]:
    """One row's values for each case that the term can tell apart, and each row's case."""
    used = [columns[name] for name in term.inputs]
    if isinstance(term, Bands) and used[0].is_number and not term.only:
        numbers = used[0].numbers
        keys = np.where(np.isnan(numbers), -1, np.searchsorted(term.edges, numbers, side="right"))
        if term.allowed:
            keys = np.where((numbers < term.allowed[0]) | (numbers > term.allowed[1]), -2 - used[0].codes, keys)
    else:
        keys = np.ravel_multi_index([each.codes for each in used], [len(each.values) for each in used])
    _, firsts, cases = np.unique(keys, return_index=True, return_inverse=True)
    return (tuple(each.values[each.codes[row]] for each in used) for row in firsts), cases


def add_up(terms: Sequence[Term], columns: Mapping[str, Column]) -> Totals:
    sums = np.zeros((len(next(iter(columns.values())).codes), 3), np.intp)
    errors: dict[int, str] = {}
    for term in terms:
        distinct, cases = _distinct(term, columns)
        table, declined = [], {}
        for case, values in enumerate(distinct):
            try:
                parts = term.contributions(*values)
            except InputError as error:
                declined[case], parts = str(error), term.contributions(*[None] * len(values))
            lowest, highest = sum(each.points_min for each in parts), sum(each.points_max for each in parts)
            table.append((lowest, highest, min(max(term.usual_points, lowest), highest)))
        sums += np.array(table, np.intp)[cases]
        errors |= {int(row): declined[cases[row]] for row in np.flatnonzero(np.isin(cases, list(declined)))}
    return Totals(sums[:, 0], sums[:, 1], sums[:, 2], errors)


def count_findings(terms: Sequence[Term], cohort: Cohort) -> list[FindingRecord]:
    """Each line of the card with its rows and its odds ratio. Blanks and declined values count on neither side."""
    records = []
    for term in terms:
        distinct, cases = _distinct(term, cohort.columns)
        counts = tally(cases, cohort.malignant, int(cases.max()) + 1)
        tallies: dict[str | None, Indices] = defaultdict(lambda: np.zeros(2, np.intp))
        for values, count in zip(distinct, counts, strict=True):
            with suppress(InputError):
                if (met := term.rows_met(*values)) is not None:
                    for name in (None, *met):
                        tallies[name] += count
        for name, points in term.rows().items():
            benign, malignant = tallies[name].tolist()
            ratio = odds_ratio(tallies[name], tallies[None] - tallies[name])
            records.append(
                FindingRecord(
                    input=term.input, finding=name, points=points, benign=benign, malignant=malignant, odds_ratio=ratio
                )
            )
    return records
