"""Formulas down a table's columns, worked out once for each distinct case."""

import gc
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from thyroscope.io.errors import InputError


@contextmanager
def uncollected() -> Iterator[None]:
    """A large table is millions of objects and no garbage, so searching it for some would take a third of the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def once_each(formula: Callable[..., object], *columns: Iterable[Hashable]) -> list[Any]:
    """Like `map`. As in a spreadsheet, a bad cell's error takes the place of every result that rests on it."""

    @cache
    def attempt(*cells: Hashable) -> object:
        for cell in cells:
            if type(cell) is InputError:
                return cell
        try:
            return formula(*cells)
        except InputError as error:
            return InputError(str(error))

    return list(map(attempt, *columns, strict=True))
