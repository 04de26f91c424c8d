"""The smear recipe end to end, from random weights, on pictures simple enough to learn in seconds."""

import cv2
import numpy as np
import pytest
from PIL import Image

from thyroscope import screen_smear
from thyroscope.io.progress import silent

torch = pytest.importorskip("torch", reason="training needs the [train] extra")

SMALL = ["--backbone", "mobilenetv3_small_050", "--no-pretrained"]


@pytest.fixture
def dark_discs(tmp_path):
    """Thirty fields of ten patients, each with two discs."""
    random = np.random.default_rng(0)
    (tmp_path / "images").mkdir()
    rows = ["image,patient_id,xmin,ymin,xmax,ymax"]
    for index in range(30):
        pixels = random.normal(180, 4, (200, 280, 3)).astype(np.uint8)
        for x in (int(random.integers(30, 110)), int(random.integers(170, 250))):
            y = int(random.integers(30, 170))
            cv2.circle(pixels, (x, y), 18, (110, 110, 110), cv2.FILLED)
            rows.append(f"images/{index}.png,p{index // 3},{x - 18},{y - 18},{x + 18},{y + 18}")
        Image.fromarray(pixels).save(tmp_path / f"images/{index}.png")
    (tmp_path / "boxes.csv").write_text("\n".join(rows))
    return tmp_path


def test_a_smear_model_learns_and_screens(run, dark_discs):
    model = dark_discs / "model"
    manifest = run("smear", "train", dark_discs, "--out", model, "--steps", 100, *SMALL, "--json").json
    assert manifest["training"]["split_by"] == "patient_id"
    assert manifest["results"]["f1"] > 0.8
    assert manifest["results"]["held_out_fields"] == 30
    assert not list(dark_discs.glob("*.checkpoint"))
    assert b"site-packages" not in (model / "model.onnx").read_bytes()
    result = screen_smear(dark_discs, model=model)
    assert result.count == pytest.approx(60, abs=10)
    assert result.verdict == "review"
    assert "10 held-out patients" in result.reasons[0]
    assert "trained on all of these fields" in run("smear", "validate", dark_discs, "--model", model).err


def test_interrupted_training_resumes_to_the_same_weights(tmp_path):
    from thyroscope.training.loop import fit

    def train(name, progress=silent):
        torch.manual_seed(0)
        network = torch.nn.Conv2d(1, 1, 3)
        settings = {"steps": 150, "learning_rate": 0.01, "seed": 0, "checkpoint": tmp_path / name, "run_id": "a"}
        fit(
            network,
            lambda random: [random.random((1, 1, 8, 8), np.float32)],
            lambda out: (out - 1).square().mean(),
            progress=progress,
            **settings,
        )
        return network.weight

    def interrupt(steps, total, doing):
        yield from list(steps)[:120]
        raise KeyboardInterrupt

    def expect_the_rest(steps, total, doing):
        assert total == 50
        return steps

    with pytest.raises(KeyboardInterrupt):
        train("interrupted", interrupt)
    assert torch.equal(train("interrupted", expect_the_rest), train("whole"))


def test_a_stained_smear_with_masks_is_just_another_model(run, data, tmp_path):
    options = ["--steps", 2, "--preparation", "stained", *SMALL]
    manifest = run("smear", "train", data / "stained-fna", "--out", tmp_path / "model", *options, "--json").json
    assert (manifest["preparation"], manifest["training"]["fields"]) == ("stained", 23)
    result = screen_smear(data / "stained-fna", model=tmp_path / "model", preparation="stained")
    assert (result.verdict, [each.declined for each in result.fields].count(None)) == ("review", 23)
