"""The CAD over files and folders, writing each image's mask and overlay."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from thyroscope.io.batches import in_parallel, past_errors
from thyroscope.io.errors import InputError
from thyroscope.io.pictures import write_picture, write_png
from thyroscope.io.progress import Progress, silent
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
    progress: Progress = silent,
) -> ScoredImages:
    """Score every file, and every image below every folder. `masks` and `overlays` are folders to write into."""
    names = {}
    for path in map(Path, paths):
        for image in list_images(path) if path.is_dir() else [path]:
            names[image] = (image.relative_to(path).parent if path.is_dir() else Path()) / image_stem(image)
    read = _reader(cad := Cad(model), names, hints, masks, overlays)
    results = past_errors(lambda image: cad.combine([read(image)], hints), names)
    return ScoredImages(dict(zip(names, progress(results, len(names), "Scoring images"), strict=True)))


def score_nodule(
    images: list[Path], *, model: str | Path | None, overlays: str | Path | None, hints: Hints | None
) -> CadScore:
    """One score over the views of one nodule."""
    names, hints = {image: Path(image_stem(image)) for image in images}, hints or NO_HINTS
    read = _reader(cad := Cad(model), names, hints, None, overlays)
    return cad.combine(list(in_parallel(read, names)), hints)


def _reader(
    cad: Cad, names: dict[Path, Path], hints: Hints, masks: str | Path | None, overlays: str | Path | None
) -> Callable[[Path], Reading]:
    hints.check_image_count(len(names))
    mask_of, overlay_of = _outputs(names, masks, ".png", hints), _outputs(names, overlays, ".overlay.jpg", hints)

    def read(image: Path) -> Reading:
        reading = cad.read(image, hints)
        if masks and (mask := reading.mask) is not None:
            write_png(mask_of[image], mask)
        if overlays and reading.frame is not None:
            write_picture(overlay_of[image], draw_overlay(reading.frame, reading, cad.manifest))
        return replace(reading, frame=None, panels=())

    return read


def _outputs(names: dict[Path, Path], folder: str | Path | None, ending: str, hints: Hints) -> dict[Path, Path]:
    """Checked before anything is written, so that no image is lost and no two share a mask."""
    outputs = {image: Path(folder) / f"{name}{ending}" for image, name in names.items() if folder}
    inputs = {str(Path(each).resolve()).casefold() for each in [*names, hints.mask] if each}
    owners: dict[str, Path] = {}
    for image, output in outputs.items():
        if (key := str(output.resolve()).casefold()) in inputs:
            raise InputError(f"{output}: the output would overwrite an input. Name a folder apart from the images.")
        if owners.setdefault(key, image) != image:
            raise InputError(f"{owners[key]} and {image} would both be written as {output}. Rename one.")
    return outputs
