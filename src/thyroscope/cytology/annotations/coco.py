"""COCO JSON (https://cocodataset.org/#format-data). Pictures that it does not list were not labelled."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, FiniteFloat

from thyroscope.cytology.annotations.base import GROUP_COLUMNS, Annotations
from thyroscope.io.documents import parse_as
from thyroscope.io.errors import InputError, located

Id = int | str


class _Image(BaseModel):
    id: Id
    file_name: str
    width: int | None = None
    height: int | None = None
    patient_id: Id | None = None
    group: Id | None = None


class _Object(BaseModel):
    image_id: Id
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    """x, y, width, height."""
    category_id: Id = ""


class _Category(BaseModel):
    id: Id
    name: str


class _Coco(BaseModel):
    images: list[_Image]
    annotations: list[_Object]
    categories: list[_Category] = []


def is_coco(document: Any) -> bool:
    return isinstance(document, dict) and {"images", "annotations"} <= document.keys()


def read_coco(path: Path, document: Any, annotations: Annotations) -> None:
    with located(path):
        coco = parse_as(_Coco, document, "Export it again as COCO, with a bbox for each object.")
        images = {str(each.id): annotations.image(each.file_name) for each in coco.images}
        if len(set(images.values())) < len(coco.images):
            raise InputError("two of its images share an id or a file's name. Make them distinct.")
        split_by = next(
            (name for name in GROUP_COLUMNS if any(getattr(each, name) is not None for each in coco.images)), None
        )
        for each, image in zip(coco.images, images.values(), strict=True):
            if each.width and each.height:
                annotations.sizes_px[image] = (each.width, each.height)
            if split_by:
                group = getattr(each, split_by)
                annotations.assign(image, split_by, "" if group is None else str(group))
        names = {str(each.id): each.name for each in coco.categories}
        for index, found in enumerate(coco.annotations, 1):
            x, y, width, height = found.bbox
            if str(found.image_id) not in images or min(width, height) <= 0:
                raise InputError(f"annotation {index} has an unknown image_id, or a bbox with no area. Correct it.")
            category = str(found.category_id)
            annotations.add(images[str(found.image_id)], [x, y, x + width, y + height], names.get(category, category))
        annotations.images = list(images.values())
