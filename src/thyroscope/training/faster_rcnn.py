"""FNA-Net's detector: torchvision's Faster R-CNN on an atrous backbone."""

from typing import Any, Self

import torch
from torch import Tensor, nn
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.image_list import ImageList

from thyroscope.training.trunks import Standardise, create_trunk

OUTPUTS = ("boxes", "scores")
_STRIDE = 8
_WIDTH = 256
_ANCHORS_AT_640_PX = (64, 128, 256, 512)
_PROPOSALS = 300


def make_atrous(trunk: nn.Module) -> None:
    """Keep the trunk at stride 8: a later stride becomes 1, and the filters after it are spread out to match."""
    side_px = 256
    stride_at: dict[Any, int] = {}
    layers: list[Any] = [each for each in trunk.modules() if isinstance(each, nn.Conv2d | nn.MaxPool2d | nn.AvgPool2d)]
    for layer in layers:
        if layer.kernel_size in {3, (3, 3)} and layer.padding in {0, (0, 0)}:  # Inception's, which would shift the grid
            layer.padding = (1, 1)

    def note(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        stride_at[layer] = round(side_px / inputs[0].shape[2])

    hooks = [layer.register_forward_pre_hook(note) for layer in layers]
    with torch.no_grad():
        trunk.eval()(torch.zeros(1, 3, side_px, side_px))
    for hook in hooks:
        hook.remove()
    for layer, stride in stride_at.items():
        if stride >= _STRIDE:
            layer.stride = (1, 1)
            if layer.kernel_size in {2, (2, 2)}:  # a pool that only halved
                layer.kernel_size = (1, 1)
        if stride > _STRIDE and isinstance(layer, nn.Conv2d):
            layer.dilation, layer.padding = (
                tuple(2 * int(value) for value in each) for each in (layer.dilation, layer.padding)
            )


class Detector(nn.Module):
    """Gives the backbone's features in training, for `loss`, and one picture's boxes and scores otherwise."""

    def __init__(self, backbone: str, *, pretrained: bool, side_px: int) -> None:
        super().__init__()
        trunk, channels = create_trunk(backbone, pretrained=pretrained, strides=(2 * _STRIDE,))
        make_atrous(trunk)
        self.side_px, self.pretrained = side_px, pretrained
        self.standardise, self.trunk = Standardise(trunk), trunk
        self.neck = nn.Sequential(nn.Conv2d(channels[0], _WIDTH, 1), nn.GroupNorm(32, _WIDTH), nn.ReLU())
        unused: Any = nn.Identity()
        unused.out_channels = _WIDTH
        sizes = tuple(size * side_px // 640 for size in _ANCHORS_AT_640_PX)
        heads = FasterRCNN(
            unused,
            num_classes=2,
            rpn_anchor_generator=AnchorGenerator((sizes,), ((0.5, 1, 2),)),
            rpn_post_nms_top_n_train=_PROPOSALS,
            rpn_post_nms_top_n_test=_PROPOSALS,
            box_batch_size_per_image=64,
        )
        self.proposer, self.judge = heads.rpn, heads.roi_heads

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.trunk.train(mode and not self.pretrained)  # one picture is too few for batch statistics
        return self

    def forward(self, picture: Tensor) -> tuple[Tensor, ...]:
        features = self.neck(self.trunk(self.standardise(picture))[0])
        if self.training:
            return (features,)
        found = self._heads(features, None)[0][0]
        return found["boxes"][None], found["scores"][None]

    def loss(self, features: Tensor, boxes: Tensor) -> Tensor:
        """Of one picture."""
        labels = torch.ones(len(boxes), dtype=torch.int64, device=boxes.device)
        return torch.stack(list(self._heads(features, [{"boxes": boxes, "labels": labels}])[1].values())).sum()

    def _heads(self, features: Tensor, targets: Any) -> tuple[Any, dict[str, Tensor]]:
        sizes = [(self.side_px, self.side_px)]
        proposals, first = self.proposer(
            ImageList(features.new_zeros(1, 1, *sizes[0]), sizes), {"0": features}, targets
        )
        found, second = self.judge({"0": features}, proposals, sizes, targets)
        return found, first | second
