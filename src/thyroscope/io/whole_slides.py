"""Whole-slide files, read a region at a time through OpenSlide."""

import math
from pathlib import Path

from thyroscope.io.errors import InputError, reading
from thyroscope.io.pictures import Pixels, as_rgb, resize

Region = tuple[int, int, int, int]
"""xmin, ymin, xmax, ymax in the file's full-size pixels."""

SLIDE_SUFFIXES = frozenset({".svs", ".ndpi", ".mrxs", ".scn", ".vms", ".vmu", ".bif", ".svslide", ".czi", ".dcm"})
_KIND = "a whole-slide file"


def is_whole_slide(path: Path) -> bool:
    """A TIFF is one if it is tiled."""
    if path.suffix.lower() not in {".tif", ".tiff"}:
        return path.suffix.lower() in SLIDE_SUFFIXES
    import openslide

    return openslide.OpenSlide.detect_format(path) is not None


class WholeSlide:
    """Several threads may read at once."""

    def __init__(self, path: Path) -> None:
        import openslide

        self.path = path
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
        """Parts that were not scanned are white."""
        sides = (region[2] - region[0], region[3] - region[1])
        level = self._file.get_best_level_for_downsample(reduction * 1.01)  # a level's factor is often 4.0003
        width, height = (max(1, round(side / self._file.level_downsamples[level])) for side in sides)
        with reading(self.path, _KIND):
            pixels = as_rgb(self._file.read_region(region[:2], level, (width, height)), "white")
        return resize(pixels, (max(1, round(sides[0] / reduction)), max(1, round(sides[1] / reduction))))
