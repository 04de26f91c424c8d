"""Many nodules' slides, each nodule with a verdict of its own."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

from thyroscope.cytology.detection import Detector
from thyroscope.cytology.outputs import REPORT
from thyroscope.cytology.samples import Sample, one_each, read_samples
from thyroscope.cytology.scan_log import IMAGES
from thyroscope.cytology.screening import screen_smear
from thyroscope.cytology.slides import check_scale
from thyroscope.cytology.terms import Preparation, Rule, Verdict
from thyroscope.io.cluster import Shared
from thyroscope.io.errors import InputError
from thyroscope.io.files import list_files, require_another_file, stamp
from thyroscope.io.progress import Progress, silent
from thyroscope.io.steps import Step, take_steps
from thyroscope.io.table_output import write_table

VERDICTS = "verdicts.csv"


@dataclass(frozen=True)
class NoduleVerdict:
    """One row of `verdicts.csv`. Slides that could not be opened give a `review` with only an error."""

    nodule: str
    verdict: Verdict = Verdict.REVIEW
    suggested: Verdict | None = None
    count: int | None = None
    sure_count: int | None = None
    probability_adequate: float | None = None
    fields_counted: int | None = None
    simulated: bool | None = None
    reasons: list[str] = field(default_factory=list)
    model: str | None = None
    folder: str | None = None
    """Within the output, with its `screening.json` and overlays."""
    error: list[str] = field(default_factory=list)


def screen_archive(
    slides: Sequence[str | Path] = (),
    *,
    out: str | Path,
    table: str | Path | None = None,
    mapping: str | Path | None = None,
    model: str | Path | None = None,
    microns_per_pixel: float | None = None,
    preparation: Preparation | None = None,
    rule: Rule | None = None,
    cluster: str | None = None,
    progress: Progress = silent,
) -> list[NoduleVerdict]:
    """Screen each of `slides` by itself, or a `table` in which the slides of one `nodule_id` add up.

    `out` receives `verdicts.csv` and a folder for each nodule. A second call screens only what is new or changed.
    """
    if bool(slides) == bool(table) or (mapping and not table):
        raise InputError("Give either slides, or a table of them with any mapping.")
    samples = read_samples(Path(table), mapping=mapping)[0] if table else one_each(slides)
    require_another_file(Path(out, VERDICTS), *([Path(table)] if table else []))
    options = {"microns_per_pixel": microns_per_pixel, "preparation": preparation, "rule": rule or Rule()}
    verdicts = screen_samples(samples, Path(out), model=model, cluster=cluster, progress=progress, **options)
    rows = ([" ".join(cell) if isinstance(cell, list) else cell for cell in astuple(each)] for each in verdicts)
    write_table(Path(out, VERDICTS), [each.name for each in fields(NoduleVerdict)], rows)
    return verdicts


def screen_samples(
    samples: Sequence[Sample],
    out: Path | None,
    *,
    model: str | Path | None,
    cluster: str | None,
    progress: Progress,
    **options: Any,
) -> list[NoduleVerdict]:
    """`options` are those of `screen_smear`."""
    check_scale(options["microns_per_pixel"])
    detector = Shared(partial(Detector, model and Path(model).absolute()), Detector(model))
    settings, steps = (detector.value.manifest.digest, options), []
    for sample in samples:
        sample = replace(sample, paths=[path.absolute() for path in sample.paths])
        folder = out and out.absolute() / _folder_name(sample)
        basis = settings, sample.name, [(str(each), stamp(each)) for path in sample.paths for each in _files(path)]
        steps.append(
            Step(basis, partial(_screen, sample, folder, detector, options), [folder / REPORT] if folder else [])
        )
    results = take_steps(
        steps,
        NoduleVerdict,
        folder=out and out / "steps",
        cluster=cluster,
        past_errors=True,
        progress=progress,
        doing="Screening slides",
    )
    return [
        NoduleVerdict(sample.name, error=[str(each)]) if isinstance(each, InputError) else each
        for sample, each in zip(samples, results, strict=True)
    ]


def _folder_name(sample: Sample) -> str:
    """Readable, yet a name of its own on any file system."""
    digest = hashlib.sha256(repr((sample.name, sample.patient)).encode()).hexdigest()[:8]
    return "-".join([*re.findall(r"\w+", sample.name[-40:]), digest])


def _files(path: Path) -> list[Path]:
    """A MIRAX slide keeps its pixels in a folder of its own name."""
    folders = [path, path / IMAGES] if path.is_dir() else [path.parent / path.stem]
    return [path] * (not path.is_dir()) + [each for folder in folders for each in list_files(folder)]


def _screen(sample: Sample, out: Path | None, detector: Shared[Detector], options: dict[str, Any]) -> NoduleVerdict:
    result = screen_smear(sample.paths, model=detector.value, out=out, **options)
    return NoduleVerdict(
        nodule=sample.name,
        verdict=result.verdict,
        suggested=result.suggested,
        count=result.count,
        sure_count=result.sure_count,
        probability_adequate=result.probability_adequate,
        fields_counted=sum(each.fields_counted for each in result.slides),
        simulated=result.simulated,
        reasons=result.reasons,
        model=result.model,
        folder=out.name if out else None,
        error=[each.error for each in result.fields if each.error],
    )
