"""What a column of text holds (the lexicon's words, numbers, yes or no, or plain categories), and its values."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from thyroscope.io.errors import InputError, located
from thyroscope.io.values import Quantity, fold, open_grouping_marks, parse_malignant, parse_yes_no
from thyroscope.scorecard.cohort import Column, Prior, Step, factorise
from thyroscope.scorecard.terms import Reading, Value
from thyroscope.studies.sheets import Sheet, TextColumn
from thyroscope.ultrasound import lexicon, priors
from thyroscope.ultrasound.nodule import DESCRIPTORS, DIAMETER, YEARS, check_size_unit, parse_input

_ANY_NUMBER = Quantity(-1e15, 1e15)
_SIZE = replace(DIAMETER, low=0)
_BETWEEN_WORDS = re.compile(r"(?<=[^\s+])\s*\+\s*(?=[^\s+])")  # but not the sign in ER+ or 2+
_WITHIN_WORD = re.compile(r"(?<=[^\W\d])[\s_-]+(?=[^\W\d])|\s+")
_RARE_SHARE = 0.02
_CAD_SCALE_MARGIN = 0.5


def read_column(
    sheet: Sheet, text: TextColumn, reading: Reading | None, *, diagnosis: bool = False
) -> tuple[Column, dict[int, str]]:
    """The column, and by row what is wrong with any cell.

    A `reading` of None is for numbers. Those of a `diagnosis` may be given as benign and malignant, for 0 and 1.
    """
    parsed, errors = text.parse(_parser(sheet, text, reading, diagnosis))
    values, places = factorise(parsed)
    column = Column(text.name, values, places[text.codes], Prior(reading=reading or "plain"))
    if reading == "lexicon" and text.name in DESCRIPTORS:
        steps = tuple(Step(tuple(map(str, words)), points) for words, points in priors.steps(text.name))
        words = tuple(lexicon.VOCABULARIES[text.name].words)
        column = replace(column, prior=Prior(words, steps, summed=text.name == "foci", reading=reading))
    if text.name == "cad_score" and column.is_number:
        low, high = float(np.nanmin(column.numbers)), float(np.nanmax(column.numbers))
        margin = _CAD_SCALE_MARGIN * (high - low)
        column = replace(column, prior=Prior(rising=True, allowed=(round(low - margin, 3), round(high + margin, 3))))
    if reading == "lexicon" and text.name == "foci" and (apart := sheet.find("macrocalcification")):
        present, more_errors = apart.parse(parse_yes_no)
        merged = [
            tuple(sorted(lexicon.with_macrocalcification(each))) if isinstance(each, tuple) else None for each in values
        ]
        codes = column.codes + len(values) * np.array([bool(each) for each in present])[apart.codes]
        return replace(column, values=[*values, *merged], codes=codes), more_errors | errors
    return column, errors


def recognise(sheet: Sheet, text: TextColumn) -> tuple[Column, list[str]]:
    """The column in the first reading that fits it, with any of its words that keep it out of the lexicon.

    A stray cell among numbers, or a misspelling among the lexicon's words, is an error.
    """
    outside: list[str] = []
    counts = np.bincount(text.codes)
    filled = sum(count for each, count in zip(text.texts, counts, strict=True) if each)
    if vocabulary := lexicon.VOCABULARIES.get(text.name):
        column, errors = read_column(sheet, text, "lexicon")
        if not errors:
            return column, []
        unread = {text.codes[row] for row in errors}
        slips = {
            code
            for code in unread
            if counts[code] <= max(_RARE_SHARE * filled, 1)
            and (not text.texts[code] or all(map(vocabulary.closest, lexicon.JOINERS.split(text.texts[code]))))
        }
        if len(errors) * 2 < filled:
            sheet.stop_at_first({row: error for row, error in errors.items() if text.codes[row] in slips})
        outside = sorted(text.texts[code] for code in unread)

    numbers, errors = read_column(sheet, text, None, diagnosis=text.name.startswith("cad_score"))
    if not errors:
        return numbers, outside
    _, not_numbers = text.parse(partial(_ANY_NUMBER.parse, grouping_marks=""))
    many = sum(value is not None for value in numbers.values) > 10
    if not not_numbers or (many and len(errors) * 2 < filled):
        sheet.stop_at_first(errors)
    answers, errors = read_column(sheet, text, "yes-no")
    return (read_column(sheet, text, "plain")[0] if errors else answers), outside


def _parser(sheet: Sheet, text: TextColumn, reading: Reading | None, diagnosis: bool) -> Callable[[str], Value]:
    if reading == "lexicon":
        return lambda cell: priors.card_words(text.name, parse_input(text.name, cell))
    if reading == "yes-no":
        return lambda cell: ("yes" if parse_yes_no(cell) else "no",)
    if reading == "plain":
        return _plain_words
    if text.name == "age":
        return YEARS.parse
    if text.name == "size_mm":
        with located(sheet.source):
            check_size_unit(text.heading, dict(zip(text.texts, np.bincount(text.codes).tolist(), strict=False)))
        return _SIZE.parse_largest
    if diagnosis and {fold(each) for each in text.texts} <= {"", "benign", "malignant"}:
        return lambda cell: float(parse_malignant(cell))
    return partial(_ANY_NUMBER.parse, grouping_marks=open_grouping_marks(text.texts, sheet.grouping_marks))


def _plain_words(cell: str) -> tuple[str, ...]:
    words = {_WITHIN_WORD.sub(" ", part).removesuffix(".") for part in _BETWEEN_WORDS.split(fold(cell))}
    if not all(words):
        raise InputError(f"{cell!r} is not a word.")
    return tuple(sorted(words))


def read_like(sheet: Sheet, other: Column) -> Column:
    """The column of this name, read as `other` was. A bad cell is an error."""
    reading = None if other.is_number else other.prior.reading
    column, errors = read_column(sheet, sheet.require(other.name), reading, diagnosis=set(other.values) <= {0, 1, None})
    sheet.stop_at_first(errors)
    return column
