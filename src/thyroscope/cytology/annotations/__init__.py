"""Readers of cluster labels: a box table, masks, COCO and QuPath."""

import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from thyroscope.cytology.annotations.base import Annotations
from thyroscope.cytology.annotations.coco import is_coco, read_coco
from thyroscope.cytology.annotations.masks import read_masks
from thyroscope.cytology.annotations.qupath import is_geojson, read_geojson
from thyroscope.cytology.annotations.tables import BOX_COLUMNS, read_box_table, read_patients
from thyroscope.cytology.slides import list_images
from thyroscope.io.errors import InputError, reading
from thyroscope.io.files import list_files
from thyroscope.io.pictures import PICTURE_SUFFIXES

__all__ = ["BOX_COLUMNS", "Annotations", "NoLabelsError", "read_annotations"]

Reader = Callable[[Annotations], None]

_JSON_SUFFIXES = {".json", ".geojson"}
_TABLE_SUFFIXES = {".csv", ".tsv", ".xlsx"}


class NoLabelsError(InputError):
    """A folder holds pictures alone."""


def read_annotations(folder: Path, labels: Path | None = None) -> Annotations:
    """Read the one set of labels in `folder` or its subfolders, or else the file or folder `labels`."""
    annotations = Annotations(list_images(folder))
    if labels:
        found = _named_readers(labels)
    else:
        found = {path: [functools.partial(read_box_table, path)] for path in _tables(folder, "boxes")}
        for each in [folder, *sorted(path for path in folder.iterdir() if path.is_dir())]:
            if each != folder and each.name.lower() == "masks":
                found[each] = [functools.partial(read_masks, each)]
            found |= _json_readers(list_files(each, _JSON_SUFFIXES))
    if not found:
        raise NoLabelsError(f"{labels or folder}: no labels here. Add boxes.csv, masks/, COCO JSON or QuPath GeoJSON.")
    if len(found) > 1:
        raise InputError(f"there are several sets of labels ({', '.join(map(str, found))}). Choose one with --labels.")
    for read in found.popitem()[1]:
        read(annotations)
    for path in _tables(folder, "patients"):
        read_patients(path, annotations)
    return annotations


def _tables(folder: Path, stem: str) -> list[Path]:
    return [path for path in list_files(folder, _TABLE_SUFFIXES) if path.stem.lower() == stem]


def _named_readers(labels: Path) -> dict[Path, list[Reader]]:
    if labels.is_dir():
        has_masks = bool(list_files(labels, PICTURE_SUFFIXES))
        masks: dict[Path, list[Reader]] = {labels: [functools.partial(read_masks, labels)]} if has_masks else {}
        return _json_readers(list_files(labels, _JSON_SUFFIXES)) or masks
    if labels.suffix.lower() in _JSON_SUFFIXES:
        return _json_readers([labels])
    return {labels: [functools.partial(read_box_table, labels)]}


def _json_readers(paths: list[Path]) -> dict[Path, list[Reader]]:
    """A COCO file is a set of labels, and so is a folder's GeoJSON. Other JSON is passed over."""
    found: dict[Path, list[Reader]] = {}
    for path in paths:
        with reading(path, "JSON"):
            document: Any = json.loads(path.read_bytes())
        if is_coco(document):
            found[path] = [functools.partial(read_coco, path, document)]
        elif is_geojson(document) or path.suffix.lower() == ".geojson":
            found.setdefault(path.parent, []).append(functools.partial(read_geojson, path, document))
    return found
