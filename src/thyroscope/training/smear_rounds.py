"""One network of the fast recipe: a first round of training, then a second that dwells on the first one's mistakes."""

import hashlib
from collections.abc import Sequence

import numpy as np
import torch

from thyroscope.cytology.boxes import Boxes, overlaps
from thyroscope.cytology.geometry import decode, network_input
from thyroscope.cytology.labels import LabelledField
from thyroscope.cytology.recipes import FastRecipe
from thyroscope.training.loop import Run, fit
from thyroscope.training.novelty import Novelty
from thyroscope.training.smear_batches import CropSampler, vary_optics
from thyroscope.training.smear_network import OUTPUTS, SmearNetwork, smear_loss

_FIRST_ROUND_SHARE = 0.3
_SEARCHED_MPX = 200
_NOVELTY_FIELDS = 200


def train_network(fields: Sequence[LabelledField], recipe: FastRecipe, run: Run) -> SmearNetwork:
    """Each round keeps its own checkpoint."""
    contents = b"".join(each.field.digest + each.boxes.tobytes() for each in fields)
    random = np.random.default_rng(run.seed)
    torch.manual_seed(run.seed)
    network = SmearNetwork(recipe.backbone, pretrained=run.pretrained)
    first_steps = max(1, round(_FIRST_ROUND_SHARE * recipe.steps))
    for index, steps in enumerate((first_steps, max(1, recipe.steps - first_steps))):
        fit(
            network,
            CropSampler(fields, _look_alikes(network, fields, random) if index else []),
            smear_loss,
            steps=steps,
            learning_rate=2e-3,
            seed=2 * run.seed + index,
            checkpoint=run.checkpoints / str(index),
            run_id=hashlib.sha256(contents + repr((recipe, run.pretrained, run.seed)).encode()).hexdigest(),
            progress=run.progress,
            allow_bfloat16=False,  # it slows depthwise filters on a CPU
        )
    network.novelty = _fit_novelty(network, fields, random)
    return network


@torch.no_grad()
def _look_alikes(
    network: SmearNetwork, fields: Sequence[LabelledField], random: np.random.Generator
) -> list[tuple[LabelledField, Boxes]]:
    """What the network takes for clusters and the labels do not. Random crops of large fields seldom show these."""
    shuffled = [fields[index] for index in random.permutation(len(fields)).tolist()]
    searched = np.cumsum([each.field.frame.area_mpx for each in shuffled]) <= _SEARCHED_MPX
    false = []
    for each in shuffled[: searched.sum()]:
        outputs = network(
            torch.from_numpy(network_input(each.field.flat))[None].contiguous(memory_format=torch.channels_last)
        )
        found = decode(
            {name: value[0].numpy() for name, value in zip(OUTPUTS, outputs, strict=True)}, each.field.frame.working_px
        )
        false += [(each, box) for box in found.boxes[~overlaps(found.boxes, each.boxes).any(axis=1)]]
    return false


@torch.no_grad()
def _fit_novelty(network: SmearNetwork, fields: Sequence[LabelledField], random: np.random.Generator) -> Novelty:
    chosen = np.resize(random.permutation(len(fields)), min(_NOVELTY_FIELDS, 4 * len(fields))).tolist()
    pictures = (vary_optics(network_input(fields[index].field.flat), random) for index in chosen)
    return Novelty(torch.cat([network(torch.from_numpy(picture)[None])[-1] for picture in pictures]))
