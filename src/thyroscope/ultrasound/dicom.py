"""The frames of an ultrasound DICOM file, one at a time, with the regions that the scanner declares."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import uid
from pydicom.pixels import apply_color_lut, get_decoder, iter_pixels

from thyroscope.io.errors import InputError
from thyroscope.io.pictures import Pixels, check_pixel_limit, to_8_bit
from thyroscope.ultrasound import lossless_jpeg

MAX_FRAMES = 100_000
_MAX_FRAME_PIXELS = 16_000_000
_MAX_PANELS = 16
_FRAMES_READ = 16
_SPATIAL_2D, _CENTIMETRES = 1, 3  # PS3.3 C.8.5.5.1

# Decoders differ where a header and its JPEG disagree, so the choice does not hang on what else is installed.
_DECODERS = dict.fromkeys([uid.JPEGBaseline8Bit, uid.JPEG2000, uid.JPEG2000Lossless], "pillow")
_DECODERS |= dict.fromkeys([uid.JPEGLSLossless, uid.JPEGLSNearLossless], "pyjpegls")
for _syntax in lossless_jpeg.DECODER_DEPENDENCIES:
    get_decoder(_syntax).add_plugin("thyroscope", (lossless_jpeg.__name__, "decode_frame"))
    _DECODERS[_syntax] = "thyroscope"
READ_SYNTAXES = (*uid.UncompressedTransferSyntaxes, uid.RLELossless, *_DECODERS)

# Real scanners break the standard's rules for text fields in harmless ways.
warnings.filterwarnings("ignore", category=UserWarning, module="pydicom")


@dataclass(frozen=True)
class Region:
    rows: slice
    columns: slice
    mm_per_px: tuple[float, float] | None
    """Across and down."""

    def holds(self, other: Region) -> bool:
        sides = (self.rows, other.rows), (self.columns, other.columns)
        return all(outer.start <= inner.start and inner.stop <= outer.stop for outer, inner in sides)


class DicomImage:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._header = pydicom.dcmread(path, defer_size="64 KB")
        self.modality = str(self._header.get("Modality") or "US")

    def frames(self) -> Iterator[tuple[int, Pixels]]:
        """A still, or evenly spaced frames of a cine: each one's index, and its RGB pixels."""
        header = self._header
        if "PixelData" not in header:
            raise InputError("this DICOM file has no pixel data: it is truncated, or is not an image. Export it again.")
        check_pixel_limit(header.Columns, header.Rows)
        count = int(header.get("NumberOfFrames") or 1)
        if count > MAX_FRAMES or (count > 1 and header.Columns * header.Rows > _MAX_FRAME_PIXELS):
            raise InputError(
                f"{count:,} frames of {header.Columns} x {header.Rows} pixels is past the limit of {MAX_FRAMES:,} "
                f"frames of {_MAX_FRAME_PIXELS // 10**6} megapixels. Export a still, or a shorter clip."
            )
        indices = np.linspace(0, count - 1, min(count, _FRAMES_READ)).round().astype(int).tolist()
        decoder = _DECODERS.get(header.file_meta.TransferSyntaxUID, "")
        frames = iter_pixels(self._path, indices=indices, decoding_plugin=decoder)
        for index, stored in zip(indices, frames, strict=True):
            is_palette = header.PhotometricInterpretation == "PALETTE COLOR"  # pydicom turns YBR into RGB itself
            frame = to_8_bit(apply_color_lut(stored, header) if is_palette else stored)
            if header.PhotometricInterpretation == "MONOCHROME1":
                frame = 255 - frame
            yield index, np.ascontiguousarray(frame[..., :3]) if frame.ndim == 3 else np.dstack([frame] * 3)

    def regions(self) -> list[Region]:
        """The 2D panels, without those that lie inside another, such as a colour box."""
        declared = filter(None, map(self._region, self._header.get("SequenceOfUltrasoundRegions", [])))
        panels: list[Region] = []
        for region in sorted(declared, key=lambda each: each.columns.start - each.columns.stop):
            if not any(panel.holds(region) for panel in panels):
                panels.append(region)
            if len(panels) > _MAX_PANELS:
                raise InputError(f"its panels are past the limit of {_MAX_PANELS} to a frame. Export one view.")
        return panels

    def _region(self, item: Any) -> Region | None:
        """One that is wider than the frame shows that the image was resized since, so nothing in it can be trusted."""
        left, top, right, bottom = (
            item.get(f"RegionLocation{end}") or 0 for end in ("MinX0", "MinY0", "MaxX1", "MaxY1")
        )
        fits = left < right <= self._header.Columns and top < min(bottom, self._header.Rows)
        if item.get("RegionSpatialFormat") != _SPATIAL_2D or not fits:
            return None
        across, down = (
            10
            * abs(item.get(f"PhysicalDelta{axis}") or 0)
            * (item.get(f"PhysicalUnits{axis}Direction") == _CENTIMETRES)
            for axis in "XY"
        )
        return Region(slice(top, bottom + 1), slice(left, right + 1), (across, down) if across and down else None)
