"""Whole-slide files, read a region at a time through OpenSlide."""

import itertools
import math
from pathlib import Path
from typing import Any

import numpy as np

from thyroscope.io.errors import InputError, reading
from thyroscope.io.pictures import Pixels, as_rgb, resize

Region = tuple[int, int, int, int]
"""xmin, ymin, xmax, ymax in the file's full-size pixels."""

SLIDE_SUFFIXES = frozenset({".svs", ".ndpi", ".mrxs", ".scn", ".vms", ".vmu", ".bif", ".svslide", ".czi", ".dcm"})
_KIND = "a whole-slide file"
_MAX_CAMERA_PIXELS = 30_000_000
_BAND_PIXELS = 4_000_000


def load_openslide() -> Any:
    """Only when it is needed, so that a missing library stops nothing else."""
    try:
        import openslide
    except (ImportError, OSError) as error:
        raise InputError(
            f"OpenSlide, which opens whole slides and TIFF fields, does not load ({error}). "
            "Run: pip install --force-reinstall openslide-bin"
        ) from error
    return openslide


def is_whole_slide(path: Path) -> bool:
    """A TIFF is one if it is tiled, and is a pyramid or larger than a camera's picture."""
    if path.suffix.lower() not in {".tif", ".tiff"}:
        return path.suffix.lower() in SLIDE_SUFFIXES
    openslide = load_openslide()
    if openslide.OpenSlide.detect_format(path) is None:
        return False
    with reading(path, _KIND), openslide.OpenSlide(path) as file:
        return file.level_count > 1 or math.prod(file.dimensions) > _MAX_CAMERA_PIXELS


class WholeSlide:
    """Several threads may read at once."""

    def __init__(self, path: Path) -> None:
        openslide, self.path = load_openslide(), path
        with reading(path, _KIND):
            if openslide.OpenSlide.detect_format(path) is None:
                raise InputError("OpenSlide does not know this as a whole-slide file. Export it as a tiled TIFF.")
            self._file = openslide.OpenSlide(path)
        stated = self._file.properties
        defaults = zip(("x", "y", "width", "height"), (0, 0, *self._file.dimensions), strict=True)
        left, top, width, height = (int(stated.get(f"openslide.bounds-{name}", whole)) for name, whole in defaults)
        self.bounds: Region = (left, top, left + width, top + height)
        """The part that was scanned. QuPath counts pixels from its corner."""
        self.microns_per_pixel = math.sqrt(math.prod(float(stated.get(f"openslide.mpp-{axis}", 0)) for axis in "xy"))
        """Zero where the file states none."""

    def read(self, region: Region, *, reduction: float) -> Pixels:
        """Parts that were not scanned are white. Without a fitting level, it is read and shrunk in bands."""
        left, top, right, bottom = region
        level = self._file.get_best_level_for_downsample(reduction * 1.01)  # a level's factor is often 4.0003
        factor = self._file.level_downsamples[level]
        width, height = (max(1, round(side / reduction)) for side in (right - left, bottom - top))
        step = max(1, int(_BAND_PIXELS * (factor / reduction) ** 2 / width))
        bands = []
        for start, end in itertools.pairwise([*range(0, height, step), height]):
            y, y_end = (top + round(row * (bottom - top) / height) for row in (start, end))
            size_px = max(1, round((right - left) / factor)), max(1, round((y_end - y) / factor))
            with reading(self.path, _KIND):
                pixels = as_rgb(self._file.read_region((left, y), level, size_px), "white")
            bands.append(resize(pixels, (width, end - start)))
        return np.vstack(bands)
