"""The training loop that every network shares, which resumes after an interruption."""

import ctypes
import math
import platform
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from thyroscope.io.errors import reading
from thyroscope.io.files import whole_file
from thyroscope.io.progress import Progress

Batch = Sequence[NDArray[np.float32]]
"""Pictures first, then whatever the loss compares the network's outputs with."""

_CHECKPOINT_EVERY_STEPS = 100


@dataclass(frozen=True)
class Run:
    """What the networks of one training share."""

    pretrained: bool
    seed: int
    checkpoints: Path
    """A folder."""
    progress: Progress


def checkpoint_path(bundle: Path) -> Path:
    bundle = bundle.resolve()
    return bundle.with_name(f"{bundle.name}.checkpoint")


@contextmanager
def on_device(network: nn.Module) -> Iterator[str]:
    """Move `network` to the GPU, where there is one, and back afterwards. Gives the device's name."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    try:
        yield device
    finally:
        network.to("cpu", memory_format=torch.contiguous_format)  # type: ignore[call-overload]


def fit(
    network: nn.Module,
    draw_batch: Callable[[np.random.Generator], Batch],
    loss: Callable[..., Tensor],
    *,
    steps: int,
    learning_rate: float,
    seed: int,
    checkpoint: Path,
    run_id: str,
    progress: Progress,
    allow_bfloat16: bool = True,
    constant_rate: bool = False,
) -> None:
    """Minimise `loss(*outputs, *targets)` with AdamW, by default on a cosine schedule.

    The network is left on the CPU. A checkpoint is taken up again only if its `run_id`, a digest of the data
    and settings, is the same.
    """
    _reuse_freed_memory()
    with on_device(network.train()) as device:
        halved = allow_bfloat16 and _has_bfloat16(device)
        optimiser = torch.optim.AdamW(network.parameters(), learning_rate, weight_decay=0.02)
        first = _resume(checkpoint, run_id, network, optimiser)
        for step in progress(range(first, steps), steps - first, "Training"):
            scheduled = min(1, (step + 1) / (0.05 * steps)) * (1 + math.cos(math.pi * step / steps)) / 2
            optimiser.param_groups[0]["lr"] = learning_rate * (1 if constant_rate else scheduled)
            batch = draw_batch(np.random.default_rng([seed, step]))
            pictures, *targets = (torch.from_numpy(part).to(device) for part in batch)
            with torch.autocast(device, torch.bfloat16, enabled=halved):
                outputs = network(pictures.contiguous(memory_format=torch.channels_last))
            optimiser.zero_grad()
            loss(*(output.float() for output in outputs), *targets).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 5)
            optimiser.step()
            if (step + 1) % _CHECKPOINT_EVERY_STEPS == 0 or step + 1 == steps:
                _save(checkpoint, {"run_id": run_id, "step": str(step + 1)}, network, optimiser)
    network.eval()


def _has_bfloat16(device: str) -> bool:
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return torch.cpu._is_avx512_bf16_supported()


def _reuse_freed_memory() -> None:
    """glibc hands large blocks back to the system after each step, which costs a CPU a third of its time."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4  # from malloc.h
        ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
        ctypes.CDLL(None).mallopt(mmap_max, 0)


def _save(path: Path, metadata: dict[str, str], network: nn.Module, optimiser: torch.optim.Optimizer) -> None:
    tensors = dict(network.state_dict())
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": value for name, value in state.items()}
    with whole_file(path) as staging:
        safetensors.torch.save_file({name: value.contiguous() for name, value in tensors.items()}, staging, metadata)


def _resume(path: Path, run_id: str, network: nn.Module, optimiser: torch.optim.Optimizer) -> int:
    if not path.exists():
        return 0
    with reading(path, "a checkpoint"), safetensors.safe_open(path, "pt") as file:
        metadata = file.metadata()
    if metadata["run_id"] != run_id:
        return 0
    tensors = safetensors.torch.load(path.read_bytes())
    network.load_state_dict({name: value for name, value in tensors.items() if "/" not in name})
    saved = optimiser.state_dict()
    for key, value in tensors.items():
        if "/" in key:
            index, name = key.split("/")
            saved["state"].setdefault(int(index), {})[name] = value
    optimiser.load_state_dict(saved)
    return int(metadata["step"])
