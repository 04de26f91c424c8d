"""The smear recipe end to end, from random weights, on pictures simple enough to learn in seconds."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from dask_cluster import local_cluster, rewritten, written_at
from PIL import Image
from processes import in_new_process

from thyroscope import screen_smear
from thyroscope.io.progress import silent
from thyroscope.models import SHIPPED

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


TINY_PAPER = [
    *("--encoder", "test_resnet", "--patch-px", 64, "--input-px", 32, "--batch", 32, "--learning-rate", 0.003),
    *("--detector-backbone", "test_resnet", "--detector-px", 128, "--no-pretrained"),
]


def test_the_papers_recipe_learns_and_screens_like_any_other(run, dark_discs):
    options = [
        *TINY_PAPER,
        "--tasks",
        "segmentation,regression=0.5,reconstruction",
        "--max-epochs",
        2,
        "--detector-steps",
        100,
    ]
    manifest = run(
        "smear", "train", dark_discs, "--out", dark_discs / "model", "--recipe", "paper", *options, "--json"
    ).json
    assert manifest["training"]["tasks"] == {"segmentation": None, "regression": 0.5, "reconstruction": None}
    assert manifest["results"]["f1"] > 0.7
    assert screen_smear(dark_discs, model=dark_discs / "model").count == pytest.approx(60, abs=15)
    assert b"site-packages" not in (dark_discs / "model/detector.onnx").read_bytes()


def test_a_command_that_loaded_torch_ends_quietly():
    assert in_new_process("import timm", "--version").stderr == ""


def test_a_setting_of_the_other_recipe_is_refused(run, dark_discs):
    assert "--encoder is not a setting" in run("smear", "train", dark_discs, "--out", "m", "--encoder", "vgg16").err
    assert "Did you mean" in run("smear", "train", dark_discs, "--out", "m", "--tasks", "segmentaton").err


@pytest.mark.parametrize("backbone", ["inception_resnet_v2", "resnet18"])
def test_an_atrous_backbone_stays_at_stride_8(backbone):
    from thyroscope.training.faster_rcnn import Detector

    assert Detector(backbone, pretrained=False, side_px=64).train()(torch.zeros(1, 3, 64, 64))[0].shape[2:] == (8, 8)


def test_early_stopping_keeps_the_best_epoch_and_resumes(tmp_path):
    from thyroscope.training.early_stopping import train_until_worse

    network, losses, trained = torch.nn.Linear(1, 1), [None, 5, 3, 4, 3.5, 1], []

    def train_to_epoch(epoch):
        trained.append(epoch)
        torch.nn.init.constant_(network.bias, epoch)

    for most in (1, 9):
        train_until_worse(
            network, train_to_epoch, lambda: losses[trained[-1]], patience=2, max_epochs=most, checkpoints=tmp_path
        )
    assert (trained, network.bias.item()) == ([1, 2, 3, 4], 2)


def test_the_study_ends_in_a_report_and_resumes_on_a_cluster(run, dark_discs, monkeypatch):
    from thyroscope.studies import fnanet_folds

    starter = SimpleNamespace(weights=(SHIPPED / "simulated-starter/model.onnx").read_bytes(), parts={}, threshold=0.5)
    monkeypatch.setattr(fnanet_folds, "train_fast", lambda *_: starter)  # nine networks would take minutes
    options = [*TINY_PAPER, "--max-epochs", 3, "--detector-steps", 2, "--no-ablation", "--folds", 3]
    command = ["smear", "study", dark_discs, "--out", dark_discs / "study", *options, "--json"]
    study = run(*command, "--fields-a-slide", 2).json
    assert [each["groups"] for each in study["folds"]] == [4, 3, 3]
    patches = study["any_overlap"][0]["measures"]
    assert patches["Recall"]["mean"] > 0.6 > patches["IoU"]["mean"]
    assert "Hierarchical bootstrap" in (dark_discs / "study/report.html").read_text()
    for name in ("train_classifier", "train_detector", "train_fast"):
        monkeypatch.delattr(fnanet_folds, name)
    steps = dark_discs / "study/steps"
    classifier = sorted(before := written_at(steps), key=before.get)[2]  # the first fold's last
    (steps / classifier).unlink()
    with local_cluster(1) as cluster:
        again = run(*command, "--cluster", cluster.scheduler_address).json
    assert rewritten(steps, before) == [classifier]
    assert (again["one_to_one"], again["ablation"]) == (study["one_to_one"], study["ablation"])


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
