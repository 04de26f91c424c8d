"""How often a cluster is counted twice, or two as one: python scripts/measure_repeats.py FOLDER

Each labelled field is cut through a cluster into two overlapping pictures, which get noise of their own. The labels
stand in for the detections, so this measures the merging alone.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from thyroscope.cytology.boxes import areas, clipped
from thyroscope.cytology.counting import Standing, count_once
from thyroscope.cytology.detection import Detector
from thyroscope.cytology.fields import Source, read_field
from thyroscope.cytology.fusion import Detections
from thyroscope.cytology.labels import LabelledFolder

OVERLAPS_PX = (0, 16, 48, 128, 400)
MAX_FIELDS = 240


class Told(Detector):
    """Finds what it is told to."""

    def examine_with(self, field, boxes):
        self.detect = lambda _: (Detections(boxes, np.full(len(boxes), 0.99)), None)
        return self.examine(field)


def counted(fields) -> int:
    return sum(each.standing is Standing.COUNTED for found in count_once(fields).sightings.values() for each in found)


def main(folder: Path, scratch: Path) -> None:
    data, told, random = LabelledFolder(folder), Told(), np.random.default_rng(0)
    reduction = data.fitting_reduction()
    fields = [data.read(source, reduction) for source in data.sources(reduction)[:MAX_FIELDS]]
    true = sum(len(each.boxes) for each in fields)
    whole = [told.examine_with(each.field, each.boxes) for each in fields]
    print(f"{len(fields)} distinct fields: {counted(whole)} of {true} counted")
    for overlap_px in OVERLAPS_PX:
        twice = merged = 0
        for each in fields:
            frame = each.field.frame
            boxes, width_px = frame.to_file(each.boxes), frame.size_px[0]
            cuts = [round(x) for x in (boxes[:, 0] + boxes[:, 2]) / 2 if width_px / 4 < x < width_px * 3 / 4]
            if not cuts:
                continue
            pixels, halves = frame.source.read(1).pixels, []
            for left, right in ((0, cuts[0] + overlap_px // 2), (max(cuts[0] - overlap_px // 2, 0), width_px)):
                part = pixels[:, left:right] + 2 * random.standard_normal(pixels[:, left:right].shape, np.float32)
                Image.fromarray(part.clip(0, 255).astype(np.uint8)).save(scratch / "part.jpg", quality=90)
                half = read_field(Source(scratch / "part.jpg"), reduction=reduction)
                shown = clipped(boxes - [left, 0, left, 0], half.frame.size_px)
                halves.append(told.examine_with(half, half.frame.to_working(shown[areas(shown) > 0.4 * areas(boxes)])))
            sightings = sum(len(half.clusters.boxes) for half in halves)
            twice, merged = twice + sightings - len(boxes), merged + sightings - counted(halves)
        print(f"Overlap of {overlap_px} px: {merged} merged of {twice} seen twice")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
