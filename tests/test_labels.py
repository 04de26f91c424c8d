"""Every label format gives the same boxes, or a message that names what is ambiguous."""

import json

import numpy as np
import pytest
from PIL import Image
from smears import write_whole_slide

from thyroscope import InputError
from thyroscope.cytology.labels import LabelledFolder
from thyroscope.io.whole_slides import WholeSlide

BOXES = {"a": [[10, 20, 50, 60], [100, 30, 150, 90]], "b": [[60, 60, 100, 110]], "c": []}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "images").mkdir()
    for seed, name in enumerate(BOXES):
        pixels = np.random.default_rng(seed).integers(100, 200, (120, 160, 3), np.uint8)
        Image.fromarray(pixels).save(tmp_path / f"images/{name}.png")
    return tmp_path


def read(folder, **options):
    return {
        each.field.frame.source.path.stem: sorted(each.boxes.tolist())
        for each in LabelledFolder(folder, **options).read_all(1)
    }


def table(folder, extra=""):
    rows = [f"{name}.png,{','.join(map(str, box))}" for name, boxes in BOXES.items() for box in boxes]
    (folder / "boxes.csv").write_text("\n".join(["image,xmin,ymin,xmax,ymax", *rows, extra]))


def masks(folder, value=lambda index: 255, dtype=np.uint8, name="{}.png"):
    (folder / "masks").mkdir()
    for stem, boxes in BOXES.items():
        mask = np.zeros((120, 160), dtype)
        for index, (left, top, right, bottom) in enumerate(boxes):
            mask[top:bottom, left:right] = value(index)
        Image.fromarray(mask).save(folder / "masks" / name.format(stem))


def coco(folder, **changes):
    document = {
        "images": [{"id": name, "file_name": f"images/{name}.png", "width": 160, "height": 120} for name in BOXES],
        "annotations": [
            {"image_id": name, "category_id": 1, "bbox": [left, top, right - left, bottom - top]}
            for name, boxes in BOXES.items()
            for left, top, right, bottom in boxes
        ],
        "categories": [{"id": 1, "name": "Follicular"}, {"id": 2, "name": "Colloid"}],
    }
    for key, change in changes.items():
        change(document[key])
    (folder / "annotations.json").write_text(json.dumps(document), encoding="utf-8-sig")


def feature(box, name="Follicular"):
    left, top, right, bottom = box
    ring = [[left, top], [right, top + 5], [right, bottom], [left + 5, bottom], [left, top]]
    properties = {"objectType": "annotation", "classification": {"name": name, "color": [0, 0, 0]}}
    return {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [ring]}, "properties": properties}


def qupath(folder, extra=()):
    (folder / "a.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": [*map(feature, BOXES["a"]), *extra]})
    )
    (folder / "b.png.json").write_text(json.dumps([*map(feature, BOXES["b"])]))


@pytest.mark.parametrize(
    "write",
    [
        table,
        masks,
        lambda folder: masks(folder, lambda index: 1),
        lambda folder: masks(folder, lambda index: index + 1, np.uint16, "{}_mask.tif"),
        lambda folder: masks(folder, name="{}.jpg"),
        coco,
        qupath,
    ],
)
def test_each_format_gives_the_same_boxes(folder, write):
    write(folder)
    assert read(folder) == BOXES


def test_a_choice_settles_several_classes_or_sets(folder):
    qupath(folder, [feature([0, 0, 30, 30], "Colloid")])
    with pytest.raises(InputError, match=r"several classes \(colloid, follicular\)"):
        read(folder)
    assert read(folder, label_classes=["FOLLICULAR"]) == BOXES
    masks(folder)
    with pytest.raises(InputError, match="several sets of labels"):
        read(folder)
    assert read(folder, labels=folder / "masks") == BOXES


def test_a_table_of_patients_groups_any_format(folder):
    masks(folder)
    (folder / "patients.csv").write_text("image;Patient ID\na.png;P1\nb;p1\nc.png;P2\n")
    data = LabelledFolder(folder)
    assert (data.split_by, [each.group for each in data.read_all(1)]) == ("patient_id", ["p1", "p1", "p2"])


def test_pictures_that_coco_does_not_list_are_not_taken_for_bare(folder):
    coco(folder, images=list.pop)
    assert read(folder).keys() == {"a", "b"}


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda folder: None, "no labels here"),
        (lambda folder: table(folder, "missing.png,1,1,9,9"), "row 5: there is no picture 'missing.png'"),
        (lambda folder: table(folder, "a.png,50,50,20,20"), "not its width and height"),
        (lambda folder: table(folder, "a.png,500,500,540,540"), "outside a.png"),
        (lambda folder: table(folder, "a.png,5,5,9,"), "column ymax"),
        (lambda folder: (masks(folder), (folder / "masks/c.png").unlink()), "c.png has no mask"),
        (lambda folder: (masks(folder), Image.new("L", (80, 60)).save(folder / "masks/c.png")), "drawn on 80 x 60"),
        (lambda folder: (masks(folder), Image.new("L", (160, 120), 255).save(folder / "masks/c.png")), "black where"),
        (lambda folder: coco(folder, images=lambda each: each[0].update(width=120, height=160)), "drawn on 120 x 160"),
        (lambda folder: coco(folder, annotations=lambda each: each[0].pop("bbox")), "annotations.0.bbox"),
        (lambda folder: coco(folder, annotations=lambda each: each[0].update(image_id=9)), "annotation 1"),
        (lambda folder: qupath(folder, [{"geometry": {"type": "Point", "coordinates": [1, 2]}}]), "object 3: a Point"),
        (lambda folder: (folder / "a.geojson").write_text('{"type": "Feat'), "truncated"),
        (lambda folder: (qupath(folder), (folder / "a.geojson").rename(folder / "z.geojson")), "no picture 'z'"),
        (lambda folder: (table(folder), (folder / "patients.csv").write_text("image,patient_id\na,\n")), "is blank"),
        (
            lambda folder: (table(folder), (folder / "patients.csv").write_text("image,group\na,1\na,2")),
            "another group",
        ),
    ],
)
def test_bad_labels_stop_the_work_before_it_starts(folder, write, cause):
    write(folder)
    with pytest.raises(InputError, match=cause):
        read(folder)


def test_qupath_counts_from_the_corner_of_the_scanned_part(tmp_path, monkeypatch):
    """Formats such as MIRAX have such a corner. A test cannot write them, so the bounds are set here."""
    opened = WholeSlide.__init__

    def open_with_bounds(slide, path):
        opened(slide, path)
        slide.bounds = (300, 200, 2000, 1000)

    monkeypatch.setattr(WholeSlide, "__init__", open_with_bounds)
    write_whole_slide(np.random.default_rng(0).integers(100, 200, (1000, 2000, 3), np.uint8), tmp_path / "a.svs", 0.5)
    (tmp_path / "a.geojson").write_text(json.dumps(feature([800, 20, 850, 60])))
    data = LabelledFolder(tmp_path)
    boxes = [box for each in data.read_all(1) for box in each.field.frame.to_file(each.boxes).tolist()]
    assert (boxes, data.microns_per_pixel) == ([[1100, 220, 1150, 260]], 0.5)
