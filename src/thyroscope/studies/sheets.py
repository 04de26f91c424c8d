"""A table or a data frame as named columns of text."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from thyroscope.io.columnwise import uncollected
from thyroscope.io.errors import InputError
from thyroscope.io.tables import Table, read_table
from thyroscope.io.values import is_blank, squeeze
from thyroscope.scorecard.cohort import Indices, factorise
from thyroscope.ultrasound.nodule import HEADINGS, INPUTS


@dataclass(frozen=True)
class TextColumn:
    name: str
    heading: str
    texts: list[str]
    """Each distinct one, with every kind of blank as the empty text."""
    codes: Indices

    def parse[Parsed](self, parser: Callable[[str], Parsed]) -> tuple[list[Parsed | None], dict[int, str]]:
        """The value of each text, and by row what is wrong with any cell. A blank or bad one is None."""
        values: list[Parsed | None] = []
        bad = {}
        for code, text in enumerate(self.texts):
            try:
                values.append(parser(text) if text else None)
            except InputError as error:
                values.append(None)
                bad[code] = f"{self.heading}: {str(error).removeprefix(f'{self.name}: ')}"
        return values, {int(row): bad[self.codes[row]] for row in np.flatnonzero(np.isin(self.codes, list(bad)))}

    def take(self, rows: Indices) -> Self:
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return replace(self, texts=[self.texts[code] for code in used], codes=codes)


@dataclass(frozen=True)
class Sheet:
    source: str
    columns: list[TextColumn]
    row_numbers: Indices
    grouping_marks: str = ","
    mapped: tuple[str, ...] = ()
    """The columns that a mapping gave."""

    def __len__(self) -> int:
        return len(self.row_numbers)

    def find(self, name: str) -> TextColumn | None:
        found = [each for each in self.columns if squeeze(name) in {squeeze(each.name), squeeze(each.heading)}]
        if len(found := [each for each in found if each.name == name] or found) > 1:
            raise InputError(
                f"{self.source}: columns {found[0].heading!r} and {found[1].heading!r} share a name. Rename one."
            )
        return found[0] if found else None

    def require(self, name: str) -> TextColumn:
        if column := self.find(name):
            return column
        headings = ", ".join(each.heading for each in self.columns)
        raise InputError(f"{self.source}: no column for {name}. The header has: {headings}. Add or rename the column.")

    def place(self, row: int) -> str:
        return f"{self.source}, row {self.row_numbers[row]}"

    def stop_at_first(self, errors: Mapping[int, str]) -> None:
        if errors:
            raise InputError(f"{self.place(min(errors))}: {errors[min(errors)]}")

    def take(self, rows: Indices) -> Self:
        return replace(self, columns=[each.take(rows) for each in self.columns], row_numbers=self.row_numbers[rows])


def read_sheet(
    path: Path,
    *,
    required: Sequence[str],
    optional: Sequence[str] = (),
    sheet: str | None = None,
    mapping: str | Path | None = None,
    if_missing: str = "",
) -> tuple[Table, Sheet, dict[int, str]]:
    """The table, all its named columns, and by row any whose cells may have shifted."""
    wanted = {squeeze(name) for name in required}
    synonyms = {other: name for other, name in HEADINGS.items() if name in required and squeeze(other) not in wanted}
    others = [name for name in (*optional, "size_mm") if squeeze(name) not in wanted]
    table = read_table(
        path, required=required, optional=others, synonyms=synonyms, sheet=sheet, mapping=mapping, if_missing=if_missing
    )
    shifted = {index: row.problem for index, row in enumerate(table.rows) if row.problem}
    return table, table_sheet(table), shifted


@uncollected()
def table_sheet(table: Table) -> Sheet:
    columns = _named(table.header, list(zip(*(row.cells for row in table.rows), strict=True)))
    return Sheet(
        str(table.path), columns, np.array([row.number for row in table.rows]), table.grouping_marks, table.mapped
    )


def frame_sheet(frame: Any) -> Sheet:
    cells = [frame.iloc[:, index].astype(object).fillna("").tolist() for index in range(frame.shape[1])]
    return Sheet("the data", _named([str(name) for name in frame.columns], cells), np.arange(len(frame)))


def _named(header: Sequence[str], cells: Sequence[Sequence[object]]) -> list[TextColumn]:
    """A column takes the lexicon's name for its heading, unless another column has that very name."""
    own = {squeeze(name): name for name in INPUTS}
    present = {squeeze(heading) for heading in header}
    names = {squeeze(other): name for other, name in HEADINGS.items() if squeeze(name) not in present} | own
    columns = []
    for heading, column in zip(header, cells, strict=True):
        if heading.strip():
            typed, codes = factorise(map(str, column))
            texts, merged = factorise("" if is_blank(text) else text.strip() for text in typed)
            columns.append(
                TextColumn(names.get(squeeze(heading), heading.strip()), heading.strip(), texts, merged[codes])
            )
    return columns
