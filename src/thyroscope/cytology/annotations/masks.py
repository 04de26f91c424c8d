"""A folder with one mask for each picture, black where there is no cluster."""

import re
from pathlib import Path

import cv2
import numpy as np

from thyroscope.cytology.annotations.base import Annotations
from thyroscope.io.batches import in_parallel
from thyroscope.io.errors import InputError, located
from thyroscope.io.files import list_files
from thyroscope.io.pictures import PICTURE_SUFFIXES, read_picture

_SOLID = np.ones((5, 5), np.uint8)


def read_masks(folder: Path, annotations: Annotations) -> None:
    masks = annotations.masks
    for path in list_files(folder, PICTURE_SUFFIXES):
        with located(path):
            image = annotations.image(re.sub(r"[-_. ](mask|labels?)$", "", path.stem, flags=re.IGNORECASE))
            if masks.setdefault(image, path) != path:
                raise InputError(f"{masks[image].name} is a mask of {image.name} too. Remove one.")
    if lacking := [image.name for image in annotations.images if image not in masks]:
        raise InputError(
            f"{folder}: {lacking[0]} has no mask. Give it a black one if it shows no cluster, or remove it."
        )
    for image, (size_px, boxes) in zip(masks, in_parallel(_read_mask, masks.values()), strict=True):
        annotations.sizes_px[image] = size_px
        for box in boxes:
            annotations.add(image, box)


def _read_mask(path: Path) -> tuple[tuple[int, int], list[list[float]]]:
    """Each connected patch of one colour is a cluster. Specks, and the shades along a smoothed edge, are not."""
    picture = read_picture(path, background="black")
    if path.suffix.lower() in {".jpg", ".jpeg"}:  # compression leaves no colour whole
        shades = picture.pixels.max(axis=2)
        colours = (shades > max(int(shades.max()) // 2, 16)).astype(np.float32)
    else:
        colours = picture.pixels @ np.array([65536, 256, 1], np.float32)
    if np.count_nonzero(colours) > 0.9 * colours.size:
        raise InputError(f"{path}: nearly all of it is marked. A mask is black where there is no cluster.")
    solid = (cv2.erode(colours, _SOLID) == cv2.dilate(colours, _SOLID)) & (colours > 0)
    patches = []
    for colour in np.unique(colours[solid]):
        _, patch_of, extents, _ = cv2.connectedComponentsWithStats((colours == colour).astype(np.uint8))
        patches.append(extents[np.unique(patch_of[solid & (colours == colour)]), :4].tolist())
    if len(patches) > 1 and max(map(len, patches)) > 1:
        raise InputError(
            f"{path}: its colours seem to be classes. Export the clusters' class alone, or one colour for each cluster."
        )
    return picture.size_px, [[x, y, x + width, y + height] for each in patches for x, y, width, height in each]
