"""The paper's experiments on its authors' boxes: python scripts/measure_published_boxes.py BOXES.json"""

import json
import sys
from pathlib import Path

import numpy as np

from thyroscope.cytology.boxes import as_boxes
from thyroscope.cytology.regions import Regions
from thyroscope.studies.slide_bootstrap import bootstrap_slides
from thyroscope.validation.matching import Tally

METHODS = {"Patches": ["patches"], "Detector": ["detector"], "Intersection": ["patches", "detector"]}

if __name__ == "__main__":
    fields = json.loads(Path(sys.argv[1]).read_bytes())["fields"]
    patients, true = [each["patient"] for each in fields], [len(each["truth"]) for each in fields]
    for method, opinions in METHODS.items():
        regions = [
            Regions(*(as_boxes(each[name]) for name in opinions), truth=as_boxes(each["truth"])) for each in fields
        ]
        counted, compared = [len(each.boxes) for each in regions], [each.against_truth() for each in regions]
        iou = np.mean([each.intersection / each.union for each in compared if each.union])
        print(f"{method}: {sum(counted)} regions, IoU {iou:.3f}")
        for rule in ("any_overlap", "one_to_one"):
            total = sum((getattr(each, rule)() for each in compared), Tally())
            print(f"  {rule}: {total}, F1 {total.f1:.2f}")
        for hierarchical in (True, False):
            for result in bootstrap_slides(patients, true, {method: counted}, hierarchical=hierarchical).results[
                method
            ]:
                print(
                    f"  hierarchical={hierarchical}, {result.true_threshold} needed:",
                    f"{result.second.prevalence:.1%} inadequate,",
                    f"AP {result.second.average_precision:.2f}, threshold {result.first.best_threshold},",
                    "precision {:.2f}, recall {:.2f}, F1 {:.2f}".format(*result.frozen),
                )
