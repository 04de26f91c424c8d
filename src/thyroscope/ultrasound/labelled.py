"""Ultrasound images with outcomes, masks or descriptors, checked as a whole before any training."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import filterfalse
from pathlib import Path

import numpy as np
from scipy.sparse import coo_array, csgraph

from thyroscope.io.batches import in_parallel
from thyroscope.io.errors import InputError, located
from thyroscope.io.pictures import Pixels, read_mask, resize
from thyroscope.io.progress import Progress, silent
from thyroscope.io.tables import Table, read_table
from thyroscope.io.values import fold, is_blank, parse_malignant
from thyroscope.ultrasound.bmode import plain_objection
from thyroscope.ultrasound.frames import NotUltrasound, read_scans
from thyroscope.ultrasound.nodule import parse_input
from thyroscope.ultrasound.nodule_finder import working_size
from thyroscope.ultrasound.priors import card_words
from thyroscope.ultrasound.suggestions import SUGGESTED

_SAME_PICTURE = 0.97  # the correlation of two thumbnails
_THUMBNAIL_PX = 32


@dataclass(frozen=True)
class Label:
    """One row of the table."""

    image: Path
    group: str
    malignant: bool | None
    mask: Path | None
    descriptors: dict[str, str]


@dataclass(frozen=True)
class Example:
    row: int
    """Its place in the table."""
    grey: Pixels
    """The scan area, at the working size."""
    mask: Pixels | None
    malignant: bool | None
    group: str
    descriptors: dict[str, str]


@dataclass(frozen=True)
class LabelledImages:
    table: Table
    examples: list[Example]
    split_by: str
    left_out: dict[int, str]
    """By row, why an image is not used."""
    joined_groups: int
    """How many were merged into another, with which they share a picture."""

    @property
    def notes(self) -> list[str]:
        notes = [f"Left out row {self.table.rows[row].number}: {reason}." for row, reason in self.left_out.items()]
        joined = f"{self.joined_groups} of the patients or groups share a picture with another, and were kept with it."
        unread = sorted(self.table.columns.keys() & set(SUGGESTED) - _descriptors(self.table).keys())
        notes += [f"No {name} will be suggested, since its column has words outside the lexicon." for name in unread]
        return notes + [joined] * bool(self.joined_groups)


def read_labels(
    path: Path, *, also: Sequence[str] = (), mapping: str | Path | None = None
) -> tuple[Table, list[Label], str]:
    """A table of `image` and `malignant`, with any `mask`, and what it is split by. Paths start at its folder."""
    optional = ["patient_id", "group", "mask", *SUGGESTED]
    table = read_table(path, required=["image", "malignant", *also], optional=optional, mapping=mapping)
    descriptors = _descriptors(table)
    split_by = next(name for name in ("patient_id", "group", "image") if name in table.columns)

    def parse(record: dict[str, str]) -> Label:
        if is_blank(record[split_by]):
            raise InputError(f"{split_by} is blank. Fill it in, so that no patient is on both sides of the split.")
        image, mask = (path.parent / record.get(name, "").replace("\\", "/") for name in ("image", "mask"))
        with located("column malignant"):
            malignant = None if is_blank(record["malignant"]) else parse_malignant(record["malignant"])
        return Label(
            image,
            fold(record[split_by]),
            malignant,
            None if is_blank(record.get("mask", "")) else mask,
            {name: words[record[name]] for name, words in descriptors.items() if record[name] in words},
        )

    return table, table.parse(parse), split_by


def _descriptors(table: Table) -> dict[str, dict[str, str]]:
    """The lexicon's word for each text, in each descriptor's column that has no other words."""
    columns = {}
    for name in filter(table.columns.__contains__, SUGGESTED):
        texts = filterfalse(is_blank, {row.cells[table.columns[name]].strip() for row in table.rows})
        with suppress(InputError):
            columns[name] = {text: "+".join(card_words(name, parse_input(name, text))) for text in texts}
    return columns


def read_labelled_images(
    path: Path, *, mapping: str | Path | None = None, progress: Progress = silent
) -> LabelledImages:
    table, labels, split_by = read_labels(path, mapping=mapping)
    examples: dict[bytes, Example] = {}
    left_out, copies = {}, []
    for row, loaded in enumerate(progress(in_parallel(_load, enumerate(labels)), len(labels), "Reading images")):
        if isinstance(loaded, str):
            left_out[row] = loaded
        elif (twin := examples.setdefault(hashlib.sha256(loaded.grey.tobytes()).digest(), loaded)) is not loaded:
            copies.append(loaded)
            one, other = labels[twin.row].image.name, labels[row].image.name
            if {twin.malignant, loaded.malignant} == {True, False}:
                raise InputError(f"{path}: {one} and {other} are one image with two labels. Correct one.")
            left_out[row] = f"it is a copy of {one}"
    if not examples:
        raise InputError(f"{path}: no image can be used. Of the first, {left_out[0]}.")
    joined = _join_groups([*examples.values(), *copies])[: len(examples)]
    merged = len({each.group for each in examples.values()}) - len({each.group for each in joined})
    return LabelledImages(table, joined, split_by, left_out, merged)


def _load(numbered: tuple[int, Label]) -> Example | str:
    row, label = numbered
    if label.malignant is None and label.mask is None:
        return "it has neither an outcome nor a mask"
    try:
        scans = list(read_scans(label.image))
    except NotUltrasound as reason:
        return str(reason)
    scan = scans[len(scans) // 2]
    if reason_against := plain_objection(scan):
        return reason_against
    mask = None
    if label.mask:
        if scans[-1].frame_index:
            raise InputError(f"{label.mask}: a mask cannot say which frame of a cine it is for. Export that frame.")
        whole = read_mask(label.mask, scan.frame.shape[:2])
        scan = max(scans, key=lambda each: np.count_nonzero(whole[each.area]))
        if (mask := working_size(whole[scan.area])).max() < 128:
            return "its mask marks nothing inside the scan area"
    return Example(
        row, np.ascontiguousarray(working_size(scan.grey)), mask, label.malignant, label.group, label.descriptors
    )


def _join_groups(examples: list[Example]) -> list[Example]:
    """Groups with nearly the same picture, such as one with and one without calipers, are one patient."""
    side = (_THUMBNAIL_PX, _THUMBNAIL_PX)
    thumbnails = np.array([resize(each.grey, side) for each in examples], np.float32)
    thumbnails = np.diff(thumbnails, axis=2).reshape(len(examples), -1)  # all scans share their fading with depth
    thumbnails /= np.linalg.norm(thumbnails, axis=1, keepdims=True) + 1e-6
    names, group_of = np.unique([each.group for each in examples], return_inverse=True)
    alike = np.vstack(
        [
            np.argwhere(thumbnails[start : start + 1024] @ thumbnails.T > _SAME_PICTURE) + np.array([start, 0])
            for start in range(0, len(examples), 1024)
        ]
    )
    links = coo_array((np.ones(len(alike)), tuple(group_of[alike].T)), (len(names),) * 2)
    patient_of = csgraph.connected_components(links)[1]
    firsts = np.unique(patient_of, return_index=True)[1]
    return [
        replace(each, group=str(names[firsts[patient_of[group]]]))
        for each, group in zip(examples, group_of, strict=True)
    ]
