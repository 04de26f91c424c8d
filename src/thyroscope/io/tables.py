"""The one reader of CSV and xlsx tables, as people save them.

Cells stay text. The caller says which columns it knows, and those names find both the header row
and the separator, so nothing about the file is guessed.
"""

import csv
import difflib
import itertools
import sys
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from thyroscope.io.columnwise import uncollected
from thyroscope.io.errors import InputError, located, reading
from thyroscope.io.mapping import Source, read_mapping, sources_in
from thyroscope.io.table_files import HEADER_WITHIN_ROWS, MAX_BYTES, Lines, check_row_count, is_workbook, ways_to_read
from thyroscope.io.values import squeeze

_Translation = tuple[Callable[..., str], list[int]]
"""What makes a translated cell, from the cells at these places."""

MAX_CELLS = 30_000_000


class Row(NamedTuple):
    number: int
    """The line of the file, or the row of the sheet, from 1."""
    cells: list[str]
    """One for each column of the header: the file's own as typed, and then any translated ones."""
    surplus: Sequence[str]
    """Filled cells to the right of the header."""

    @property
    def problem(self) -> str | None:
        if not self.surplus:
            return None
        return (
            f"more cells than the header has ({', '.join(self.surplus)}), so the columns may have shifted. "
            "Put quotes around any value that contains the separator, such as a decimal comma."
        )


@dataclass(frozen=True)
class Table:
    path: Path
    own_header: list[str]
    header: list[str]
    """As it is read. A column that was translated has no name here."""
    rows: list[Row]
    columns: dict[str, int]
    """Where each known column stands in the header."""
    grouping_marks: str
    """The marks that could separate thousands in this file's numbers."""
    mapped: tuple[str, ...]
    """The columns that a mapping gave."""

    def texts(self, name: str) -> list[str]:
        """Down a known column, which is blank if the table lacks it."""
        index = self.columns.get(name)
        return [""] * len(self.rows) if index is None else [row.cells[index] for row in self.rows]

    def record(self, row: Row) -> dict[str, str]:
        """The row's text in each known column."""
        if row.problem:
            raise InputError(row.problem)
        return {name: row.cells[index].strip() for name, index in self.columns.items()}

    def parse[Value](self, parse_record: Callable[[dict[str, str]], Value]) -> list[Value]:
        """Parse every row, stopping at the first bad one."""
        values = []
        for row in self.rows:
            with located(f"{self.path}, row {row.number}"):
                values.append(parse_record(self.record(row)))
        return values


@dataclass(frozen=True)
class _Reading:
    """One way to read a file (a separator, or a sheet), advanced to just below its likeliest header."""

    name: str
    header: list[str]
    known: int
    lines: Lines


def read_table(
    path: Path,
    *,
    required: Sequence[str],
    optional: Sequence[str] = (),
    synonyms: Mapping[str, str] | None = None,
    sheet: str | None = None,
    mapping: str | Path | None = None,
    if_missing: str = "",
) -> Table:
    """Read a CSV or xlsx file whose header has the `required` columns.

    `synonyms` maps other headings to columns, and `mapping` is the file of a clinic's own headings and words.
    `if_missing` is further advice for a header that lacks a column.
    """
    names = {squeeze(heading): name for heading, name in (synonyms or {}).items()}
    names |= {squeeze(name): name for name in (*required, *optional)}
    sources = read_mapping(Path(mapping)) if mapping else {}
    sought = (
        _in_cm(names) | names | {squeeze(heading): heading for source in sources.values() for heading in source.column}
    )
    with reading(path, "a CSV or xlsx table", max_bytes=MAX_BYTES):
        readings = [_find_header(name, lines, sought) for name, lines in ways_to_read(path, sheet).items()]
        best = max(readings, key=lambda each: (each.known, 0 if each.known else len(each.header)))
        header, translations = _translate_header(best.header, sources, names)
        columns = _find_columns(header, names)
        if missing := ", ".join(name for name in required if name not in columns):
            found = "The header has" if best.known else "No header row was found. The fullest row near the top has"
            headings = textwrap.shorten(", ".join(filter(None, best.header)), 1000) or "nothing"
            raise InputError(f"no column for {missing}. {found}: {headings}. Add or rename it. {if_missing}".strip())
        needed = {sought.get(squeeze(each)) for name in required for each in _headings_of(name, sources)}
        rivals = [each.name for each in readings if {sought.get(squeeze(cell)) for cell in each.header} >= needed]
        if is_workbook(path) and len(rivals) > 1:
            raise InputError(f"several sheets hold such a table ({', '.join(rivals)}). Choose one with --sheet.")
        if not (rows := _read_rows(best.header, best.lines)):
            raise InputError("the table has a header but no rows.")
    _translate_rows(rows, translations, columns.values())
    return Table(path, best.header, header, rows, columns, ",." if best.name == ";" else ",", tuple(sources))


