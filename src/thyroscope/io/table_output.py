"""Result tables, written so that a spreadsheet never takes the user's text for a formula."""

import csv
import itertools
import re
import tempfile
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from types import SimpleNamespace

from thyroscope.io.errors import InputError
from thyroscope.io.files import require_another_file, whole_file
from thyroscope.io.tables import Table
from thyroscope.io.values import squeeze

Cell = str | int | float | None
Parts = Sequence[Sequence[Cell]]
"""Of one row. All but the first are tuples."""

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_HARMLESS = re.compile(r"[+-]+|[+-]?[\d.,]+([eE][+-]?\d+)?")


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """Write an xlsx workbook if `path` ends in .xlsx, and UTF-8 CSV otherwise."""
    _write(path, header, zip(rows))


def write_extended(path: Path, table: Table, added: Sequence[str], *parts: Iterable[tuple[Cell, ...]]) -> None:
    """Write `table`'s rows with more columns. An input column named like an added one is kept as `input_<name>`.

    Each of `parts` gives some of the added cells, row by row. A part that many rows share is formatted once.
    """
    require_another_file(path, table.path)
    taken = {squeeze(name) for name in added}
    header = []
    for name in table.own_header:
        while name and squeeze(name) in taken:
            name = f"input_{name}"
        taken |= {squeeze(name)} - {""}
        header.append(name)
    _write(path, [*header, *added], zip((row.cells[: len(header)] for row in table.rows), *parts, strict=True))


def _write(path: Path, header: Sequence[str], rows: Iterable[Parts]) -> None:
    with whole_file(path) as staging:
        (_write_xlsx if path.suffix.lower() == ".xlsx" else _write_csv)(staging, itertools.chain([[header]], rows))


@lru_cache(4096, typed=True)
def _inert(cell: Cell) -> Cell:
    if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) and not _HARMLESS.fullmatch(cell):
        return f"'{cell}"
    return cell


def _write_csv(path: Path, rows: Iterable[Parts]) -> None:
    line_of = csv.writer(SimpleNamespace(write=str)).writerow

    def text_of(cells: Sequence[Cell]) -> str:
        return str(line_of(map(_inert, cells))).removesuffix("\r\n")

    shared_text_of = lru_cache(65_536)(text_of)
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(",".join([text_of(own), *map(shared_text_of, more)]) + "\r\n" for own, *more in rows)


def _write_xlsx(path: Path, rows: Iterable[Parts]) -> None:
    import xlsxwriter

    with (
        tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as scratch,  # as private as the output
        path.open("wb") as file,
        xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}) as book,
    ):
        sheet = book.add_worksheet()
        for number, parts in enumerate(rows):
            for column, cell in enumerate(itertools.chain(*parts)):
                if cell is None or cell == "":
                    continue
                if not isinstance(cell, str):
                    sheet.write(number, column, cell)
                elif sheet.write_string(number, column, cell):
                    raise InputError(f"row {number + 1} has more text or columns than a workbook holds. Write CSV.")
