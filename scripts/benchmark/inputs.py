"""Simulated inputs, on seeds that nothing was trained or tuned on. Each is made once."""

from collections.abc import Callable
from pathlib import Path

_SEED = 9000


def _once(pattern: str) -> Callable:
    def wrap(make: Callable[[Path, int], None]) -> Callable[[int], None]:
        return lambda size: None if (path := Path(pattern.format(size))).exists() else make(path, size)

    return wrap


def _cohort(path: Path, nodules: int) -> None:
    """With blanks, context and patients of several nodules, so that few rows are alike."""
    import numpy as np

    from thyroscope.studies.simulation import simulate_cohort, write_cohort

    random, columns = np.random.default_rng(_SEED), simulate_cohort(nodules, seed=_SEED)
    columns |= {
        "patient_id": random.integers(nodules, size=nodules).tolist(),
        "size_mm": random.lognormal(2.8, 0.5, nodules).clip(3, 90).round(1).tolist(),
        "age": random.integers(16, 90, nodules).tolist(),
        "suspicious_nodes": random.choice(["yes", "no"], nodules, p=[0.03, 0.97]).tolist(),
        "cad_name": ["duke"] * nodules,
    }
    for name in ("composition", "shape", "margin", "foci"):
        columns[name] = np.where(random.random(nodules) < 0.01, "", columns[name]).tolist()
    write_cohort(path, columns)


cohort, workbook = _once("cohort-{}.csv")(_cohort), _once("cohort-{}.xlsx")(_cohort)


@_once("images-{}")
def images(folder: Path, count: int) -> None:
    from thyroscope.io.pictures import write_picture
    from thyroscope.io.table_output import write_table
    from thyroscope.ultrasound.phantom import speckle_phantom

    for index in range(count):
        write_picture(folder / f"{index}.jpg", speckle_phantom(seed=_SEED + index))
    write_table(folder / "labels.csv", ["image", "malignant"], [[f"{index}.jpg", index % 2] for index in range(count)])


@_once("slide-{}")
def slide(folder: Path, fields: int) -> None:
    from thyroscope import simulate_smear

    simulate_smear(folder, clusters=max(3, 3 * fields // 40), fields=fields, seed=_SEED)


@_once("cases-{}")
def cases(folder: Path, count: int) -> None:
    from thyroscope import Clinic
    from thyroscope.visits.example import add_example

    add_example(clinic := Clinic(folder))
    for index in range(1, count):
        clinic.change(clinic.add_patient(f"Simulated case {index}").id, "findings.composition", "solid")
