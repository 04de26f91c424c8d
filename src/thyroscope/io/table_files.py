"""The lines of a CSV or xlsx file as text, in each way that it could be read."""

import csv
import datetime
import io
import itertools
import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import webencodings

from thyroscope.io.errors import InputError

Lines = Iterator[tuple[int, list[str]]]
"""Each one's number from 1, and its cells."""

MAX_ROWS = 1_000_000
MAX_BYTES = 500_000_000
HEADER_WITHIN_ROWS = 50
_MAX_UNPACKED_BYTES = 1_000_000_000
_MAX_LINE = 1_000_000
_SEPARATORS = ",;\t|"
_FILLED = re.compile(rf'[^\s"{_SEPARATORS}]')


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in {".xlsx", ".xlsm"}


def ways_to_read(path: Path, sheet: str | None) -> dict[str, Lines]:
    """By sheet, or by separator."""
    if path.suffix.lower() in {".xls", ".ods", ".numbers"}:
        raise InputError(f"{path.suffix} files are not read. Save it as xlsx or CSV.")
    return _sheets(path, sheet) if is_workbook(path) else _separated(path)


def check_row_count(rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"more than the limit of {MAX_ROWS:,} rows. Split it.")


def _separated(path: Path) -> dict[str, Lines]:
    try:
        text, _ = webencodings.decode(path.read_bytes(), "utf-8", errors="strict")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise InputError(f"line {line} is not UTF-8 text. Save the table as 'CSV UTF-8' or as xlsx.") from error
    data = text.encode()
    for rows, filled in enumerate(filter(_FILLED.search, _text_lines(data)), -HEADER_WITHIN_ROWS):
        check_row_count(rows)  # before the cells take up any memory
        if len(filled) > _MAX_LINE:
            raise InputError(f"a line is past the limit of {_MAX_LINE:,} characters. Check that this is a table.")
    return {separator: _csv_lines(data, separator) for separator in _SEPARATORS}


def _text_lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8")


def _csv_lines(data: bytes, separator: str) -> Lines:
    # A quote that is never closed would swallow the rows after it, so a last line is added and looked for.
    end = "\0end"
    reader = csv.reader(itertools.chain(_text_lines(data), [end]), delimiter=separator, skipinitialspace=True)
    number = 1
    for cells in reader:
        if cells == [end]:
            return
        if cells and cells[-1].endswith(end):
            raise InputError(f"line {number} opens a quote that is never closed. Close or remove it.")
        yield number, cells
        number = reader.line_num + 1


def _sheets(path: Path, wanted: str | None) -> dict[str, Lines]:
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        if sum(each.file_size for each in archive.infolist()) > _MAX_UNPACKED_BYTES:
            raise InputError(f"unpacked, it is past the limit of {_MAX_UNPACKED_BYTES // 10**6:,} MB. Save it as CSV.")
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # styles that openpyxl does not keep
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    sheets = {sheet.title: _sheet_lines(sheet) for sheet in book.worksheets}
    if wanted is None:
        return sheets
    if wanted not in sheets:
        raise InputError(f"no sheet is named {wanted!r}. It has: {', '.join(sheets)}.")
    return {wanted: sheets[wanted]}


def _sheet_lines(sheet: Any) -> Lines:
    sheet.reset_dimensions()  # some exporters record a wrong extent, which would drop rows
    for number, cells in enumerate(sheet.iter_rows(), 1):
        yield number, [_cell_text(cell) for cell in cells]


def _cell_text(cell: Any) -> str:
    match cell.value:
        case None:
            return ""
        case bool(value):
            return str(value).upper()
        case int(value) | float(value) if value == int(value):
            padded = re.fullmatch("0+", cell.number_format)  # the format 000 shows 7 as 007
            return f"{int(value):0{len(padded[0]) if padded else 1}d}"
        case datetime.datetime() as value:
            return value.isoformat(" ").removesuffix(" 00:00:00")
        case value:
            return str(value)
