"""The CAD: a CNN's calibrated opinion that a B-mode image shows a malignant nodule, and where that nodule is."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from pydantic import Field

from thyroscope.io.errors import InputError, called
from thyroscope.io.pictures import Pixels, resize
from thyroscope.models import SHIPPED
from thyroscope.models.bundle import Manifest, read_bundle
from thyroscope.models.runtime import Floats
from thyroscope.ultrasound.bmode import plain_objection
from thyroscope.ultrasound.frames import NotUltrasound, Scan, read_scans
from thyroscope.ultrasound.hints import NO_HINTS, Hints
from thyroscope.ultrasound.measuring import Measurements, measure
from thyroscope.ultrasound.nodule_finder import Found, NoduleFinder, working_size
from thyroscope.ultrasound.suggestions import Suggester, Suggestion, appearance

_UNLIKE = "its texture is unlike the B-mode images that the model was trained on"


class CadManifest(Manifest):
    description = "an ultrasound CAD model"
    format: str = "thyroscope-cad-model"
    format_version: int = 1

    input_px: int = Field(ge=32, le=2048)
    """The side of each grey, standardised view."""
    slope: float
    intercept: float
    """`slope * logit + intercept` is the log likelihood ratio for malignancy, calibrated on held-out groups."""
    prevalence: float = Field(gt=0, lt=1)
    """The share of malignant images among those, which is the prior that the score assumes."""
    suggesters: list[Suggester] = Field(default_factory=list)
    """Only those that beat the most common answer on unseen patients."""

    def score_at(self, log_likelihood_ratio: float) -> float:
        odds = math.exp(min(log_likelihood_ratio, 30)) * self.prevalence / (1 - self.prevalence)
        return odds / (1 + odds)

    def score_of(self, logit: float) -> float:
        return round(self.score_at(self.slope * logit + self.intercept), 4)


@dataclass(frozen=True)
class ImageResult:
    image: str
    score: float | None
    """From 0 to 1, higher for malignant. None where the model declined the image."""
    note: str = ""
    measurements: Measurements | None = None
    """None where the outline is unsure."""
    frame_index: int = 0
    """Of a cine, the frame that was measured, from 0."""


@dataclass(frozen=True)
class CadScore:
    score: float | None
    """Over all the images. None where the model declined every one."""
    name: str
    """The CAD that made the score."""
    images: tuple[ImageResult, ...]
    suggestions: tuple[Suggestion, ...]

    @property
    def note(self) -> str:
        return " ".join(
            f"{'Declined ' * (each.score is None)}{Path(each.image).name}: {each.note}"
            for each in self.images
            if each.note
        )


@dataclass(frozen=True)
class Panel:
    """One scan with its nodules, whose masks are at the working size."""

    scan: Scan
    nodules: list[Found]

    @property
    def scored(self) -> Found:
        return max(self.nodules, key=lambda each: each.logit)

    @property
    def prominence(self) -> tuple[bool, int]:
        return self.scored.sure, int(np.count_nonzero(self.scored.mask))

    def full_size(self, mask: Pixels) -> Pixels:
        rows, columns = self.scan.grey.shape
        return np.asarray(cv2.threshold(resize(mask, (columns, rows)), 127, 255, cv2.THRESH_BINARY)[1], np.uint8)


@dataclass(frozen=True)
class Reading:
    """One image's result, with the pixels behind it."""

    result: ImageResult
    frame: Pixels | None = None
    """The measured frame. None for a DICOM file of another modality."""
    panels: Sequence[Panel] = ()
    """Those of that frame."""
    logit: float | None = None
    appearance: Floats | None = None

    @property
    def mask(self) -> Pixels | None:
        """Of the frame, with 255 inside each outlined nodule."""
        if self.frame is None:
            return None
        mask = np.zeros(self.frame.shape[:2], np.uint8)
        for panel in self.panels:
            mask[panel.scan.area] |= panel.full_size(np.max([each.mask for each in panel.nodules], axis=0))
        return mask


