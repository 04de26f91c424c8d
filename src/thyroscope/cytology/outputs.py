"""What a screening leaves in its folder: the report, overlays, a scan's overview and detections for QuPath."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from thyroscope.cytology.counting import Sighting, Standing
from thyroscope.cytology.detection import ExaminedField
from thyroscope.cytology.overlay import STYLES, write_overlay
from thyroscope.cytology.overview import write_overview
from thyroscope.cytology.survey import Conclusion
from thyroscope.io.batches import in_parallel
from thyroscope.io.files import write_json
from thyroscope.io.progress import Progress

OVERVIEW = "scan.overview.jpg"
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
    patterns = REPORT, f"*{OVERVIEW}", f"overlays/*{_OVERLAY_ENDING}", f"qupath/*{_QUPATH_ENDING}"
    for stale in [path for pattern in patterns for path in out.glob(pattern)]:
        if stale not in keep:
            stale.unlink(missing_ok=True)


def write_outputs(out: Path, conclusion: Conclusion, progress: Progress) -> None:
    """Every picture gets an overlay, but a whole slide's tile only if something was found in it."""
    slides, sightings, slide_of = conclusion.screening.slides, conclusion.count.sightings, conclusion.slide_of

    def prefix(slide: int) -> str:
        return f"slide-{slide + 1}-" if len(slides) > 1 else ""

    def name(field: ExaminedField) -> str:
        return prefix(slide_of[field]) + field.frame.source.path.name

    def draw(field: ExaminedField) -> None:
        source = field.frame.source
        place = "-x{}-y{}".format(*source.origin_px) if source.tile else ""
        write_overlay(out / "overlays" / f"{name(field)}{place}{_OVERLAY_ENDING}", field, sightings[field])

    for index, corners in enumerate(conclusion.corners):
        if corners:
            write_overview(out / f"{prefix(index)}{OVERVIEW}", corners, sightings, slides[index].microns_per_pixel)
    drawn = [field for field, found in sightings.items() if found or not field.frame.source.tile]
    list(progress(in_parallel(draw, drawn), len(drawn), "Drawing overlays"))

    features = defaultdict(list)
    for field, found in sightings.items():
        for each in found:
            if not (field.frame.source.tile and each.standing is Standing.REPEAT):
                features[name(field)].append(_feature(each, slides[slide_of[field]].qupath_origin_px))
    for stem, found_there in features.items():
        write_json(out / "qupath" / f"{stem}{_QUPATH_ENDING}", {"type": "FeatureCollection", "features": found_there})
    write_json(out / REPORT, conclusion.screening.to_dict())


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
