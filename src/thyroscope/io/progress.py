"""How long jobs report their progress without knowing who shows it."""

from collections.abc import Iterable
from typing import Protocol


class Progress(Protocol):
    def __call__[Item](self, items: Iterable[Item], total: int, doing: str, /) -> Iterable[Item]:
        """Pass `items` through, showing how many of `total` are done."""


def silent[Item](items: Iterable[Item], total: int, doing: str, /) -> Iterable[Item]:
    return items


def renamed(progress: Progress, doing: str) -> Progress:
    """Says `doing`, whatever the job calls itself."""
    return lambda items, total, _: progress(items, total, doing)
