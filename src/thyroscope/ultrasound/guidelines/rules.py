"""The terms in which each guideline is written down."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from thyroscope.ultrasound.context import Context
from thyroscope.ultrasound.findings import Findings


class Action(StrEnum):
    NONE = "none"
    FOLLOW_UP = "follow-up"
    OPTIONAL = "optional"
    FNA = "fna"
    UNDETERMINED = "undetermined"


@dataclass(frozen=True)
class Size:
    """A size threshold with its operator. Sizes are never rounded before they are compared."""

    mm: float
    inclusive: bool

    def reached_by(self, size_mm: float) -> bool:
        return size_mm >= self.mm if self.inclusive else size_mm > self.mm

    def __str__(self) -> str:
        return f"{'from' if self.inclusive else 'above'} {self.mm:g} mm"


def at_least(mm: float) -> Size:
    return Size(mm, inclusive=True)


def above(mm: float) -> Size:
    return Size(mm, inclusive=False)


ANY_SIZE = above(0)


@dataclass(frozen=True)
class Category:
    """One row of a guideline's table. A missing threshold means never."""

    risk_percent: tuple[float, float] | None
    fna: Size | None = None
    fna_if_high_risk: Size | None = None
    """The lower threshold that applies where the guideline's `is_high_risk` holds."""
    optional: Size | None = None
    follow: Size | None = None
    rescan: str | None = None
    has_advice: bool = True

    @property
    def highly_suspicious(self) -> bool:
        """Its risk can exceed one half, as each guideline's top category does."""
        return self.risk_percent is not None and self.risk_percent[1] > 50

    def actions(self, size_mm: float, *, high_risk: bool) -> frozenset[Action]:
        if not self.has_advice:
            return frozenset({Action.FNA, Action.FOLLOW_UP})
        ladder = (
            (self.fna, Action.FNA),
            (self.fna_if_high_risk if high_risk else None, Action.FNA),
            (self.optional, Action.OPTIONAL),
            (self.follow, Action.FOLLOW_UP),
        )
        return frozenset({next((action for size, action in ladder if size and size.reached_by(size_mm)), Action.NONE)})

    def size_rule(self, *, high_risk: bool) -> str:
        if not self.has_advice:
            return "the guideline gives no advice for this pattern"
        steps = {"FNA": (high_risk and self.fna_if_high_risk) or self.fna, "optional FNA": self.optional}
        steps["follow-up"] = None if self.follow == ANY_SIZE else self.follow
        return ", ".join(f"{name} {size}" for name, size in steps.items() if size) or "no FNA at any size"


class Rating(NamedTuple):
    category: str
    findings: tuple[str, ...]
    """What led to the category."""
    points: int | None = None


@dataclass(frozen=True)
class Guideline:
    name: str
    categories: Mapping[str, Category]
    """From the least suspicious to the most."""
    rate: Callable[[Findings], Rating]
    is_high_risk: Callable[[Findings, Context], bool] = lambda findings, context: False
    scores_indeterminate: bool = False
    """Without a rule for `indeterminate` findings, they are left open like blanks."""
    scores_undetermined_foci: bool = False
    """Without a rule for punctate foci of undetermined significance, they may or may not be microcalcifications."""
    needs_contour: bool = False
    """Extension is no sign of its own here, so given alone it leaves open whether the margin is irregular."""


def present(signs: Mapping[str, bool]) -> tuple[str, ...]:
    return tuple(name for name, seen in signs.items() if seen)
