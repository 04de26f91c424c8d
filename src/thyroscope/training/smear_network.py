"""The fast recipe's network: one light trunk that carries both of FNA-Net's opinions."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from thyroscope.cytology.geometry import CELL_PX, PATCH_PX, PATCH_STEP_PX
from thyroscope.training.novelty import texture
from thyroscope.training.trunks import create_trunk, freeze_depthwise

OUTPUTS = ("centres", "shapes", "patches", "novelty")
_WIDTH = 64


def _layer(inputs: int, outputs: int, kernel: int, *, groups: int = 1, dilation: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, 1, dilation * (kernel // 2), dilation, groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


def _separable(kernel: int) -> nn.Sequential:
    return nn.Sequential(_layer(_WIDTH, _WIDTH, kernel, groups=_WIDTH), _layer(_WIDTH, _WIDTH, 1))


def _enhance(picture: Tensor) -> Tensor:
    """Damp broad shading and compress the contrast, so that a faint cell shows beside black debris."""
    shading = functional.avg_pool2d(functional.avg_pool2d(picture, 4), 3, 1, 1, count_include_pad=False)
    detail = picture - functional.interpolate(0.75 * shading, scale_factor=4, mode="bilinear")
    return 3 * detail / (0.5 + detail.abs())


class SmearNetwork(nn.Module):
    """Gives logits in training, and probabilities with a novelty distance otherwise."""

    def __init__(self, backbone: str, *, pretrained: bool) -> None:
        super().__init__()
        self.trunk, channels = create_trunk(backbone, pretrained=pretrained, strides=(2, 4, CELL_PX, 2 * CELL_PX))
        if pretrained:
            freeze_depthwise(self.trunk)
        self.fine = _layer(channels[2], _WIDTH, 1)
        self.coarse = nn.Sequential(_layer(channels[3], _WIDTH, 1), _separable(5))
        self.detector = nn.Sequential(_separable(5), _separable(3), nn.Conv2d(_WIDTH, 5, 1))
        self.patch_classifier = nn.Sequential(
            _layer(channels[3], _WIDTH, 1),
            nn.MaxPool2d(PATCH_PX // (2 * CELL_PX), PATCH_STEP_PX // (2 * CELL_PX)),
            _layer(_WIDTH, _WIDTH, 1),
            nn.Conv2d(_WIDTH, 1, 1),
        )
        self.novelty: nn.Module = nn.Identity()

    def forward(self, picture: Tensor) -> tuple[Tensor, ...]:
        *early, fine, coarse = self.trunk(_enhance(picture))
        detected = self.detector(self.fine(fine) + functional.interpolate(self.coarse(coarse), scale_factor=2))
        centres = detected[:, 0] - 4  # centres are rare, so an untrained network starts by seeing none
        shapes, patches = detected[:, 1:], self.patch_classifier(coarse)[:, 0]
        if self.training:
            return centres, shapes, patches
        return centres.sigmoid(), shapes, patches.sigmoid(), self.novelty(texture(*early))


def smear_loss(
    centres: Tensor,
    shapes: Tensor,
    patches: Tensor,
    true_centres: Tensor,
    true_shapes: Tensor,
    cells_known: Tensor,
    true_patches: Tensor,
) -> Tensor:
    """CenterNet's focal loss and box error (Zhou et al. 2019), plus cross-entropy on the patches."""
    is_centre = true_centres == 1
    probability = centres.sigmoid()
    focal = -torch.where(
        is_centre,
        (1 - probability) ** 2 * functional.logsigmoid(centres),
        cells_known * (1 - true_centres) ** 4 * probability**2 * functional.logsigmoid(-centres),
    )
    near_centre = true_centres * (true_centres > 0.3)
    box_error = ((shapes - true_shapes).abs().sum(1) * near_centre).sum() / near_centre.sum().clamp(min=1)
    # Misses weigh more: this opinion can only veto, so it must keep what the detector finds.
    patch_error = functional.binary_cross_entropy_with_logits(patches, true_patches, 1 + 2 * true_patches)
    return focal.sum() / is_centre.sum().clamp(min=4) + 0.5 * box_error + 2 * patch_error
