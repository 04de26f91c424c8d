"""Train on part of a labelled folder, and validate on a quarter that took no part.

    python scripts/measure_stand_in.py FOLDER WORK [--quarter 0] [--fields N] [--steps N]

`--fields` trains on fewer, for a learning curve. Fields are split one by one, so this suits a folder without
patients or groups, such as the urine set. The model and the validation report go to WORK.
"""

import argparse
import shutil
import time
from pathlib import Path

import numpy as np

from thyroscope import validate_smear_fields
from thyroscope.cli.terminal import progress
from thyroscope.cytology.annotations import BOX_COLUMNS, read_annotations
from thyroscope.cytology.terms import DEFAULT_STEPS
from thyroscope.io.table_output import write_table
from thyroscope.studies.reports import write_page
from thyroscope.training.smear import train_smear
from thyroscope.validation.splits import split_groups


def main(folder: Path, work: Path, quarter: int, fields: int | None, steps: int) -> None:
    truth = read_annotations(folder).boxes(())

    def split(paths: list[Path], *shares: float) -> list[list[Path]]:
        parts = split_groups([path.name for path in paths], [len(truth[path]) for path in paths], shares, seed=0)
        return [[paths[index] for index in part] for part in parts]

    rest, first = split(list(truth), 0.75, 0.25)
    test = [first, *split(rest, *[1 / 3] * 3)][quarter]
    train = [path for path in truth if path not in test]
    if fields and fields < len(train):
        train = split(train, fields / len(train), 1 - fields / len(train))[0]
    for name, part in (("train", train), ("test", test)):
        (work / name / "images").mkdir(parents=True, exist_ok=True)
        for path in part:
            shutil.copyfile(path, work / name / "images" / path.name)
        rows = [[path.name, *box] for path in part for box in np.round(truth[path]).astype(int).tolist()]
        write_table(work / name / "boxes.csv", ["image", *BOX_COLUMNS], rows)
    if not (work / "model").exists():
        started = time.perf_counter()
        manifest = train_smear(work / "train", work / "model", steps=steps, progress=progress)
        print(f"Trained in {time.perf_counter() - started:.0f} s. Its own measure: {manifest.results}")

    result = validate_smear_fields(work / "test", model=work / "model")
    write_page(work / "report.html", "smear_fields", validation=result)
    print(
        f"{len(train)} training fields with {sum(len(truth[path]) for path in train)} boxes; declined {result.declined}"
    )
    print(f"Found {result.found}, missed {result.missed}, false {result.false}: F1 {result.f1}")
    for clusters in (5, 12):
        print(
            f"Adequate with {clusters}:",
            {row.fields: row.adequate for row in result.drawn_slides if row.clusters == clusters},
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--quarter", type=int, choices=range(4), default=0)
    parser.add_argument("--fields", type=int)
    parser.add_argument("--steps", type=int, default=DEFAULT_STEPS)
    main(**vars(parser.parse_args()))
