"""A table of boxes, and a table of whose each picture is."""

from pathlib import Path

from thyroscope.cytology.annotations.base import GROUP_COLUMNS, Annotations
from thyroscope.io.errors import InputError, located
from thyroscope.io.tables import read_table
from thyroscope.io.values import Quantity, is_blank, open_grouping_marks

BOX_COLUMNS = ("xmin", "ymin", "xmax", "ymax")
_COORDINATE = Quantity(-1000, 1_000_000, "px")
_SYNONYMS = {"filename": "image", "label": "class", "category": "class"}


def read_box_table(path: Path, annotations: Annotations) -> None:
    """An image with no row, or a row with a blank box, has no cluster."""
    table = read_table(path, required=["image", *BOX_COLUMNS], optional=[*GROUP_COLUMNS, "class"], synonyms=_SYNONYMS)
    split_by = next((name for name in GROUP_COLUMNS if name in table.columns), None)
    numbers = (row.cells[table.columns[column]] for row in table.rows for column in BOX_COLUMNS)
    marks = open_grouping_marks(numbers, table.grouping_marks)

    def coordinate(record: dict[str, str], column: str) -> float:
        with located(f"column {column}"):
            return _COORDINATE.parse(record[column], grouping_marks=marks)

    def take(record: dict[str, str]) -> None:
        image = annotations.image(record["image"])
        if split_by:
            annotations.assign(image, split_by, record[split_by])
        if not all(is_blank(record[column]) for column in BOX_COLUMNS):
            annotations.add(image, [coordinate(record, column) for column in BOX_COLUMNS], record.get("class", ""))

    table.parse(take)


def read_patients(path: Path, annotations: Annotations) -> None:
    table = read_table(path, required=["image"], optional=GROUP_COLUMNS, synonyms={"filename": "image"})
    split_by = next((name for name in GROUP_COLUMNS if name in table.columns), None)
    if not split_by:
        raise InputError(f"{path}: no column for patient_id or group. Add or rename it.")
    table.parse(lambda record: annotations.assign(annotations.image(record["image"]), split_by, record[split_by]))
