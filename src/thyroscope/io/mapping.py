"""A clinic's own headings and words, translated into thyroscope's as a table is read."""

import tomllib
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import ConfigDict, Field, field_validator

from thyroscope.io.documents import MAX_DOCUMENT_BYTES, Record, parse_as
from thyroscope.io.errors import InputError, reading
from thyroscope.io.values import fold, is_blank, without_zero_decimals

Words = dict[str, str]


class Source(Record):
    """Where one of thyroscope's columns comes from."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    column: list[str]
    unit: Literal["mm", "cm"] | None = None
    blank: str = ""
    """What an empty cell means."""
    words: dict[str, str | Words] = Field(default_factory=dict)
    """The meaning of each word. Under a heading stand those of that column alone."""

    @field_validator("column", mode="before")
    @classmethod
    def _as_list(cls, column: object) -> object:
        return column if isinstance(column, list) else [column]

    def translator(self, name: str) -> Callable[..., str]:
        """From one cell for each of `column` to the cell of thyroscope's column `name`."""
        shared = {word: meaning for word, meaning in self.words.items() if isinstance(meaning, str)}
        own = {fold(heading): words for heading, words in self.words.items() if isinstance(words, dict)}
        if stray := own.keys() - {*map(fold, self.column)}:
            raise InputError(f"the mapping's [{name}] has words for {min(stray)!r}, which is none of its columns.")
        if self.unit and not name.endswith("_mm"):
            raise InputError(f"the mapping's [{name}] has a unit, and only diameters take one. Remove it.")
        meanings = [
            {"": self.blank} | {_key(word): meaning for word, meaning in (shared | own.get(fold(each), {})).items()}
            for each in self.column
        ]

        @cache
        def translate(*cells: str) -> str:
            parts = [known.get(_key(cell), cell.strip()) for known, cell in zip(meanings, cells, strict=True)]
            if not parts or any(map(is_blank, parts)):  # the missing part could be the largest, or the worst
                return "" if parts else self.blank
            if name.endswith("_mm"):
                return " x ".join(each + (self.unit or "") * each[-1].isdigit() for each in parts)
            return "+".join(dict.fromkeys(each for each in parts if fold(each) != "none")) or "none"

        return translate


def _key(word: str) -> str:
    """Punctuation is kept, since + and - or <1 and >1 are codes of their own."""
    return " ".join(fold(without_zero_decimals(word)).split())


def read_mapping(path: Path) -> dict[str, Source]:
    with reading(path, "a TOML mapping", max_bytes=MAX_DOCUMENT_BYTES):
        try:
            entries = tomllib.loads(path.read_text("utf-8-sig"))
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{error}. Put each heading and word in straight double quotes.") from error
        if entries.pop("format_version", 1) != 1:
            raise InputError("this thyroscope reads mappings of format version 1. Upgrade thyroscope.")
        fix = "An entry has a column, and may have a unit, a blank and words."
        return {
            name: parse_as(
                Source, {"column": name} | (entry if isinstance(entry, dict) else {"column": entry}), fix, name
            )
            for name, entry in entries.items()
        }


def sources_in(header: Sequence[str], name: str, source: Source) -> list[int]:
    places = []
    for heading in source.column:
        found = [index for index, each in enumerate(header) if _key(each) == _key(heading)]
        if len(found) != 1:
            raise InputError(
                f"the mapping takes {name} from {heading!r}, and {len(found) or 'no'} columns have that heading. "
                f"The header has: {', '.join(filter(None, header))}."
            )
        places += found
    return places
