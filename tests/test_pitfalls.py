"""What users of like tools have reported, where no test of a feature covers it."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pydicom
import pytest
import tifffile
from PIL import ExifTags, Image
from processes import in_new_process, without
from scans import region, save, save_dicom
from smears import boxes_of, scene

from thyroscope import Cad, InputError, score_images, screen_smear, validate_smear_fields
from thyroscope.cytology.boxes import overlaps
from thyroscope.io.whole_slides import WholeSlide
from thyroscope.models import SHIPPED
from thyroscope.ultrasound.disturbances import with_calipers
from thyroscope.ultrasound.frames import read_scans


@pytest.mark.parametrize("stated", ["YBR_FULL_422", "RGB"])
def test_a_jpeg_keeps_its_colours_whatever_the_dicom_header_calls_them(grey, tmp_path, stated):
    tinted = (grey[..., None] * np.array([1, 0.8, 0.45])).astype(np.uint8)
    Image.fromarray(tinted).save(jpeg := io.BytesIO(), "JPEG", quality=95, subsampling="4:2:2")
    dataset = pydicom.dcmread(path := save_dicom(tmp_path / "a.dcm", tinted, "RGB"))
    dataset.PixelData, dataset.PhotometricInterpretation = pydicom.encaps.encapsulate([jpeg.getvalue()]), stated
    dataset.file_meta.TransferSyntaxUID = pydicom.uid.JPEGBaseline8Bit
    dataset.save_as(path)
    assert np.abs(next(read_scans(path)).frame - tinted.astype(int)).mean() < 3


def test_a_palette_is_applied_and_scaled(grey, tmp_path):
    dataset = pydicom.dcmread(path := save_dicom(tmp_path / "a.dcm", 255 - grey, "PALETTE COLOR"))
    for colour in ("Red", "Green", "Blue"):
        dataset.add_new(f"{colour}PaletteColorLookupTableDescriptor", "US", [256, 0, 16])
        dataset.add_new(
            f"{colour}PaletteColorLookupTableData", "OW", (np.arange(256, dtype="<u2")[::-1] * 257).tobytes()
        )
    dataset.save_as(path)
    assert np.array_equal(next(read_scans(path)).frame, np.dstack([grey] * 3))


def test_each_image_of_a_series_has_its_own_scale(grey, tmp_path):
    for name, regions in (("far", [0.02]), ("near", [0.005]), ("unscaled", [])):
        save_dicom(tmp_path / f"{name}.dcm", grey, regions=[region(0, 0, 639, 509, each) for each in regions])
    far, near, unscaled = score_images([tmp_path]).rows()
    assert (far["unit"], near["unit"], unscaled["unit"]) == ("mm", "mm", "px")
    assert far["longest"] == pytest.approx(4 * near["longest"], rel=0.02)


def test_calipers_hardly_move_the_score(cad, phantom, grey, tmp_path):
    marked = save(tmp_path / "a.png", with_calipers(grey, (237, 173, 176, 124), size_px=14))
    assert cad.score([marked]).score == pytest.approx(cad.score([phantom]).score, abs=0.13)


def test_the_cad_names_its_positive_class(cad):
    assert "malignant is the positive class" in cad.manifest.intended_use


def test_a_slide_without_a_scale_names_the_option_and_records_where_one_came_from(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "slide.tif") as file:
        for step in (1, 4):
            file.write(scene(2, seed=3)[0][::step, ::step], tile=(256, 256), subfiletype=int(step > 1))
    unscaled, given = screen_smear(path), screen_smear(path, microns_per_pixel=0.35)
    assert "--microns-per-pixel" in " ".join(unscaled.reasons)
    assert [each.slides[0].scale_source for each in (unscaled, given)] == [None, "given"]


def test_a_large_slide_without_a_pyramid_is_never_read_whole(tmp_path, monkeypatch):
    import openslide

    glass, side_px = np.full((512, 512, 3), 200, np.uint8), 8192
    tiles = (glass for _ in range((side_px // 512) ** 2))
    tifffile.imwrite(
        path := tmp_path / "a.tif", tiles, shape=(side_px, side_px, 3), dtype="u1", tile=(512, 512), compression="zlib"
    )
    asked, read = [], openslide.OpenSlide.read_region
    monkeypatch.setattr(
        openslide.OpenSlide, "read_region", lambda *given: asked.append(np.prod(given[3])) or read(*given)
    )
    assert WholeSlide(path).read((0, 0, side_px, side_px), reduction=32).shape == (256, 256, 3)
    assert max(asked) < side_px**2 / 10


def test_labels_follow_a_picture_that_exif_turns_and_qupath_gets_closed_boxes(tmp_path):
    pixels, boxes = scene(4, seed=3)
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    (tmp_path / "images").mkdir()
    Image.fromarray(np.rot90(pixels)).save(tmp_path / "images/a.jpg", exif=exif, quality=92)
    rows = [f"a.jpg,{','.join(map(str, box))}" for box in boxes.round().astype(int)]
    (tmp_path / "boxes.csv").write_text("\n".join(["image,xmin,ymin,xmax,ymax", *rows]))
    assert validate_smear_fields(tmp_path).found == 4
    assert overlaps(boxes_of(screen_smear(tmp_path, out=tmp_path / "out").clusters), boxes).any(axis=0).all()
    features = json.loads((tmp_path / "out/qupath/a.jpg.detections.geojson").read_text())["features"]
    rings = np.array([each["geometry"]["coordinates"][0] for each in features])
    assert (rings[:, 0] == rings[:, -1]).all()
    assert (np.count_nonzero(np.diff(rings, axis=1), axis=2) == 1).all()  # four sides, and none is a diagonal


def test_a_missing_openslide_stops_nothing_but_whole_slides(rich_slide, tmp_path):
    field = next(Path(rich_slide, "images").iterdir())
    assert in_new_process(without("openslide"), "smear", "screen", field).returncode == 0
    result = in_new_process(without("openslide"), "smear", "screen", shutil.copy(field, tmp_path / "a.svs"))
    assert (result.returncode, "openslide-bin" in result.stderr) == (2, True)


def test_a_model_that_does_not_give_its_known_answer_is_refused(tmp_path):
    path = Path(shutil.copytree(SHIPPED / "tn3k-cnn", tmp_path / "model"), "manifest.json")
    manifest = json.loads(path.read_text())
    manifest["known_answer"]["outputs"]["evidence"][2] += 0.1
    path.write_text(json.dumps(manifest))
    with pytest.raises(InputError, match="known answer"):
        Cad(path.parent)
