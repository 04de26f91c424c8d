"""The HAIbrid paper's whole study on a table, ending in one report."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from thyroscope.io.errors import InputError
from thyroscope.io.files import require_new_folder, whole_folder, write_json
from thyroscope.io.progress import Progress, silent
from thyroscope.io.steps import discard_steps, steps_beside
from thyroscope.scorecard.card import C_TIRADS_RISKS, Card
from thyroscope.scorecard.fitting import fit_points
from thyroscope.scorecard.published import fit_machine, softmax_points
from thyroscope.scorecard.strata import check_risk_cuts
from thyroscope.studies.card_fit import card_of, describe, read_fitting_table
from thyroscope.studies.cohorts import Layout
from thyroscope.studies.experiments import CAD, Experiments, diagnosis_cut, has_cad, run_experiments, with_cad_cut
from thyroscope.studies.performance import Performance, measure
from thyroscope.studies.reports import write_page
from thyroscope.studies.second_cohort import SecondCohort, read_second_table, study_second
from thyroscope.version import __version__


@dataclass(frozen=True)
class Study:
    table: str
    settings: dict[str, Any]
    notes: list[str]
    experiments: Experiments
    performance: Performance
    """Of the default card, out of fold."""
    card: Card
    paper_card: Card
    second_cohort: SecondCohort | None

    def to_dict(self) -> dict[str, Any]:
        header = {"format": "thyroscope-card-study", "format_version": 1, "thyroscope_version": __version__}
        return header | dict(to_jsonable_python(self, inf_nan_mode="null"))


def study_card(
    path: str | Path,
    out: str | Path,
    *,
    second_cohort: str | Path | None = None,
    layout: Layout | None = None,
    features: Sequence[str] | None = None,
    cad_name: str | None = None,
    cad_as_diagnosis: bool = False,
    risk_cuts: Sequence[float] = C_TIRADS_RISKS,
    allow_leak: Sequence[str] = (),
    seed: int = 0,
    cluster: str | None = None,
    progress: Progress = silent,
) -> Study:
    """Write `report.html`, `study.json`, `card.json` and `paper-card.json` into the new folder `out`.

    Until then the finished folds are kept beside it, so a second call resumes.
    """
    require_new_folder(Path(out))
    check_risk_cuts(risk_cuts)
    layout = layout or Layout()
    table = read_fitting_table(Path(path), layout, features=features, cad_name=cad_name, allow_leak=allow_leak)
    second = read_second_table(Path(second_cohort), table, layout) if second_cohort else None
    if cad_as_diagnosis and not has_cad(table.cohort):
        raise InputError(f"{path}: there is no {CAD} to turn into a diagnosis.")
    experiments, risk = run_experiments(
        table,
        as_diagnosis=cad_as_diagnosis,
        seed=seed,
        steps=steps_beside(Path(out)),
        cluster=cluster,
        progress=progress,
    )

    cut = diagnosis_cut(table.cohort) if cad_as_diagnosis else None
    cohort = with_cad_cut(table.cohort, cut)
    machine = fit_machine(cohort, seed=seed)
    cards = [
        describe(
            card_of(points, cohort, risk_cuts),
            table,
            {"method": method, "seed": seed},
            name=f"{table.path.stem}{ending}",
        )
        for method, ending, points in (
            ("default", "", fit_points(cohort, seed=seed)),
            ("paper", "-paper", softmax_points(machine, cohort)),
        )
    ]
    notes = table.notes + ["There is no CAD, so experiments 7 to 9 are no hybrids here."] * (not has_cad(cohort))
    if cad_as_diagnosis:
        notes.append(f"The CAD enters as a diagnosis: 1 from a score of {cut:g}, and 0 below it.")
    settings = {
        "features": list(cohort.columns),
        "cad_as_diagnosis": cad_as_diagnosis,
        "gafm": asdict(machine.settings),
    }
    study = Study(
        table.path.name,
        settings,
        notes,
        experiments,
        measure(table.labelled, risk),
        card=cards[0],
        paper_card=cards[1],
        second_cohort=study_second(second, machine, cards, cut, seed=seed) if second else None,
    )
    with whole_folder(Path(out)) as folder:
        study.card.write(folder / "card.json")
        study.paper_card.write(folder / "paper-card.json")
        write_json(folder / "study.json", study.to_dict())
        write_page(folder / "report.html", "study", study=study)
    discard_steps(steps_beside(Path(out)))
    return study
