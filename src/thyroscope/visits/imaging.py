"""A nodule's ultrasound images, read by the CAD whenever one is added, corrected or removed."""

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from thyroscope.io.batches import in_parallel
from thyroscope.io.errors import called
from thyroscope.io.pictures import write_picture
from thyroscope.ultrasound.cad import Cad, Reading
from thyroscope.ultrasound.frames import read_scans
from thyroscope.ultrasound.hints import Hints
from thyroscope.ultrasound.overlay import heat_map, outlines
from thyroscope.visits.case import Case
from thyroscope.visits.models import cad_of
from thyroscope.visits.records import Image, Nodule, Scored, Settings, Shown, Visit

FRAME, HEAT_MAP = "frame.jpg", "heat-map.jpg"
_CORNERS = 24


def original(case: Case, image: Image) -> Path:
    return case.folder(image) / f"original{image.suffix}"


def outline_of(image: Image) -> str:
    """The operator's, or else that of the nodule which the CAD scored."""
    return image.outline or next(iter(image.shown.outlines if image.shown else []), "")


def corners_of(outline: str) -> tuple[tuple[float, float], ...]:
    return tuple((float(x), float(y)) for x, y in (corner.split(",") for corner in outline.split()))


def score_images(case: Case, nodule: Nodule, settings: Settings, *, again: bool = False) -> Nodule:
    """All of them are read afresh, so that one model gives the score."""
    images = case.images(nodule)
    basis = hashlib.sha256(repr([(each.id, each.outline, each.mm_per_px, each.transverse) for each in images]).encode())
    if not images or (not again and nodule.scored and nodule.scored.basis == basis.hexdigest()):
        return nodule if images else case.put(nodule, scored=None)
    cad = cad_of(settings)
    readings = _show(case, images, cad)
    score = cad.combine(readings)
    if across := [reading for image, reading in zip(images, readings, strict=True) if image.transverse]:
        shapes = (each for each in cad.combine(across, Hints(transverse=True)).suggestions if each.input == "shape")
        score = replace(score, suggestions=(*score.suggestions, *shapes))
    return case.put(nodule, scored=Scored(cad=score, chosen_model=settings.cad_model, basis=basis.hexdigest()))


def show_new_images(case: Case, visit: Visit, settings: Settings) -> None:
    """Those of the visit that belong to no nodule yet."""
    if images := [each for each in case.images(visit) if not each.shown]:
        _show(case, images, cad_of(settings))


def _show(case: Case, images: list[Image], cad: Cad) -> list[Reading]:
    readings = list(in_parallel(lambda image: _read(cad, original(case, image), image), images))
    for image, reading in zip(images, readings, strict=True):
        size_px = (0, 0)
        if (frame := reading.frame) is not None:
            size_px = frame.shape[1], frame.shape[0]
            write_picture(case.folder(image) / FRAME, frame)
            write_picture(case.folder(image) / HEAT_MAP, heat_map(frame, reading, cad.manifest))
        drawn = [_polygon(each.points_px) for each in outlines(reading)]
        case.put(image, shown=Shown(result=reading.result, size_px=size_px, outlines=drawn, model=cad.manifest.id))
    return readings


def _read(cad: Cad, path: Path, image: Image) -> Reading:
    """A corrected outline belongs to the frame that it was drawn on, which is then read alone."""
    hints = Hints(outline=corners_of(image.outline) or None, mm_per_px=image.mm_per_px)
    if not (hints.outline and image.shown and all(image.shown.size_px)):
        return cad.read(path, hints, name=image.name)
    with called(path, image.name):
        scans = (each for each in read_scans(path) if each.frame_index == image.shown.result.frame_index)
        return cad.read_scans(image.name, scans, hints)


def _polygon(points_px: np.ndarray) -> str:
    kept = points_px[np.linspace(0, len(points_px), _CORNERS, endpoint=False).astype(int)]
    return " ".join(f"{x},{y}" for x, y in kept.tolist())
