"""Self-training: the network learns the masks that exist, outlines the other images, and then learns from them all."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch

from thyroscope.io.batches import in_parallel
from thyroscope.io.progress import Progress
from thyroscope.models.runtime import Floats
from thyroscope.training.cad_batches import BATCH, Outlined, draw_batch
from thyroscope.training.cad_network import CadNetwork, cad_loss
from thyroscope.training.loop import Batch, fit
from thyroscope.ultrasound.labelled import Example
from thyroscope.ultrasound.nodule_finder import OUTPUTS, NoduleFinder

MIN_MASKS = 30
"""With fewer, the shipped model gives the first outlines."""
_MASKS_FIRST_SHARE = 0.35  # of the steps
_OWN_MASKS_SHARE = 0.25  # of each batch, at least
_FIRST_RATE, _SECOND_RATE = 4e-4, 1.5e-4  # longer or faster, and the network learns the outcomes by heart
_FROM_SCRATCH = 10  # times those


@dataclass(frozen=True)
class CadRecipe:
    backbone: str = "convnext_atto.d2_in1k"
    pretrained: bool = True
    epochs: int = 25
    input_px: int = 192
    seed: int = 0


def finder_of(network: CadNetwork, input_px: int) -> NoduleFinder:
    def run(picture: Floats) -> dict[str, Floats]:
        with torch.no_grad():
            return {
                name: each[0].numpy()
                for name, each in zip(OUTPUTS, network(torch.from_numpy(picture)[None]), strict=True)
            }

    return NoduleFinder(run, input_px)


def train_network(examples: Sequence[Example], recipe: CadRecipe, checkpoints: Path, progress: Progress) -> CadNetwork:
    """Each round keeps its own checkpoint in the folder `checkpoints`."""
    torch.manual_seed(recipe.seed)
    network = CadNetwork(recipe.backbone, pretrained=recipe.pretrained, input_px=recipe.input_px)
    digest = hashlib.sha256(repr(recipe).encode())
    for each in examples:
        digest.update(
            each.grey.tobytes() + (b"" if each.mask is None else each.mask.tobytes()) + repr(each.malignant).encode()
        )
    own = [Outlined(each, each.mask, 1) for each in examples if each.mask is not None]
    others = [each for each in examples if each.mask is None]

    def learn(name: str, outlined: list[Outlined], share: float, rate: float = _FIRST_RATE) -> None:
        fit(
            network,
            partial(_draw, own, outlined, recipe.input_px),
            cad_loss,
            steps=max(1, round(share * recipe.epochs * len(examples) / BATCH)),
            learning_rate=rate * (1 if recipe.pretrained else _FROM_SCRATCH),
            seed=recipe.seed + 1000 * bool(outlined),
            checkpoint=checkpoints / name,
            run_id=digest.hexdigest(),
            progress=progress,
        )

    if not others:
        learn("all", [], 1)
    elif len(own) >= MIN_MASKS:
        learn("masks", [], _MASKS_FIRST_SHARE)
        outlined = outline_all(finder_of(network, recipe.input_px), others, progress)
        learn("all", outlined, 1 - _MASKS_FIRST_SHARE, _SECOND_RATE)
    else:
        from thyroscope.ultrasound.cad import Cad

        learn("all", outline_all(Cad().finder, others, progress), 1)
    return network


def outline_all(finder: NoduleFinder, examples: Sequence[Example], progress: Progress) -> list[Outlined]:
    def outline(example: Example) -> Outlined:
        found = finder.find(example.grey)
        return Outlined(example, np.max([each.mask for each in found], axis=0), 0.6 if found[0].sure else 0.2)

    return list(progress(in_parallel(outline, examples), len(examples), "Outlining the images that have no mask"))


def _draw(own: list[Outlined], others: list[Outlined], input_px: int, random: np.random.Generator) -> Batch:
    share = len(own) / (len(own) + len(others))
    count = random.binomial(BATCH, max(share, _OWN_MASKS_SHARE) if len(own) >= MIN_MASKS else share)
    pools = [own] * count + [others] * (BATCH - count)
    return draw_batch([pool[random.integers(len(pool))] for pool in pools], input_px, random)
