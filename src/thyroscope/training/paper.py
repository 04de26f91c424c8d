"""Training of FNA-Net's two networks, as published."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from thyroscope.cytology.boxes import Boxes, filled, warped
from thyroscope.cytology.labels import LabelledField
from thyroscope.cytology.paper import PaperSizes, as_input, cut_patch, patch_grid, stretch
from thyroscope.cytology.recipes import PaperRecipe
from thyroscope.io.pictures import Pixels, read_picture, resize
from thyroscope.io.progress import renamed
from thyroscope.training import faster_rcnn, patch_classifier
from thyroscope.training.early_stopping import train_until_worse
from thyroscope.training.export import export_onnx, trace_onnx
from thyroscope.training.loop import Batch, Run, fit, on_device
from thyroscope.training.novelty import Novelty
from thyroscope.training.smear_batches import POSITIVE_PATCH_SHARE

_NOVELTY_PATCHES = 500
_DETECTOR_LEARNING_RATE = 1e-4


@dataclass(frozen=True)
class Example:
    """A field as it was photographed, at the classifier's scale."""

    pixels: Pixels
    boxes: Boxes
    mask: Pixels
    """Rows x columns x 1, which is 1 inside clusters."""
    digest: bytes

    @classmethod
    def of(cls, labelled: LabelledField, sizes: PaperSizes) -> Example:
        frame = labelled.field.frame
        pixels = sizes.read(frame)
        boxes = stretch(labelled.boxes, frame.working_px, pixels.shape[1::-1])
        mask = filled(boxes, (*pixels.shape[:2], 1)).astype(np.uint8)
        if labelled.mask:
            mask &= (
                resize(read_picture(labelled.mask, background="black").pixels, pixels.shape[1::-1]).max(
                    axis=2, keepdims=True
                )
                > 0
            )
        return cls(pixels, boxes, mask, labelled.field.digest + boxes.tobytes() + hashlib.sha256(mask.data).digest())


def _run_name(examples: Sequence[Example], recipe: PaperRecipe, run: Run, *, of_detector: bool) -> str:
    """A digest of the data, and of the settings that bear on one of the two networks."""
    settings = recipe.settings(of_detector=of_detector)
    contents = b"".join(each.digest for each in examples) + repr((settings, run.pretrained, run.seed)).encode()
    return hashlib.sha256(contents).hexdigest()[:16]


def train_classifier(train: Sequence[Example], validation: Sequence[Example], recipe: PaperRecipe, run: Run) -> bytes:
    """Adam at a constant rate, with early stopping on the validation patches' classification loss."""
    random = np.random.default_rng(run.seed)
    patches, held_out = (
        [(each, box) for each in part for box in patch_grid(each.pixels, recipe.input_px)]
        for part in (train, validation)
    )
    epoch_steps = math.ceil(min(len(patches), recipe.epoch_patches or math.inf) / recipe.batch)
    checked = random.permutation(len(held_out))[: recipe.epoch_patches]
    torch.manual_seed(run.seed)
    network = patch_classifier.PatchClassifier(recipe, pretrained=run.pretrained)
    checkpoints = run.checkpoints / _run_name([*train, *validation], recipe, run, of_detector=False)

    def draw(random: np.random.Generator) -> Batch:
        pictures, positive, masks = _patch_batch(
            [patches[index] for index in random.integers(len(patches), size=recipe.batch)]
        )
        turns, step = int(random.integers(4)), int(random.choice([-1, 1]))
        pictures, masks = (np.rot90(each, turns, (2, 3))[:, :, ::step].copy() for each in (pictures, masks))
        return pictures, positive, masks, pictures

    def train_to_epoch(epoch: int) -> None:
        progress = renamed(run.progress, f"Training the classifier, epoch {epoch}")
        fit(
            network,
            draw,
            network.loss,
            steps=epoch * epoch_steps,
            learning_rate=recipe.learning_rate,
            seed=run.seed,
            checkpoint=checkpoints / "last",
            run_id="",
            progress=progress,
            constant_rate=True,
        )

    @torch.no_grad()
    def validation_loss() -> float:
        total = 0.0
        with on_device(network) as device:
            for part in np.array_split(checked, math.ceil(len(checked) / recipe.batch)):
                batch = _patch_batch([held_out[index] for index in part])
                pictures, positive = (torch.from_numpy(each).to(device) for each in batch[:2])
                total += len(part) * float(network.class_loss(network(pictures)[0].logit(1e-7), positive))
        return total / len(checked)

    train_until_worse(
        network,
        train_to_epoch,
        validation_loss,
        patience=recipe.patience,
        max_epochs=recipe.max_epochs,
        checkpoints=checkpoints,
    )
    with torch.no_grad():
        sample = (_patch_batch([patches[index]])[0] for index in random.permutation(len(patches))[:_NOVELTY_PATCHES])
        network.novelty = Novelty(torch.cat([network(torch.from_numpy(each))[1] for each in sample]))
    return export_onnx(network, torch.zeros(1, 3, recipe.input_px, recipe.input_px), patch_classifier.OUTPUTS)


def positive_patches(example: Example, side_px: int) -> Boxes:
    grid = patch_grid(example.pixels, side_px)
    return grid[[cut_patch(example.mask, box).mean() > POSITIVE_PATCH_SHARE for box in grid]]


def _patch_batch(patches: Sequence[tuple[Example, Boxes]]) -> Batch:
    pictures = np.stack([as_input(cut_patch(each.pixels, box)) for each, box in patches])
    masks = np.stack([cut_patch(each.mask, box).transpose(2, 0, 1) for each, box in patches]).astype(np.float32)
    return pictures, (masks.mean((1, 2, 3)) > POSITIVE_PATCH_SHARE).astype(np.float32), masks


def train_detector(train: Sequence[Example], recipe: PaperRecipe, run: Run) -> bytes:
    """One picture a step. Half of the steps show one with clusters."""
    side_px = recipe.detector_px
    kinds = [train, [each for each in train if len(each.boxes)]]
    torch.manual_seed(run.seed)
    network = faster_rcnn.Detector(recipe.detector_backbone, pretrained=run.pretrained, side_px=side_px)

    def draw(random: np.random.Generator) -> Batch:
        kind = kinds[int(random.integers(2))]
        example, square = kind[int(random.integers(len(kind)))], (side_px, side_px)
        across, down = random.choice([-1, 1], 2).tolist()
        mirror = np.array([[across, 0, side_px * (across < 0)], [0, down, side_px * (down < 0)]], float)
        boxes = warped(stretch(example.boxes, example.pixels.shape[1::-1], square), mirror)
        return as_input(resize(example.pixels, square)[::down, ::across])[None], boxes.astype(np.float32)

    fit(
        network,
        draw,
        network.loss,
        steps=recipe.detector_steps,
        learning_rate=_DETECTOR_LEARNING_RATE,
        seed=run.seed,
        checkpoint=run.checkpoints / _run_name(train, recipe, run, of_detector=True) / "last",
        run_id="",
        progress=renamed(run.progress, "Training the detector"),
    )
    example = torch.from_numpy(as_input(resize(kinds[1][0].pixels, (side_px, side_px))))[None]
    return trace_onnx(network, example, faster_rcnn.OUTPUTS)
