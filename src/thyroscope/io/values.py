"""Words and numbers as people type them."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache

from thyroscope.io.errors import InputError

_UNKNOWN = {"", "-", "--", "?", "na", "n/a", "n.a.", "nan", "null", "unknown", "not available", "not recorded"}
_NUMBER = re.compile(r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d{1,3})?)\s*([a-z]*)")
_CHANGES_MEANING = re.compile(r"[?<>]|^\s*-")  # as in "solid?" and "-1"
_LOOKS_GROUPED = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")


def fold(text: str) -> str:
    """`text` in one case and one Unicode form, without outer spaces. Ids are compared this way."""
    return unicodedata.normalize("NFKC", text).casefold().strip()


@lru_cache(maxsize=4096)
def squeeze(text: str) -> str:
    """The letters and digits of `text` in one case, so that spacing and punctuation do not matter."""
    return re.sub(r"[\W_]+", "", fold(text))


def is_blank(text: str) -> bool:
    """Whether a cell says "not known", by being empty or in the usual words."""
    return fold(text) in _UNKNOWN


def agreed[Meaning](values: Iterable[Meaning]) -> Meaning | None:
    """The one value that all possible answers share, or None where a blank leaves them different."""
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None


def span(low: float, high: float) -> str:
    """In words, because a spreadsheet takes 5-20 for a date."""
    return f"{low:g}" if low == high else f"{low:g} to {high:g}"


def percent(probability: float) -> str:
    """Never rounded to a certainty."""
    if not 0.001 <= probability <= 0.999:
        return "under 0.1%" if probability < 0.5 else "over 99.9%"
    return f"{probability:.1%}"


class Vocabulary[Meaning]:
    """The words allowed for one input, each with its synonyms."""

    def __init__(self, synonyms: Mapping[Meaning, Iterable[str]]) -> None:
        self.words = [str(meaning) for meaning in synonyms]
        self._meanings = {
            squeeze(word): meaning for meaning, others in synonyms.items() for word in (str(meaning), *others)
        }

    def closest(self, text: str) -> Meaning | None:
        """The meaning of `text`, or of the word that it seems to misspell."""
        close = difflib.get_close_matches(squeeze(text), self._meanings, n=1, cutoff=0.75)
        return self._meanings[close[0]] if close else None

    def parse(self, text: str) -> Meaning:
        key = squeeze(text)
        if key in self._meanings and not _CHANGES_MEANING.search(text):
            return self._meanings[key]
        hint = f" Did you mean '{close}'?" if (close := self.closest(text)) else ""
        raise InputError(f"{text.strip()!r} is not a known term.{hint} Use one of: {', '.join(self.words)}.")


_YES_NO = Vocabulary({"yes": ["y", "true", "1", "x", "present"], "no": ["n", "false", "0", "absent", "none"]})


def parse_yes_no(text: str) -> bool:
    return _YES_NO.parse(text.strip().removesuffix(".0")) == "yes"


_PATHOLOGY = Vocabulary({"malignant": ["1", "yes", "y", "true"], "benign": ["0", "no", "n", "false"]})


def without_zero_decimals(text: str) -> str:
    """A spreadsheet may save the code 1 as 1.0 or 1,00."""
    return re.sub(r"[.,]0+$", "", text.strip())


def parse_malignant(text: str) -> bool:
    return _PATHOLOGY.parse(without_zero_decimals(text)) == "malignant"


def open_grouping_marks(texts: Iterable[str], marks: str) -> str:
    """Those of `marks` that no number in a column shows to be a decimal mark, as 0,421 or 12,5 would."""
    numbers = [match[1].lstrip("+-") for text in texts if (match := _NUMBER.fullmatch(fold(text)))]
    plain = "".join(number for number in numbers if not _LOOKS_GROUPED.fullmatch(number))
    return "".join(mark for mark in marks if mark not in plain)


@dataclass(frozen=True)
class Quantity:
    """A number with the range that it may take and the units that may be typed after it."""

    low: float
    high: float
    unit: str = ""
    other_units: Mapping[str, int] = field(default_factory=dict)
    """How many of `unit` make one of each."""

    def parse_exact(self, text: str, *, grouping_marks: str = ",") -> Decimal:
        """Read a decimal point or comma. `grouping_marks` are those that could also separate thousands."""
        match = _NUMBER.fullmatch(fold(text))
        factors = {"": 1, self.unit: 1, **self.other_units}
        if not match or match[2] not in factors:
            raise InputError(f"{text.strip()!r} is not a number. Type one like 12.5 or 12,5.")
        value = Decimal(match[1].replace(",", ".")) * factors[match[2]]
        grouped = _LOOKS_GROUPED.fullmatch(match[1])
        if grouped and grouped[1] in grouping_marks and value * 1000 <= self.high:
            raise InputError(f"{text.strip()!r} could be {value} or {value * 1000:.0f}. Leave out thousands marks.")
        if not self.low <= float(value) <= self.high:
            allowed = f"{span(self.low, self.high)} {self.unit}".strip()
            raise InputError(f"{text.strip()!r} is outside the allowed range, {allowed}. Check the value and its unit.")
        return value

    def parse_sides(self, text: str) -> tuple[Decimal, ...]:
        """Such as `12 x 10 x 8`, where a unit at the end stands for all."""
        parts = [part.strip() for part in re.split("[x*\N{MULTIPLICATION SIGN}]", text.lower())]
        unit = next((each for each in self.other_units if parts[-1].endswith(each)), "")
        return tuple(self.parse_exact(part if part[-1:].isalpha() else part + unit) for part in parts)

    def parse_largest(self, text: str) -> float:
        return float(max(self.parse_sides(text)))

    def parse(self, text: str, *, grouping_marks: str = ",") -> float:
        return float(self.parse_exact(text, grouping_marks=grouping_marks))
