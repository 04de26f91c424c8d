"""Pretrained trunks, by their timm name."""

import logging
from typing import Any

import timm
import torch
from timm.layers.drop import DropPath
from torch import Tensor, nn

from thyroscope.io.errors import InputError

_SKIPPED_SHARE = 0.25  # of the pictures, by the deepest block in training (stochastic depth)


def create_trunk(name: str, *, pretrained: bool, strides: tuple[int, ...] = ()) -> tuple[nn.Module, list[int]]:
    """A trunk that returns one feature map for each of `strides` (by default all), and their numbers of channels."""
    offered = _create(name, pretrained=False).feature_info.reduction()
    strides = strides or offered
    if not {*strides} <= {*offered}:
        raise InputError(f"{name} gives no feature maps at strides {strides}. Choose a convolutional one.")
    trunk = _create(name, pretrained=pretrained, out_indices=[offered.index(stride) for stride in strides])
    return trunk, trunk.feature_info.channels()


def freeze_depthwise(trunk: nn.Module) -> None:
    """These filters hold few weights, yet are slow to train on a CPU."""
    for module in trunk.modules():
        if getattr(module, "groups", 1) > 1:
            module.requires_grad_(False)


class Standardise(nn.Module):
    """From RGB between 0 and 1 to what a trunk was pretrained on."""

    mean: Tensor
    spread: Tensor

    def __init__(self, trunk: Any) -> None:
        super().__init__()
        for name, key in (("mean", "mean"), ("spread", "std")):
            self.register_buffer(name, torch.tensor(trunk.pretrained_cfg[key]).view(3, 1, 1))

    def forward(self, picture: Tensor) -> Tensor:
        return (picture - self.mean) / self.spread


class AnyTrunk(nn.Module):
    """The last four feature maps of a CNN or a transformer, channels first, for grey squares of one size."""

    def __init__(self, name: str, *, pretrained: bool, input_px: int) -> None:
        super().__init__()
        is_sized = _create(name, pretrained=False).pretrained_cfg.get("fixed_input_size")
        self.model = _create(name, pretrained=pretrained, in_chans=1, **({"img_size": input_px} if is_sized else {}))
        self.channels = self.model.feature_info.channels()[-4:]
        try:
            maps = self.eval()(torch.zeros(1, 1, input_px, input_px))
        except (AssertionError, RuntimeError) as error:
            raise InputError(f"{name} cannot take {input_px} pixels ({error}). Try --input-px 224.") from error
        if pretrained:
            self._freeze(maps[0] if len(maps) == 4 else None)
            blocks: list[Any] = [each for each in self.modules() if hasattr(each, "drop_path")]
            for depth, block in enumerate(blocks, 1):
                block.drop_path = DropPath(_SKIPPED_SHARE * depth / len(blocks))

    def _freeze(self, first_stage: Tensor | None) -> None:
        """The first stage and the depthwise filters hold few weights, yet take half of a CPU's time to train."""
        if first_stage is not None:
            first_stage.sum().backward()
        for weights in self.parameters():
            weights.requires_grad_(weights.grad is None)
            weights.grad = None
        freeze_depthwise(self)

    def forward(self, picture: Tensor) -> list[Tensor]:
        maps = zip(self.model(picture)[-4:], self.channels, strict=True)
        return [each if each.shape[1] == count else each.permute(0, 3, 1, 2) for each, count in maps]


def _create(name: str, *, pretrained: bool, **options: Any) -> Any:
    logging.getLogger("timm").setLevel(logging.ERROR)  # it warns about the classifier's weights, which are not used
    if not timm.is_model(name):
        raise InputError(f"timm has no backbone named {name!r}. Try resnet18.a1_in1k or efficientnet_b0.ra_in1k.")
    try:
        return timm.create_model(name, pretrained=pretrained, features_only=True, **options)
    except Exception as error:  # the hub client's errors share no base class
        if not pretrained:
            raise InputError(f"timm cannot make feature maps of {name} ({error}). Choose another.") from error
        raise InputError(
            f"the pretrained weights of {name} could not be loaded ({error}). "
            "They come from huggingface.co on first use; --no-pretrained trains without them."
        ) from error
