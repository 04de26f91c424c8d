"""FNA-Net's full-size networks beside the fast recipe: python scripts/measure_paper_recipe.py FOLDER WORK

Both train on three quarters of the folder, and screen the first quarter of `measure_stand_in.py`. The paper's recipe
gets about two hours on two cores without bfloat16, and resumes when run again.
"""

import sys
import time
from pathlib import Path

from measure_stand_in import measure, split

from thyroscope import PaperRecipe, screen_smear
from thyroscope.cytology.annotations import read_annotations
from thyroscope.cytology.detection import Detector
from thyroscope.cytology.model import SmearManifest
from thyroscope.cytology.paper import DETECTOR_PART, detect_boxes
from thyroscope.cytology.regions import Regions
from thyroscope.io.batches import in_parallel
from thyroscope.io.pictures import read_picture
from thyroscope.models.bundle import read_bundle
from thyroscope.validation.matching import Tally

RECIPE = PaperRecipe(encoder="vgg16.tv_in1k", batch=8, epoch_patches=1000, max_epochs=1, detector_steps=420)
FIELDS_TIMED = 4


def detector_alone(truth: dict, test: list[Path], model: Path) -> Tally:
    bundle = read_bundle(model, SmearManifest)

    def tally(path: Path) -> Tally:
        found = detect_boxes(bundle.parts[DETECTOR_PART], bundle.manifest.paper, read_picture(path).pixels)
        return Regions(found.boxes, truth=truth[path]).against_truth().one_to_one()

    return sum(in_parallel(tally, test), Tally())


def main(folder: Path, work: Path) -> None:
    truth = read_annotations(folder).boxes(())
    test = split(truth, list(truth), 0.75, 0.25)[1]
    for name, options in (("quarter-1", {}), ("quarter-1-paper", {"recipe": RECIPE})):
        measure(truth, test, work / name, **options)
        detector, started = Detector(work / name / "model"), time.process_time()
        screen_smear(test[:FIELDS_TIMED], model=detector)
        print(f"{name}: {(time.process_time() - started) / FIELDS_TIMED:.3f} core-seconds a field", flush=True)
    alone = detector_alone(truth, test, work / "quarter-1-paper" / "model")
    print(f"Its detector alone: F1 {alone.f1:.3f}, {alone}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
