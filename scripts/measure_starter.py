"""The starter model on simulated slides that it never saw: python scripts/measure_starter.py

Whole slides are screened first. Then many more are drawn from all of their fields.
"""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from thyroscope import Rule, screen_smear, simulate_smear
from thyroscope.cytology.annotations import read_annotations
from thyroscope.cytology.boxes import as_boxes
from thyroscope.cytology.detection import Detector
from thyroscope.cytology.fusion import Detections
from thyroscope.cytology.rendering import FIELD_PX
from thyroscope.cytology.scoring import ScoredField, tally
from thyroscope.studies.drawn_slides import draw_slides

FIRST_SEED = 5000  # the training slides have the seed 1000
SLIDES = ((5, 10, 60), (12, 10, 20), (5, 40, 15), (12, 40, 20), (5, 160, 4), (12, 160, 4), (5, 500, 1))


def main() -> None:
    detector, scored = Detector(), []
    area_mpx = np.prod(FIELD_PX) / detector.manifest.reduction**2 / 1e6
    for row, (clusters, fields, slides) in enumerate(SLIDES):
        verdicts = Counter()
        for seed in range(FIRST_SEED + 100 * row, FIRST_SEED + 100 * row + slides):
            with tempfile.TemporaryDirectory() as folder:
                simulate_smear(folder, clusters=clusters, fields=fields, seed=seed)
                result, truth = screen_smear(folder, model=detector), read_annotations(Path(folder)).boxes(())
            verdicts[str(result.verdict)] += 1
            for report, boxes in zip(result.fields, truth.values(), strict=True):
                own = [each for each in result.clusters if each.field == report.field]
                found = Detections(as_boxes([each.box for each in own]), np.array([each.score for each in own]))
                scored.append(ScoredField(found, boxes, 0 if report.declined else area_mpx, str(seed)))
        print(f"{clusters} clusters in {fields} fields: {dict(verdicts)}", flush=True)
    total = tally(scored, 0)
    print(f"{len(scored)} fields, {sum(not each.area_mpx for each in scored)} declined: {total}, F1 {total.f1:.3f}")
    for drawn in draw_slides(scored, detector.manifest, Rule()):
        print(drawn)


if __name__ == "__main__":
    main()
