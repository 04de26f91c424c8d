"""The terms of a card: points for words, for bands of a number, and for a pair of findings."""

import bisect
from dataclasses import dataclass
from typing import Literal, Self

from pydantic import Field, model_validator

from thyroscope.io.documents import Record
from thyroscope.io.errors import InputError
from thyroscope.io.values import agreed, span

Value = tuple[str, ...] | float | None
"""The words that apply, a number, or a blank."""

Reading = Literal["lexicon", "yes-no", "plain"]
"""How the text of a cell becomes words."""


@dataclass(frozen=True)
class Contribution:
    input: str
    finding: str | None
    """None for a blank."""
    points: int | None
    points_min: int
    points_max: int

    def __str__(self) -> str:
        return f"{self.input} {self.finding or 'not given'}: {span(self.points_min, self.points_max)}"

    @classmethod
    def known(cls, input: str, finding: str, points: int) -> Self:
        return cls(input, finding, points, points, points)

    @classmethod
    def blank(cls, input: str, lowest: int, highest: int) -> Self:
        return cls(input, None, agreed([lowest, highest]), lowest, highest)


class _OfOneInput(Record):
    input: str
    usual_points: int = 0
    """The fitting cohort's mean. It stands in for a blank where a statistic needs one total."""

    @property
    def inputs(self) -> tuple[str, ...]:
        return (self.input,)


class Words(_OfOneInput):
    """Points for each word of one input."""

    kind: Literal["words"] = "words"
    points: dict[str, int] = Field(min_length=1)
    summed: bool = False
    """Whether several words can apply at once."""
    reading: Reading = "plain"

    def rows(self) -> dict[str, int]:
        return self.points

    def rows_met(self, words: Value) -> list[str] | None:
        if words is None:
            return None
        if not isinstance(words, tuple) or (len(words) > 1 and not self.summed) or not {*words} <= self.points.keys():
            given = "+".join(words) if isinstance(words, tuple) else words
            raise InputError(
                f"the card has no points for {self.input} {given!r}, which its cohort lacked. "
                f"It knows: {', '.join(self.points)}."
            )
        return [str(word) for word in words]

    def contributions(self, words: Value) -> list[Contribution]:
        if (met := self.rows_met(words)) is not None:
            return [Contribution.known(self.input, word, self.points[word]) for word in met]
        points = self.points.values()
        if self.summed:
            return [Contribution.blank(self.input, sum(min(p, 0) for p in points), sum(max(p, 0) for p in points))]
        return [Contribution.blank(self.input, min(points), max(points))]


class Bands(_OfOneInput):
    """Points for each band of a number. A value on an edge belongs to the band above it."""

    kind: Literal["bands"] = "bands"
    edges: list[float]
    points: list[int]
    allowed: tuple[float, float] | None = None
    """A value outside this must be on another scale, and is refused."""
    only: tuple[float, float] | None = None
    """The two codes of an input that had no other value, such as a CAD's diagnosis as 0 or 1."""

    @model_validator(mode="after")
    def _check_bands(self) -> Self:
        if len(self.points) != len(self.edges) + 1 or self.edges != sorted(set(self.edges)):
            raise ValueError("edges must rise, and there must be one more points than edges")
        if self.only and len(self.edges) > 1:
            raise ValueError("two codes need one edge")
        return self

    def rows(self) -> dict[str, int]:
        return {self._name(band): points for band, points in enumerate(self.points)}

    def rows_met(self, number: Value) -> list[str] | None:
        return None if number is None else [self._name(self._band(number))]

    def contributions(self, number: Value) -> list[Contribution]:
        if number is None:
            return [Contribution.blank(self.input, min(self.points), max(self.points))]
        points = self.points[self._band(number)]
        return [Contribution.known(self.input, f"{number:g}", points)]

    def _band(self, number: tuple[str, ...] | float) -> int:
        if isinstance(number, tuple):
            raise InputError(f"the card takes a number for {self.input}, not {'+'.join(number)!r}.")
        if self.only and number not in self.only:
            raise InputError(f"the card takes {self.input} as {self.only[0]:g} or {self.only[1]:g}, not {number:g}.")
        if self.allowed and not self.allowed[0] <= number <= self.allowed[1]:
            scale = span(*self.allowed)
            raise InputError(f"{self.input} {number:g} is outside the card's scale, {scale}. Check its unit.")
        return bisect.bisect_right(self.edges, number)

    def _name(self, band: int) -> str:
        if not self.edges:
            return "any"
        if self.only:
            return f"{self.only[band]:.10g}"
        if band == len(self.edges):
            return f"{self.edges[-1]:.10g} or more"
        return (f"{self.edges[band - 1]:.10g} to " if band else "") + f"under {self.edges[band]:.10g}"


class Finding(Record):
    """Something that a row has or lacks: any of some words, or a number on one side of an edge."""

    input: str
    words: tuple[str, ...] = ()
    at_least: float | None = None
    under: float | None = None

    @model_validator(mode="after")
    def _check_one_test(self) -> Self:
        if bool(self.words) + (self.at_least is not None) + (self.under is not None) != 1:
            raise ValueError("give one of words, at_least and under")
        return self

    def __str__(self) -> str:
        if self.words:
            return f"{self.input} {' or '.join(self.words)}"
        return f"{self.input} " + (
            f"{self.at_least:.10g} or more" if self.under is None else f"under {self.under:.10g}"
        )

    def holds(self, value: Value) -> bool | None:
        if value is None:
            return None
        if isinstance(value, tuple):
            return not {*value}.isdisjoint(self.words)
        return (self.at_least is not None and value >= self.at_least) or (self.under is not None and value < self.under)


class Pair(Record):
    """Further points where two findings come together."""

    kind: Literal["pair"] = "pair"
    findings: tuple[Finding, Finding]
    points: int
    usual_points: int = 0

    @property
    def input(self) -> str:
        return " and ".join(self.inputs)

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(finding.input for finding in self.findings)

    def rows(self) -> dict[str, int]:
        return {", with ".join(map(str, self.findings)): self.points}

    def rows_met(self, *values: Value) -> list[str] | None:
        holds = list(map(Finding.holds, self.findings, values, strict=True))
        return [] if False in holds else None if None in holds else list(self.rows())

    def contributions(self, *values: Value) -> list[Contribution]:
        if (met := self.rows_met(*values)) is not None:
            return [Contribution.known(self.input, name, self.points) for name in met]
        return [Contribution.blank(self.input, min(self.points, 0), max(self.points, 0))]


Term = Words | Bands | Pair
