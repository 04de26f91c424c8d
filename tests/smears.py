"""Simulated pictures, rearranged as a stage, a hand or a scanner would show them."""

import numpy as np
import tifffile
from PIL import Image

from thyroscope.cytology.boxes import as_boxes
from thyroscope.cytology.rendering import SlideLook, render_field


def scene(clusters, seed):
    """A field of 2592 x 1944 and its true boxes."""
    random = np.random.default_rng(seed)
    return render_field(SlideLook.draw(random), clusters, random)


def photograph(pixels, path, seed=0):
    """Saved with an exposure and noise of its own, so that no two pictures share a pixel's value."""
    random = np.random.default_rng(seed)
    path.parent.mkdir(parents=True, exist_ok=True)
    noisy = pixels * np.float32(random.uniform(0.9, 1.05)) + 2 * random.standard_normal(pixels.shape, np.float32)
    Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save(path, quality=90)


def write_whole_slide(pixels, path, microns_per_pixel=0.35):
    """A tiled pyramid with Aperio's description."""
    description = f"Aperio Image Library\n{pixels.shape[1]}x{pixels.shape[0]}|MPP = {microns_per_pixel}"
    with tifffile.TiffWriter(path) as file:
        for level in (Image.fromarray(pixels), Image.fromarray(pixels).reduce(4)):
            file.write(np.asarray(level), tile=(256, 256), description=description, metadata=None)


def boxes_of(clusters):
    return as_boxes([each.box for each in clusters])
