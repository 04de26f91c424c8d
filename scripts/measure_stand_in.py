"""The smear recipe on unseen fields, and its learning curve: python scripts/measure_stand_in.py FOLDER WORK

Each quarter of a labelled folder is screened by a default model of the other three. Fields are split one by one, so
this suits a folder without patients or groups, such as the urine set. Models stay in WORK, and are used again.
"""

import shutil
import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from thyroscope import validate_smear_fields
from thyroscope.cli.terminal import progress
from thyroscope.cytology.annotations import BOX_COLUMNS, read_annotations
from thyroscope.cytology.recipes import FastRecipe
from thyroscope.io.table_output import write_table
from thyroscope.training.smear import train_smear
from thyroscope.validation.matching import Tally
from thyroscope.validation.splits import split_groups

CURVE_FIELDS = (24, 48, 96)
CURVE_STEPS = 300


def split(truth: dict, paths: list[Path], *shares: float) -> list[list[Path]]:
    parts = split_groups([path.name for path in paths], [len(truth[path]) for path in paths], shares, seed=0)
    return [[paths[index] for index in part] for part in parts]


def measure(truth: dict, test: list[Path], work: Path, **options):
    train = [path for path in truth if path not in test]
    for name, part in (("train", train), ("test", test)):
        (work / name / "images").mkdir(parents=True, exist_ok=True)
        for path in part:
            shutil.copyfile(path, work / name / "images" / path.name)
        rows = [[path.name, *box] for path in part for box in np.round(truth[path]).astype(int).tolist()]
        write_table(work / name / "boxes.csv", ["image", *BOX_COLUMNS], rows)
    if not (work / "model").exists():
        started = time.perf_counter()
        own = train_smear(work / "train", work / "model", progress=progress, **options).results
        print(f"Trained in {time.perf_counter() - started:.0f} s. Its own measure: {own}")
    result = validate_smear_fields(work / "test", model=work / "model")
    print(
        f"{work.name}: {len(train)} fields with {sum(len(truth[path]) for path in train)} boxes give F1 {result.f1} "
        f"on {len(test)} ({result.found} found, {result.missed} missed, {result.false} false, {result.declined})",
        flush=True,
    )
    return result


def main(folder: Path, work: Path) -> None:
    truth = read_annotations(folder).boxes(())
    rest, first = split(truth, list(truth), 0.75, 0.25)
    total, adequate = Tally(), defaultdict(list)
    for index, quarter in enumerate([first, *split(truth, rest, *[1 / 3] * 3)]):
        result = measure(truth, quarter, work / f"quarter-{index + 1}")
        total += Tally(result.found, result.missed, result.false)
        for row in result.drawn_slides:
            adequate[row.clusters, row.fields].append(row.adequate)
    print(f"All quarters: precision {total.precision:.3f}, recall {total.recall:.3f}, F1 {total.f1:.3f}")
    for (clusters, fields), shares in adequate.items():
        print(f"{clusters} clusters in {fields} fields: {np.mean(shares):.2%} adequate, {max(shares):.2%} at most")
    for fields in CURVE_FIELDS:
        test = split(truth, list(truth), fields / len(truth), 1 - fields / len(truth))[1]
        measure(truth, test, work / f"fields-{fields}", recipe=FastRecipe(steps=CURVE_STEPS))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
