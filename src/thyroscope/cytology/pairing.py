"""Labelling from the stained picture (FNA-Net's Fig. 2a): carry its labels to the unstained one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from thyroscope.cytology.annotations import BOX_COLUMNS, Annotations, NoLabelsError, read_annotations
from thyroscope.cytology.boxes import Boxes, areas, as_boxes, clipped, warped
from thyroscope.cytology.registration import Warp
from thyroscope.cytology.slides import list_images
from thyroscope.cytology.stain_registration import register
from thyroscope.io.batches import past_errors
from thyroscope.io.errors import InputError
from thyroscope.io.files import require_new_folder, whole_folder
from thyroscope.io.pictures import Pixels, read_picture, resize, write_picture, write_png
from thyroscope.io.progress import Progress, silent
from thyroscope.io.table_output import Cell, write_table

_SHOWN_PX = 1000
_BOX_RGB = (213, 94, 0)
_MIN_SHARE_SHOWN = 0.25


@dataclass(frozen=True)
class Pair:
    stained: str
    image: str | None = None
    """The unstained picture's name in the output."""
    boxes: list[list[int]] | None = None
    """In that picture's pixels."""
    error: str | None = None


def pair_stained(
    unstained: str | Path,
    stained: str | Path,
    out: str | Path,
    *,
    zoom: float = 1,
    labels: Path | None = None,
    label_classes: Sequence[str] = (),
    progress: Progress = silent,
) -> list[Pair]:
    """Register each picture of the folder `stained` to the one of the same name in `unstained`.

    `out` receives `images/`, cut down to what the stained picture shows too, the same part of that in `stained/`,
    and `side-by-side/`. If the stained pictures have labels it gets `boxes.csv`, and is ready for training.
    """
    require_new_folder(Path(out))
    if not 0.1 <= zoom <= 10:
        raise InputError(f"A zoom of {zoom:g} is outside 0.1 to 10. For 100x against 20x on one camera, give 5.")
    partners = Annotations(list_images(Path(unstained)))
    try:
        annotations, labelled = read_annotations(Path(stained), labels), True
    except NoLabelsError:
        if labels:
            raise
        annotations, labelled = Annotations(list_images(Path(stained))), False
    truth = annotations.boxes(label_classes)

    with whole_folder(Path(out)) as staging:

        def carry(path: Path) -> Pair:
            annotations.image(path.stem)  # refuses two stained pictures of one name
            partner, picture = partners.image(path.stem), read_picture(path)
            annotations.check_fit(path, picture.size_px, truth[path])
            name, boxes = _write_pair(partner, picture.pixels, truth[path], zoom, staging)
            return Pair(path.name, name, boxes.round().astype(int).tolist() if labelled else None)

        results = progress(past_errors(carry, truth), len(truth), "Registering pictures")
        pairs = [
            Pair(path.name, error=str(each)) if isinstance(each, InputError) else each
            for path, each in zip(truth, results, strict=True)
        ]
        if all(each.error for each in pairs):
            raise InputError(f"no pair could be registered. The first: {pairs[0].error}")
        if labelled:
            _write_labels(staging, annotations, dict(zip(truth, pairs, strict=True)))
    return pairs


def _write_labels(out: Path, annotations: Annotations, pairs: Mapping[Path, Pair]) -> None:
    made = {path: pair for path, pair in pairs.items() if not pair.error}
    rows: list[list[Cell]] = [[pair.image, *box] for pair in made.values() for box in pair.boxes or []]
    write_table(out / "boxes.csv", ["image", *BOX_COLUMNS], rows)
    if whose := [[pair.image, annotations.groups[path]] for path, pair in made.items() if path in annotations.groups]:
        write_table(out / "patients.csv", ["image", annotations.split_by], whose)


def _write_pair(path: Path, stained: Pixels, boxes: Boxes, zoom: float, out: Path) -> tuple[str, Boxes]:
    unstained = read_picture(path).pixels
    found = register(unstained, stained, zoom=zoom)
    if not found.is_good:
        raise InputError(
            f"{path}: its stained picture does not fit it ({found.agreeing} of 9 parts agree). "
            "Check that both show one spot, and check --zoom."
        )
    left, top, right, bottom = _shared_rectangle(unstained, stained, found.warp)
    warp, size_px = found.warp - [[0, 0, left], [0, 0, top]], (right - left, bottom - top)
    smooth = cv2.GaussianBlur(stained, (0, 0), 0.4 * max(zoom, 1))
    laid = np.asarray(cv2.warpAffine(smooth, warp, size_px, borderMode=cv2.BORDER_REPLICATE), np.uint8)
    carried = warped(boxes, warp)
    shown = clipped(carried, size_px)
    shown = as_boxes(shown[areas(shown) >= _MIN_SHARE_SHOWN * areas(carried)])

    part, name = unstained[top:bottom, left:right], f"{path.stem}.png"
    write_png(out / "images" / name, part)
    write_picture(out / "stained" / f"{path.stem}.jpg", laid)
    scale = _SHOWN_PX / size_px[0]
    sides = [resize(each, (_SHOWN_PX, max(1, round(size_px[1] * scale)))).copy() for each in (part, laid)]
    for side in sides:
        for box in (shown * scale).round().astype(int).tolist():
            cv2.rectangle(side, box[:2], box[2:], _BOX_RGB, 2)
    write_picture(out / "side-by-side" / f"{path.stem}.jpg", np.hstack(sides))
    return name, shown


def _shared_rectangle(unstained: Pixels, stained: Pixels, warp: Warp) -> tuple[int, int, int, int]:
    """Beyond the stained picture nobody looked for clusters, so that part must not pass for bare."""
    step = 8
    size_px = unstained.shape[1] // step, unstained.shape[0] // step
    covered = cv2.warpAffine(np.ones(stained.shape[:2], np.uint8), warp / step, size_px, flags=cv2.INTER_NEAREST)
    left, top, width, height = cv2.boundingRect(covered)
    edges = np.array([left, top, left + width, top + height])
    while not (part := covered[edges[1] : edges[3], edges[0] : edges[2]]).all():
        worst = int(np.argmin([each.mean() for each in (part[:, 0], part[0], part[:, -1], part[-1])]))
        edges[worst] += 1 if worst < 2 else -1
    left, top, right, bottom = (edges * step).tolist()
    return left, top, right, bottom
