"""QuPath's GeoJSON, in a file named after its picture. A picture without one has no cluster."""

from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from thyroscope.cytology.annotations.base import Annotations
from thyroscope.io.documents import parse_as
from thyroscope.io.errors import InputError, located, reading
from thyroscope.io.whole_slides import WholeSlide, is_whole_slide


class _Geometry(BaseModel):
    type: str
    coordinates: list[Any] = []


class _Class(BaseModel):
    name: str = ""
    names: list[str] = []
    """Of a derived class."""


class _Properties(BaseModel):
    classification: _Class | str | None = None


class _Feature(BaseModel):
    geometry: _Geometry
    properties: _Properties | None = None

    @property
    def class_name(self) -> str:
        given = self.properties.classification if self.properties else None
        return (given.name or ": ".join(given.names)) if isinstance(given, _Class) else given or ""


class _Collection(BaseModel):
    features: list[_Feature]


def is_geojson(document: Any) -> bool:
    """QuPath writes a FeatureCollection, a list of features or a lone one."""
    first = document[0] if isinstance(document, list) and document else document
    return isinstance(first, dict) and first.get("type") in ("Feature", "FeatureCollection")


def read_geojson(path: Path, document: Any, annotations: Annotations) -> None:
    if not (isinstance(document, dict) and "features" in document):
        document = {"features": document if isinstance(document, list) else [document]}
    with located(path):
        image = annotations.image(path.stem.removesuffix(".detections"))
    origin_px = WholeSlide(image).bounds[:2] if is_whole_slide(image) else (0, 0)
    with reading(path, "QuPath's GeoJSON"):
        for index, feature in enumerate(parse_as(_Collection, document, "Export it again from QuPath.").features, 1):
            shape = feature.geometry
            with located(f"object {index}"):
                if shape.type not in {"Polygon", "MultiPolygon"}:
                    raise InputError(f"a {shape.type} has no extent. Draw around the cluster, or delete the object.")
                for rings in [shape.coordinates] if shape.type == "Polygon" else shape.coordinates:
                    outline = np.asarray_chkfinite(rings[0], float)[:, :2] + origin_px
                    annotations.add(image, [*outline.min(axis=0), *outline.max(axis=0)], feature.class_name)