class Cad:
    """A CAD model, by default the shipped one."""

    def __init__(self, model: str | Path | None = None) -> None:
        bundle = read_bundle(Path(model or SHIPPED / "tn3k-cnn"), CadManifest)
        self.manifest = bundle.manifest
        self.finder = NoduleFinder(bundle.network, bundle.manifest.input_px)

    def score(self, images: Sequence[str | Path], hints: Hints = NO_HINTS) -> CadScore:
        """One score for one nodule: the mean log odds over its images."""
        hints.check_image_count(len(images))
        return self.combine([self.read(image, hints) for image in images], hints)

    def combine(self, readings: Sequence[Reading], hints: Hints = NO_HINTS) -> CadScore:
        logits = [each.logit for each in readings if each.logit is not None]
        score = self.manifest.score_of(float(np.mean(logits))) if logits else None
        results = tuple(each.result for each in readings)
        seen = [each.appearance for each in readings if each.appearance is not None]
        suggestions = [each.suggest(np.mean(seen, axis=0)) for each in self.manifest.suggesters if seen]
        measured = [each.measurements for each in results if each.measurements]
        if hints.transverse and len(shapes := {each.shape_if_transverse for each in measured}) == 1:
            suggestions += [Suggestion("shape", str(shape), None) for shape in shapes if shape]
        if measured and all(each.unit == "mm" and not each.cut_off for each in measured):
            suggestions.append(Suggestion("size_mm", max(each.longest for each in measured), None))
        return CadScore(score, self.manifest.id, results, tuple(suggestions))

    def read(self, image: str | Path, hints: Hints = NO_HINTS, *, name: str | None = None) -> Reading:
        """`name` stands for the file in the result, and in any error."""
        try:
            with called(Path(image), name):
                return self.read_scans(name or str(image), read_scans(Path(image)), hints)
        except NotUltrasound as reason:
            return Reading(ImageResult(name or str(image), None, f"{reason}."))

    def read_scans(self, image: str, scans: Iterable[Scan], hints: Hints = NO_HINTS) -> Reading:
        """A cine's logit is the mean over its frames, or over those with a sure nodule if it has any."""
        logits: dict[bool, list[float]] = {True: [], False: []}
        objections: list[str] = []
        best: list[Panel] = []
        current: list[Panel] = []
        for scan in scans:
            panel = self._panel(scan, hints)
            if isinstance(panel, str):
                objections.append(panel)
            elif panel.nodules:
                logits[panel.scored.sure].append(panel.scored.logit)
                current = [each for each in current if each.scan.frame_index == scan.frame_index] + [panel]
                best = max(
                    current, best, key=lambda panels: max((each.prominence for each in panels), default=(False, 0))
                )
        if not best and not objections:
            raise InputError(f"{image}: the box or mask marks nothing inside the scan area. Check its coordinates.")
        if not best or objections.count(_UNLIKE) > len(logits[True] + logits[False]):
            return Reading(ImageResult(image, None, f"{max(objections, key=objections.count)}."), scan.frame)

        main, logit = max(best, key=lambda each: each.prominence), float(np.mean(logits[True] or logits[False]))
        notes = [f"{len(objections)} frames or panels were left out, as {objections[0]}." if objections else ""]
        if not main.scored.sure:
            notes.append("No nodule was outlined with confidence, so check the overlay, or give a box or a mask.")
        elif len(main.nodules) > 1:
            notes.append(
                f"{len(main.nodules)} nodules were outlined. The score and diameters are the most suspicious one's."
            )
        result = ImageResult(
            image, self.manifest.score_of(logit), " ".join(filter(None, notes)), None, main.scan.frame_index
        )
        if not main.scored.sure:
            return Reading(result, main.scan.frame, best, logit)
        scale = (hints.mm_per_px,) * 2 if hints.mm_per_px else main.scan.mm_per_px
        result = replace(result, measurements=measure(main.full_size(main.scored.mask), scale))
        return Reading(result, main.scan.frame, best, logit, appearance(working_size(main.scan.grey), main.scored))

    def _panel(self, scan: Scan, hints: Hints) -> Panel | str:
        """Or why the scan is declined."""
        if reason := plain_objection(scan):
            return reason
        grey = working_size(scan.grey)
        whole = self.finder.look(grey)
        if whole.maps["novelty"] > self.manifest.novelty_limit:
            return _UNLIKE
        if (marked := hints.marked(scan)) is None:
            return Panel(scan, self.finder.find(grey, whole))
        if (marked := working_size(marked)).max() < 128:
            return Panel(scan, [])
        return Panel(
            scan,
            [self.finder.in_box(grey, whole, marked)] if hints.box else self.finder.as_outlined(grey, whole, marked),
        )
