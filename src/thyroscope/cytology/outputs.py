"""What a screening leaves in its folder: the report, overlays, and detections for QuPath."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from thyroscope.cytology.counting import Sighting, Standing
from thyroscope.cytology.detection import ExaminedField
from thyroscope.cytology.overlay import STYLES, write_overlay
from thyroscope.cytology.slides import Slide
from thyroscope.io.batches import in_parallel
from thyroscope.io.files import write_json
from thyroscope.io.progress import Progress

REPORT = "screening.json"
_OVERLAY_ENDING = ".overlay.jpg"
_QUPATH_ENDING = ".detections.geojson"
_QUPATH_CLASSES = {
    Standing.COUNTED: "Cluster",
    Standing.CANDIDATE: "Candidate",
    Standing.REPEAT: "Repeat",
    Standing.DIRT: "Dirt",
}


def clear_outputs(out: Path, *, keep: Collection[Path]) -> None:
    """Remove what an earlier screening wrote, so that it is not taken for this slide's."""
    for stale in [out / REPORT, *out.glob(f"overlays/*{_OVERLAY_ENDING}"), *out.glob(f"qupath/*{_QUPATH_ENDING}")]:
        if stale not in keep:
            stale.unlink(missing_ok=True)


def write_outputs(
    out: Path,
    slides: Sequence[Slide],
    slide_of: Mapping[Path, int],
    sightings: Mapping[ExaminedField, Sequence[Sighting]],
    progress: Progress,
) -> None:
    """Every picture gets an overlay, but a whole slide's tile only if something was found in it."""

    def name(path: Path) -> str:
        return f"slide-{slide_of[path] + 1}-{path.name}" if len(slides) > 1 else path.name

    def draw(field: ExaminedField) -> None:
        source = field.frame.source
        place = "-x{}-y{}".format(*source.origin_px) if source.tile else ""
        write_overlay(out / "overlays" / f"{name(source.path)}{place}{_OVERLAY_ENDING}", field, sightings[field])

    drawn = [field for field, found in sightings.items() if found or not field.frame.source.tile]
    list(progress(in_parallel(draw, drawn), len(drawn), "Drawing overlays"))

    features = defaultdict(list)
    for field, found in sightings.items():
        source = field.frame.source
        for each in found:
            if not (source.tile and each.standing is Standing.REPEAT):
                features[source.path].append(_feature(each, slides[slide_of[source.path]].qupath_origin_px))
    for path, found_there in features.items():
        write_json(
            out / "qupath" / f"{name(path)}{_QUPATH_ENDING}", {"type": "FeatureCollection", "features": found_there}
        )


def _feature(sighting: Sighting, origin_px: tuple[int, int]) -> dict[str, object]:
    left, top, right, bottom = (value - offset for value, offset in zip(sighting.box, origin_px * 2, strict=True))
    return {
        "type": "Feature",
        "geometry": {
            "type": "Polygon",
            "coordinates": [[[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]],
        },
        "properties": {
            "objectType": "detection",
            "classification": {"name": _QUPATH_CLASSES[sighting.standing], "color": STYLES[sighting.standing][1]},
            "measurements": {"score": sighting.score},
        },
    }
