"""The CAD over files and folders, writing each image's mask and overlay."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from thyroscope.io.batches import in_parallel
from thyroscope.io.cluster import Shared
from thyroscope.io.errors import InputError
from thyroscope.io.files import stamp
from thyroscope.io.pictures import write_picture, write_png
from thyroscope.io.progress import Progress, silent
from thyroscope.io.steps import Step, take_steps
from thyroscope.io.table_output import Cell, write_table
from thyroscope.ultrasound.cad import Cad, CadScore, Reading
from thyroscope.ultrasound.frames import image_stem, list_images
from thyroscope.ultrasound.hints import NO_HINTS, Hints
from thyroscope.ultrasound.overlay import draw_overlay

_MEASURES = ("unit", "longest", "perpendicular", "width", "height", "cut_off")


@dataclass(frozen=True)
class ScoredImages:
    results: dict[Path, CadScore | InputError]

    @property
    def errors(self) -> list[str]:
        return [str(each) for each in self.results.values() if isinstance(each, InputError)]

    def rows(self) -> list[dict[str, Cell]]:
        rows = [_row(path, result) for path, result in self.results.items()]
        first = ("image", "cad_score", "cad_name", "note", "error", *_MEASURES, "frame_index")
        columns = dict.fromkeys([*first, *(name for row in rows for name in row)])
        return [columns | row for row in rows]

    def write(self, path: str | Path) -> None:
        rows = self.rows()
        write_table(Path(path), list(rows[0]), [list(row.values()) for row in rows])


def _row(path: Path, result: CadScore | InputError) -> dict[str, Cell]:
    if isinstance(result, InputError):
        return {"image": str(path), "error": str(result)}
    (image,) = result.images
    row: dict[str, Cell] = {"image": str(path), "cad_score": result.score, "cad_name": result.name, "note": result.note}
    if image.measurements:
        row |= {name: getattr(image.measurements, name) for name in _MEASURES} | {"frame_index": image.frame_index}
    for each in result.suggestions:  # the prefix keeps `assess --table` from reading them as findings
        row[f"suggested_{each.input}"] = each.value
        if each.confidence is not None:
            row[f"suggested_{each.input}_confidence"] = each.confidence
    return row


def score_images(
    paths: Iterable[str | Path],
    *,
    model: str | Path | None = None,
    masks: str | Path | None = None,
    overlays: str | Path | None = None,
    hints: Hints = NO_HINTS,
    steps: str | Path | None = None,
    cluster: str | None = None,
    progress: Progress = silent,
) -> ScoredImages:
    """Score every file, and every image below every folder. `masks` and `overlays` are folders to write into.

    The folder `steps` keeps each result, so that a second call scores only what is new or changed.
    """
    names = {}
    for path in map(Path, paths):
        for image in list_images(path) if path.is_dir() else [path]:
            names[image] = (image.relative_to(path).parent if path.is_dir() else Path()) / image_stem(image)
    cad = Shared(partial(Cad, model and Path(model).absolute()), Cad(model))
    settings = cad.value.manifest.digest, hints, hints.mask and stamp(Path(hints.mask))
    results = take_steps(
        [
            Step((settings, job, stamp(job.path)), partial(_score, cad, job), [*filter(None, [job.mask, job.overlay])])
            for job in _jobs(names, hints, masks, overlays)
        ],
        CadScore,
        folder=Path(steps) if steps else None,
        cluster=cluster,
        in_threads=True,
        past_errors=True,
        progress=progress,
        doing="Scoring images",
    )
    return ScoredImages(dict(zip(names, results, strict=True)))


def score_nodule(
    images: list[Path], *, model: str | Path | None, overlays: str | Path | None, hints: Hints | None
) -> CadScore:
    """One score over the views of one nodule."""
    names, hints, cad = {image: Path(image_stem(image)) for image in images}, hints or NO_HINTS, Cad(model)
    return cad.combine(list(in_parallel(partial(_read, cad), _jobs(names, hints, None, overlays))), hints)


@dataclass(frozen=True)
class _Job:
    name: str
    """As the user gave it. The paths are absolute."""
    path: Path
    hints: Hints
    mask: Path | None
    overlay: Path | None


def _jobs(names: dict[Path, Path], hints: Hints, masks: str | Path | None, overlays: str | Path | None) -> list[_Job]:
    hints.check_image_count(len(names))
    mask_of, overlay_of = _outputs(names, masks, ".png", hints), _outputs(names, overlays, ".overlay.jpg", hints)
    hints = replace(hints, mask=hints.mask and Path(hints.mask).absolute())
    return [_Job(str(each), each.absolute(), hints, mask_of.get(each), overlay_of.get(each)) for each in names]


def _score(cad: Shared[Cad], job: _Job) -> CadScore:
    return cad.value.combine([_read(cad.value, job)], job.hints)


def _read(cad: Cad, job: _Job) -> Reading:
    reading = cad.read(job.path, job.hints, name=job.name)
    if job.mask and (mask := reading.mask) is not None:
        write_png(job.mask, mask)
    if job.overlay and reading.frame is not None:
        write_picture(job.overlay, draw_overlay(reading.frame, reading, cad.manifest))
    return replace(reading, frame=None, panels=())


def _outputs(names: dict[Path, Path], folder: str | Path | None, ending: str, hints: Hints) -> dict[Path, Path]:
    """Checked before anything is written, so that no image is lost and no two share a mask."""
    outputs = {image: Path(folder, f"{name}{ending}").absolute() for image, name in names.items() if folder}
    inputs = {str(Path(each).resolve()).casefold() for each in [*names, hints.mask] if each}
    owners: dict[str, Path] = {}
    for image, output in outputs.items():
        if (key := str(output.resolve()).casefold()) in inputs:
            raise InputError(f"{output}: the output would overwrite an input. Name a folder apart from the images.")
        if owners.setdefault(key, image) != image:
            raise InputError(f"{owners[key]} and {image} would both be written as {output}. Rename one.")
    return outputs