def _in_cm(names: Mapping[str, str]) -> dict[str, str]:
    return {squeeze(name.removesuffix("mm") + "cm"): name for name in names.values() if name.endswith("_mm")}


def _headings_of(name: str, sources: Mapping[str, Source]) -> list[str]:
    return sources[name].column if name in sources else [name]


def _translate_header(
    own: list[str], sources: Mapping[str, Source], names: Mapping[str, str]
) -> tuple[list[str], list[_Translation]]:
    """Translated columns come last, and hide those that they stand for. A heading in cm translates itself."""

    def meaning(heading: str) -> str:
        return names.get(squeeze(heading), heading)

    in_cm, mapped = _in_cm(names), {squeeze(meaning(name)) for name in sources}
    entries = [(meaning(name), source) for name, source in sources.items()]
    entries += [
        (name, Source(column=[heading], unit="cm"))
        for heading in own
        if (name := in_cm.get(squeeze(heading))) and squeeze(name) not in mapped and name not in map(meaning, own)
    ]
    translations = [(source.translator(name), sources_in(own, name, source)) for name, source in entries]
    used = {place for _, places in translations for place in places}
    shown = ["" if index in used or squeeze(meaning(each)) in mapped else each for index, each in enumerate(own)]
    return [*shown, *(name for name, _ in entries)], translations


def _translate_rows(rows: list[Row], translations: list[_Translation], known: Iterable[int]) -> None:
    """A footnote stays empty, whatever the mapping says that an empty cell means."""
    read = {place for _, places in translations for place in places}
    read |= {place for place in known if place < len(rows[0].cells)}
    for cells in (row.cells for row in rows if translations):
        if any(cells[place].strip() for place in read):
            cells += [translate(*map(cells.__getitem__, places)) for translate, places in translations]
        else:
            cells += [""] * len(translations)


def _find_header(name: str, lines: Lines, names: Mapping[str, str]) -> _Reading:
    top: list[tuple[int, list[str]]] = []
    try:
        top.extend(itertools.islice(lines, HEADER_WITHIN_ROWS))
    except (InputError, csv.Error) as error:  # it matters only if this turns out to be the right separator
        lines = _failing(error)
    known = [len({names[key] for key in map(squeeze, cells) if key in names}) for _, cells in top]
    if not any(known):
        return _Reading(name, max(([*filter(None, cells)] for _, cells in top), key=len, default=[]), 0, lines)
    index = known.index(max(known))
    return _Reading(name, top[index][1], known[index], itertools.chain(top[index + 1 :], lines))


def _failing(error: Exception) -> Lines:
    yield from ()
    raise error


def _find_columns(header: list[str], names: Mapping[str, str]) -> dict[str, int]:
    columns: dict[str, int] = {}
    for index, heading in enumerate(header):
        name = names.get(squeeze(heading))
        if name in columns:
            raise InputError(f"columns {header[columns[name]]!r} and {heading!r} both give {name}. Remove one.")
        if name:
            columns[name] = index
    absent = [key for key, name in names.items() if name not in columns]
    for heading in header:
        if squeeze(heading) not in names and (close := difflib.get_close_matches(squeeze(heading), absent, 1, 0.88)):
            raise InputError(
                f"column {heading!r} looks like a misspelling of {names[close[0]]!r}. "
                "Correct it, or give it a clearly different name."
            )
    return columns


@uncollected()
def _read_rows(header: list[str], lines: Iterable[tuple[int, list[str]]]) -> list[Row]:
    width = len(header)
    rows = []
    for number, cells in lines:
        if not "".join(cells).strip() or cells == header:
            continue
        cells = [*map(sys.intern, cells)]  # most repeat, so this saves memory and time
        if len(cells) == width:
            rows.append(Row(number, cells, ()))
        else:
            surplus = [cell for cell in cells[width:] if cell.strip()]
            rows.append(Row(number, cells[:width] + [""] * (width - len(cells)), surplus))
        check_row_count(len(rows))
        if len(rows) * width > MAX_CELLS:
            raise InputError(f"more than the limit of {MAX_CELLS:,} cells. Remove columns, or split it.")
    return rows
