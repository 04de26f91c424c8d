"""A frozen card applied to every row of a table."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from thyroscope.io.table_output import Cell, write_extended
from thyroscope.io.tables import Table
from thyroscope.scorecard.card import RESULT_COLUMNS, Card
from thyroscope.scorecard.cohort import Column, Flags
from thyroscope.scorecard.totals import Totals, add_up
from thyroscope.studies.cohorts import children, read_card_inputs
from thyroscope.studies.sheets import Sheet, read_sheet
from thyroscope.ultrasound.cards import check_cad, load_card
from thyroscope.ultrasound.notes import WITHHELD

COLUMNS = (*(f"card_{column}" for column in RESULT_COLUMNS), "note", "error")


@dataclass(frozen=True)
class Scored:
    columns: dict[str, Column]
    totals: Totals
    errors: dict[int, str]
    """By row."""
    withheld: Flags
    """Children, where the card was fitted on adults."""


def score_sheet(sheet: Sheet, card: Card, cad_name: str | None = None) -> Scored:
    check_cad(card, cad_name)
    columns, errors = read_card_inputs(sheet, card.terms)
    if names := sheet.find("cad_name"):
        errors = names.parse(lambda name: check_cad(card, name))[1] | errors
    totals = add_up(card.terms, columns)
    return Scored(columns, totals, totals.errors | errors, children(sheet) & card.adults_only)


@dataclass(frozen=True)
class AppliedTable:
    table: Table
    card: Card
    rows: list[tuple[Cell, ...]]
    """The cells of `COLUMNS`, for each row of the table."""

    @property
    def errors(self) -> list[str]:
        return [str(row[-1]) for row in self.rows if row[-1]]

    def write(self, path: str | Path) -> None:
        """The table's own rows and `COLUMNS`, as CSV or xlsx."""
        write_extended(Path(path), self.table, COLUMNS, self.rows)


def apply_card(
    path: str | Path,
    card: Card | str | Path,
    *,
    cad_name: str | None = None,
    sheet: str | None = None,
    mapping: str | Path | None = None,
) -> AppliedTable:
    """Score each row of a CSV or xlsx table. `card` may be a file or a shipped card's name."""
    loaded = load_card(card)
    table, texts, shifted = read_sheet(Path(path), required=loaded.inputs, sheet=sheet, mapping=mapping)
    scored = score_sheet(texts, loaded, cad_name)

    @cache
    def cells(lowest: int, highest: int) -> tuple[Cell, ...]:
        return (*loaded.result_cells(lowest, highest), None, None)

    totals, nothing = scored.totals, (None,) * len(RESULT_COLUMNS)
    rows = list(map(cells, totals.lowest.tolist(), totals.highest.tolist(), strict=True))
    for row in np.flatnonzero(totals.lowest < totals.highest):
        blanks = ", ".join(name for name, column in scored.columns.items() if column.blank[row])
        rows[row] = (*rows[row][:-2], f"Not given: {blanks}. See the ranges.", None)
    for row in np.flatnonzero(scored.withheld):
        rows[row] = (*nothing, WITHHELD, None)
    for index, error in (scored.errors | shifted).items():
        rows[index] = (*nothing, None, f"row {table.rows[index].number}: {error}")
    return AppliedTable(table, loaded, rows)
