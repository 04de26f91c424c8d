"""The one loader of PNG, JPEG, TIFF and BMP pictures: upright, 8-bit RGB, whatever was saved."""

import io
import math
import warnings
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, ImageOps

from thyroscope.io.errors import InputError, reading
from thyroscope.io.files import whole_file

Pixels = NDArray[np.uint8]

PICTURE_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp"})
UNREAD_SUFFIXES = frozenset({".heic", ".heif", ".avif", ".webp"})
"""Phones save these. They are refused by name, so that they do not go unnoticed in a folder."""
MAX_PIXELS = 120_000_000
_PAST_THE_LIMIT = f"past the limit of {MAX_PIXELS // 10**6} megapixels. Save it smaller."

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # MAX_PIXELS is the limit


@dataclass(frozen=True)
class Picture:
    pixels: Pixels
    """Rows x columns x RGB, reduced if that was asked for."""
    size_px: tuple[int, int]
    """Width and height of the upright picture at full size."""
    comment: str
    """The text stored inside the file, if any."""


def read_picture(path: Path, *, reduction: float = 1, background: str = "white") -> Picture:
    """Load a picture at 1/`reduction` of its size, with transparent parts laid over `background`."""
    if path.suffix.lower() in UNREAD_SUFFIXES:
        raise InputError(f"{path}: {path.suffix} pictures are not read. Export it as JPEG.")
    with reading(path, "a picture"), _open(path) as file:
        check_pixel_limit(*file.size)
        if file.format == "TIFF" and getattr(file, "is_animated", False):
            raise InputError("this TIFF has several pages. Save each as a file of its own.")
        width, height = file.size
        is_deep_colour = (
            file.mode == "RGB" and file.format != "BMP" and any(";16" in str(tile.args) for tile in file.tile)
        )
        file.draft("RGB", (math.ceil(width / reduction), math.ceil(height / reduction)))
        comment = file.info.get("comment", "")
        if file.format != "TIFF" and file.getexif().get(ExifTags.Base.Orientation) in {5, 6, 7, 8}:
            width, height = height, width  # Pillow gives a TIFF's size already turned
        ImageOps.exif_transpose(file, in_place=True)
        pixels = as_rgb(file, background)
        if is_deep_colour:  # Pillow keeps the high byte, which 12-bit data leaves dark
            samples = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR)
            pixels = to_8_bit(np.asarray(samples)[..., ::-1])
    wanted = (max(1, round(width / reduction)), max(1, round(height / reduction)))
    if isinstance(comment, bytes):
        comment = comment.decode(errors="replace")
    return Picture(resize(pixels, wanted), (width, height), comment)


def _open(path: Path) -> ImageFile.ImageFile:
    try:
        return Image.open(path, formats=["JPEG", "PNG", "TIFF", "BMP"])
    except Image.DecompressionBombError as error:  # Pillow's own limit, which is higher
        raise InputError(f"it is {_PAST_THE_LIMIT}") from error


def read_mask(path: Path, shape: tuple[int, ...]) -> Pixels:
    """255 where the picture is nearer its brightest than black. It must have these rows and columns."""
    shades = read_picture(path, background="black").pixels.max(axis=2)
    if shades.shape != shape:
        sizes = (f"{columns} x {rows}" for rows, columns in (shades.shape, shape))
        raise InputError("{}: the mask is {} pixels, and its image {}. Export them at one size.".format(path, *sizes))
    return np.where(shades > shades.max() // 2, 255, 0).astype(np.uint8)


def write_png(path: Path, pixels: Pixels) -> None:
    with whole_file(path) as staging:
        Image.fromarray(pixels).save(staging, "PNG", compress_level=1)


def check_pixel_limit(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{width} x {height} pixels is {_PAST_THE_LIMIT}")


def to_8_bit(values: NDArray[np.generic]) -> Pixels:
    """Scale deep samples by the bits that they use: cameras often store 10 or 12 bits in 16."""
    if values.dtype == np.uint8:
        return np.asarray(values, np.uint8)
    deep = values.astype(np.float32)
    peak = float(deep.max())
    white = next((2**bits - 1 for bits in (1, 8, 10, 12, 14, 16) if peak < 2**bits), peak)
    return np.asarray(np.clip(deep * (255 / white) + 0.5, 0, 255), np.uint8)


def as_rgb(image: Image.Image, background: str) -> Pixels:
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(to_8_bit(np.asarray(image)))
    elif image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, background), image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def resize(pixels: Pixels, size_px: tuple[int, int]) -> Pixels:
    """Resize to (width, height), averaging where it shrinks."""
    if pixels.shape[1::-1] == size_px:
        return pixels
    shrinks = size_px[0] < pixels.shape[1]
    return np.asarray(cv2.resize(pixels, size_px, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR))


def write_picture(path: Path, pixels: Pixels, *, comment: str = "") -> None:
    """Save as JPEG, with `comment` inside the file."""
    with whole_file(path) as staging:
        staging.write_bytes(as_jpeg(pixels, comment=comment))


def as_jpeg(pixels: Pixels, *, comment: str = "") -> bytes:
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=90, comment=comment)
    return file.getvalue()
