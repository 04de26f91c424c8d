"""Training by epochs, until the validation loss stops falling."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import safetensors.torch
from torch import nn

from thyroscope.io.errors import reading
from thyroscope.io.files import whole_file, write_json


def train_until_worse(
    network: nn.Module,
    train_to_epoch: Callable[[int], None],
    validation_loss: Callable[[], float],
    *,
    patience: int,
    max_epochs: int,
    checkpoints: Path,
) -> list[float]:
    """Leave `network` with its best epoch's weights, and return each epoch's loss.

    `checkpoints` is a folder for this run alone. An interrupted run goes on from what it holds.
    """
    history, best = checkpoints / "losses.json", checkpoints / "best"
    losses: list[float] = []
    if history.exists():
        with reading(history, "a checkpoint"):
            losses = json.loads(history.read_bytes())
    while not losses or len(losses) < min(max_epochs, int(np.argmin(losses)) + 1 + patience):
        train_to_epoch(len(losses) + 1)
        losses.append(float(np.nan_to_num(validation_loss(), nan=np.inf)))
        if np.argmin(losses) == len(losses) - 1:
            with whole_file(best) as staging:
                safetensors.torch.save_file(
                    {name: each.contiguous() for name, each in network.state_dict().items()}, staging
                )
        write_json(history, losses)
    with reading(best, "a checkpoint"):
        network.load_state_dict(safetensors.torch.load_file(best))
    network.eval()
    return losses
