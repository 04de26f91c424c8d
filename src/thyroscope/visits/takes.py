"""A slide's pictures: dropped in or scanned, screened, and shown. A new take replaces the earlier one."""

import functools
import os
import shutil
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from thyroscope.cytology.boxes import around, as_boxes, clipped, middles
from thyroscope.cytology.detection import Detector
from thyroscope.cytology.findings import Screening
from thyroscope.cytology.light import GLASS_LEVEL, flatten
from thyroscope.cytology.registration import window
from thyroscope.cytology.scan_log import IMAGES
from thyroscope.cytology.screening import screen_smear
from thyroscope.cytology.slides import MAX_PICTURES
from thyroscope.io.documents import parse_as
from thyroscope.io.errors import InputError, called
from thyroscope.io.pictures import PICTURE_SUFFIXES, Pixels, read_picture, resize
from thyroscope.visits.case import Case, Missing
from thyroscope.visits.clinic import Clinic
from thyroscope.visits.models import detector_of
from thyroscope.visits.records import Nodule, Screened, Slide, Take
from thyroscope.visits.same_slide import Sample

_SHOWN_GLASS = 205
_SMALL_WIDTH_PX = 648
_CROP_MARGIN = 1.7
_CROP_CONTRAST = 1.6  # unstained cells are faint


def take_folder(case: Case, slide: Slide, take: str) -> Path:
    return case.folder(slide) / parse_as(Take, {"id": take, "source": "pictures"}, "Reload the page.").id


def add_picture(clinic: Clinic, slide: str, take: str, path: Path, *, name: str, move: bool = False) -> None:
    """Gather it under a new `take`, which `screen_take` then makes the slide's. Its own name is not kept."""
    case = clinic.store.case(slide)
    entry, suffix = case.get(Slide, slide), Path(name).suffix.lower()
    if take in _takes(entry):
        raise InputError("These pictures are screened already. Drop them all in again.")
    if suffix not in PICTURE_SUFFIXES:
        raise InputError(
            f"{name}: drop in JPEG, PNG, TIFF or BMP pictures. Whole-slide files go through `smear screen`."
        )
    with called(path, name):
        read_picture(path, reduction=8)
    (folder := take_folder(case, entry, take) / IMAGES).mkdir(parents=True, exist_ok=True)
    if (number := len(os.listdir(folder)) + 1) > MAX_PICTURES:  # noqa: PTH208 - iterdir is ten times as slow
        raise InputError(f"A slide takes up to {MAX_PICTURES:,} pictures.")
    (shutil.move if move else shutil.copyfile)(path, folder / f"field-{number:04}{suffix}")


def screen_take(clinic: Clinic, slide: str, take: str | None = None) -> None:
    """Dropped pictures, or by default the slide's present ones again, with the model that is chosen now."""
    case = clinic.store.case(slide)
    entry, detector = case.get(Slide, slide), detector_of(clinic.store.settings())
    if take:
        chosen = Take(id=take_folder(case, entry, take).name, source="pictures")
    elif entry.screened:
        chosen = entry.screened.take
    else:
        raise InputError("This slide has no pictures yet.")
    screening = screen_smear(
        take_folder(case, entry, chosen.id),
        model=detector,
        microns_per_pixel=entry.microns_per_pixel if chosen.source == "pictures" else None,
        preparation=entry.preparation,
    )
    keep_result(clinic, slide, chosen, screening, detector, unfinished=None if take else entry.unfinished)


def keep_result(
    clinic: Clinic, slide: str, take: Take, screening: Screening, detector: Detector, *, unfinished: Take | None
) -> None:
    """Only now do the earlier take's pictures and marks go."""
    screened = Screened(
        take=take,
        screening=replace(screening, slides=[replace(each, path=take.id) for each in screening.slides]),
        error_rates=detector.manifest.error_rates,
    )
    screened = screened.model_copy(
        update={"same_glass_as": _same_glass(clinic.store.case(slide), slide, screened, detector)}
    )
    with clinic.editing(slide) as case:
        entry = case.get(Slide, slide)
        is_same = bool(entry.screened and entry.screened.take.id == take.id)
        entry = case.put(
            entry,
            screened=screened,
            unfinished=unfinished,
            marks=entry.marks if is_same else {},
            shows_no_writing=entry.shows_no_writing and is_same,
        )
    for folder in case.folder(entry).iterdir():
        if folder.name not in _takes(entry):
            shutil.rmtree(folder)


def field_path(case: Case, slide: Slide, take: str, field: str) -> Path:
    path = take_folder(case, slide, take) / IMAGES / field
    if path.name != field or not path.is_file():
        raise Missing
    return path


@functools.lru_cache(6)
def evenly_lit(path: Path, reduction: float) -> Pixels:
    """The light is estimated on a small copy, as for counting, so that it does not follow the clusters."""
    pixels = read_picture(path, reduction=reduction).pixels
    zoom = min(1, _SMALL_WIDTH_PX / pixels.shape[1])
    small = resize(pixels, (round(pixels.shape[1] * zoom), max(1, round(pixels.shape[0] * zoom))))
    flat, raw = (cv2.blur(each.astype(np.float32), (15, 15)) for each in (flatten(small).flat, small))
    gain = cv2.resize(cv2.divide(flat, raw + 1, scale=_SHOWN_GLASS / GLASS_LEVEL), pixels.shape[1::-1])
    return np.asarray(cv2.multiply(pixels, gain, dtype=cv2.CV_8U))


def crop(path: Path, box: tuple[int, ...]) -> Pixels:
    """A square around a box, moved to lie inside the field."""
    pixels, halved = evenly_lit(path, 2), as_boxes(box)[0] / 2
    size = np.array(pixels.shape[1::-1])
    side = np.clip(_CROP_MARGIN * (halved[2:] - halved[:2]).max(), min(32, size.min()), size.min())
    square = around(np.clip(middles(halved), side / 2, size - side / 2), side)[0]
    part = pixels[window(clipped(square, (size[0], size[1])))]
    return np.asarray(cv2.addWeighted(part, _CROP_CONTRAST, part, 0, _SHOWN_GLASS * (1 - _CROP_CONTRAST)))


def _takes(slide: Slide) -> set[str]:
    return {each.id for each in (slide.screened and slide.screened.take, slide.unfinished) if each}


def _same_glass(case: Case, slide: str, screened: Screened, detector: Detector) -> list[str]:
    def sample(of: Slide, result: Screened) -> Sample:
        return Sample.of(result.screening, take_folder(case, of, result.take.id) / IMAGES, detector)

    entry = case.get(Slide, slide)
    siblings = case.slides(case.get(Nodule, entry.parent))
    others = [(each, each.screened) for each in siblings if each.screened and each.id != slide]
    others = [each for each in others if screened.take.id not in each[1].same_glass_as]
    if not others:
        return []
    own = sample(entry, screened)
    return [result.take.id for other, result in others if own.shares_a_cluster_with(sample(other, result))]
