"""A points card: one JSON file whose risk depends on the total alone."""

import bisect
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Annotated, Self

from pydantic import Field, JsonValue, model_validator

from thyroscope.io.documents import Document, Record
from thyroscope.io.values import agreed
from thyroscope.scorecard.terms import Contribution, Term, Value

CATEGORY_NAMES = ("card-1", "card-2", "card-3", "card-4A", "card-4B", "card-4C", "card-5")
"""The prefix keeps anyone from taking them for a guideline's. As in C-TIRADS, the first is for no nodule."""
C_TIRADS_RISKS = (0.02, 0.1, 0.5, 0.9)
"""Where card-4A, card-4B, card-4C and card-5 begin. card-2 has no cancer."""
RESULT_COLUMNS = (
    "points",
    "risk",
    "category",
    "risk_low",
    "risk_high",
    "points_min",
    "points_max",
    "risk_min",
    "risk_max",
    "name",
)
"""What a table shows of a `CardResult`, each after `card_`."""
_Z_95 = 1.96


class RiskLine(Record):
    """The log odds of malignancy as a straight line in the total."""

    intercept: float
    log_odds_per_point: float = Field(gt=0)
    surest_total: float
    """Where the line's standard error is least."""
    level_error: float = Field(ge=0)
    slope_error: float = Field(ge=0)

    def risk(self, points: float, standard_errors: float = 0) -> float:
        error = math.hypot(self.level_error, self.slope_error * (points - self.surest_total))
        log_odds = self.intercept + self.log_odds_per_point * points + standard_errors * error
        return round((1 + math.tanh(log_odds / 2)) / 2, 6)

    def interval(self, points: float) -> tuple[float, float]:
        """The 95% interval of the risk among those with this total."""
        return self.risk(points, -_Z_95), self.risk(points, _Z_95)


class OutcomeCounts(Record):
    """Rows of the fitting cohort."""

    benign: int = Field(ge=0)
    malignant: int = Field(ge=0)


class Category(OutcomeCounts):
    name: str
    risk_range: tuple[float, float]
    totals: tuple[int, int] | None
    """The lowest and the highest. None where no total belongs to it."""
    rate: float | None
    """Of malignancy among its rows, at the card's prevalence."""


class FindingRecord(OutcomeCounts):
    """One line of the card, and the fitting rows that have it."""

    input: str
    finding: str
    points: int
    odds_ratio: tuple[float, float, float] | None
    """Against the rows without it, unadjusted, and its 95% interval."""


@dataclass(frozen=True)
class CardResult:
    """A single-valued field is None unless every answer that the blanks allow agrees."""

    name: str
    population: str
    caution: str
    points: int | None
    points_min: int
    points_max: int
    category: str | None
    risk: float | None
    risk_min: float
    risk_max: float
    risk_low: float
    risk_high: float
    """With `risk_low`, the 95% interval, which covers what the blanks allow too."""
    contributions: tuple[Contribution, ...]


class Card(Document):
    description = "a points card"
    format: str = "thyroscope-card"
    format_version: int = 1

    name: str = "card"
    population: str = ""
    """Whose risk this is."""
    prevalence: float = Field(gt=0, lt=1)
    caution: str = ""
    cad_name: str | None = None
    """The one CAD whose score the card takes."""
    adults_only: bool = False
    terms: list[Annotated[Term, Field(discriminator="kind")]] = Field(min_length=1)
    line: RiskLine
    categories: list[Category]
    threshold_points: int
    """Calling this total or more malignant gave the best F1. It is no advice on biopsy."""
    findings: list[FindingRecord]
    totals: dict[int, OutcomeCounts]
    notes: list[str] = Field(default_factory=list)
    training_data: str = ""
    training: dict[str, JsonValue] = Field(default_factory=dict)
    results: dict[str, JsonValue] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_parts_agree(self) -> Self:
        starts = [each.totals[0] for each in self.categories if each.totals]
        if not starts or starts != sorted(starts):
            raise ValueError("the categories' totals must rise")
        if {term.input for term in self.terms if term.kind != "pair"} != set(self.inputs):
            raise ValueError("each input of a pair needs a term of its own")
        listed = {(each.input, each.finding, each.points) for each in self.findings}
        if listed != {(term.input, *row) for term in self.terms for row in term.rows().items()}:
            raise ValueError("the terms' points differ from the findings', so the card was edited without a refit")
        return self

    @property
    def inputs(self) -> list[str]:
        return list(dict.fromkeys(name for term in self.terms for name in term.inputs))

    @cached_property
    def possible_totals(self) -> range:
        return total_range(self.terms)

    @property
    def risk_cuts(self) -> list[float]:
        return [each.risk_range[0] for each in self.categories[-len(C_TIRADS_RISKS) :]]

    def revised(self, **changes: object) -> Self:
        return self.model_validate({name: getattr(self, name) for name in type(self).model_fields} | changes)

    def category(self, points: int) -> str:
        used = [(each.totals[0], each.name) for each in self.categories if each.totals]
        return used[max(bisect.bisect_right(used, points, key=lambda each: each[0]) - 1, 0)][1]

    def apply(self, values: Mapping[str, Value]) -> CardResult:
        parts = tuple(each for term in self.terms for each in term.contributions(*map(values.get, term.inputs)))
        return self.result(sum(each.points_min for each in parts), sum(each.points_max for each in parts), parts)

    def result(self, lowest: int, highest: int, contributions: tuple[Contribution, ...] = ()) -> CardResult:
        risk_min, risk_max = self.line.risk(lowest), self.line.risk(highest)
        return CardResult(
            name=self.name,
            population=self.population,
            caution=self.caution,
            points=agreed([lowest, highest]),
            points_min=lowest,
            points_max=highest,
            category=agreed([self.category(lowest), self.category(highest)]),
            risk=risk_min if lowest == highest else None,
            risk_min=risk_min,
            risk_max=risk_max,
            risk_low=self.line.risk(lowest, -_Z_95),
            risk_high=self.line.risk(highest, _Z_95),
            contributions=contributions,
        )

    def result_cells(self, lowest: int, highest: int) -> tuple[str | float | None, ...]:
        """The values of `RESULT_COLUMNS`."""
        return attrgetter(*RESULT_COLUMNS)(self.result(lowest, highest))


def total_range(terms: list[Term]) -> range:
    blanks = [each for term in terms for each in term.contributions(*[None] * len(term.inputs))]
    return range(sum(each.points_min for each in blanks), sum(each.points_max for each in blanks) + 1)
