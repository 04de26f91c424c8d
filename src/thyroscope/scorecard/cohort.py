"""Labelled rows, held by column, with what is known of each input before any fitting."""

import hashlib
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from thyroscope.scorecard.terms import Reading, Value

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Step:
    """One step up a guideline's scale, which can only raise the risk."""

    words: tuple[str, ...]
    """Those that take the step."""
    points: float
    """The guideline's, for this step alone."""


@dataclass(frozen=True)
class Prior:
    """What is known of an input before any data. The default knows nothing."""

    words: tuple[str, ...] = ()
    """Every word of a graded input, whether or not a cohort has it."""
    steps: tuple[Step, ...] = ()
    summed: bool = False
    reading: Reading = "plain"
    rising: bool = False
    """A larger number never means less risk."""
    allowed: tuple[float, float] | None = None

    @property
    def ordered(self) -> bool:
        return self.rising or bool(self.steps)


@dataclass(frozen=True)
class Column:
    name: str
    values: Sequence[Value]
    """Each distinct one."""
    codes: Indices
    """Each row's place in `values`."""
    prior: Prior

    @cached_property
    def is_number(self) -> bool:
        return any(isinstance(value, float) for value in self.values)

    @cached_property
    def numbers(self) -> Floats:
        """Of each row, with NaN for a blank."""
        return np.asarray(np.array(self.values, float)[self.codes])

    @cached_property
    def blank(self) -> Flags:
        return np.array([value is None for value in self.values])[self.codes]

    @cached_property
    def words(self) -> list[str]:
        used = {word for value in self.values if isinstance(value, tuple) for word in value}
        return list(self.prior.words) or sorted(used)

    @cached_property
    def summed(self) -> bool:
        return self.prior.summed or any(isinstance(value, tuple) and len(value) > 1 for value in self.values)

    def take(self, rows: Indices) -> Self:
        return replace(self, codes=self.codes[rows])


@dataclass(frozen=True)
class Cohort:
    columns: dict[str, Column]
    malignant: Flags
    patients: Indices

    def __len__(self) -> int:
        return len(self.malignant)

    def take(self, rows: Indices) -> Self:
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return replace(self, columns=columns, malignant=self.malignant[rows], patients=self.patients[rows])

    def digest(self) -> str:
        columns = [(each.name, each.values, each.codes.tobytes(), each.prior) for each in self.columns.values()]
        return hashlib.sha256(repr((columns, self.malignant.tobytes(), self.patients.tobytes())).encode()).hexdigest()

    def only(self, names: Iterable[str]) -> Self:
        return replace(self, columns={name: self.columns[name] for name in names})


def tally(cases: Indices, malignant: Flags, count: int) -> Indices:
    """Cases x (benign, malignant)."""
    return np.bincount(2 * cases + malignant, minlength=2 * count).reshape(count, 2)


def factorise[Key: Hashable](items: Iterable[Key]) -> tuple[list[Key], Indices]:
    """The distinct items in order of appearance, and each item's place among them."""
    places: dict[Key, int] = {}
    codes = np.array([places.setdefault(item, len(places)) for item in items], np.intp)
    return list(places), codes
