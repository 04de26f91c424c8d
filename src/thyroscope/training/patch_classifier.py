"""FNA-Net's multi-task patch classifier, and its loss."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import sigmoid_focal_loss

from thyroscope.cytology.recipes import ClassLoss, PaperRecipe, Task
from thyroscope.training.novelty import texture
from thyroscope.training.trunks import Standardise, create_trunk

OUTPUTS = ("patch", "novelty")
_HIDDEN = 512


def _perceptron(inputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, 1)
    )


class _Decoder(nn.Module):
    """U-Net's upward half. Without skips, all that it draws has passed through the deepest features."""

    def __init__(self, channels: list[int], outputs: int, *, skips: bool) -> None:
        super().__init__()
        self.skips, self.stages = skips, nn.ModuleList()
        below = channels[-1]
        for skipped in reversed(channels[:-1]):
            width = max(skipped // 2, 16)
            first, second = (
                nn.Conv2d(below + skips * skipped, width, 3, padding=1),
                nn.Conv2d(width, width, 3, padding=1),
            )
            self.stages.append(nn.Sequential(first, nn.ReLU(), second, nn.ReLU()))
            below = width
        self.last = nn.Conv2d(below, outputs, 1)

    def forward(self, maps: list[Tensor], side_px: int) -> Tensor:
        drawn = maps[-1]
        for stage, skipped in zip(self.stages, reversed(maps[:-1]), strict=True):
            drawn = functional.interpolate(drawn, skipped.shape[2:])
            drawn = stage(torch.cat([drawn, skipped], 1) if self.skips else drawn)
        return functional.interpolate(self.last(drawn), (side_px, side_px), mode="bilinear")


class PatchClassifier(nn.Module):
    """Gives each task's prediction in training, and a probability with a novelty distance otherwise."""

    def __init__(self, recipe: PaperRecipe, *, pretrained: bool) -> None:
        super().__init__()
        self.recipe = recipe
        self.encoder, channels = create_trunk(recipe.encoder, pretrained=pretrained)
        self.standardise = Standardise(self.encoder)
        self.classifier = _perceptron(channels[-1])
        heads: dict[Task, Callable[[], nn.Module]] = {
            Task.REGRESSION: lambda: _perceptron(channels[-1]),
            Task.RECONSTRUCTION: lambda: _Decoder(channels, 3, skips=False),
            Task.SEGMENTATION: lambda: _Decoder(channels, 1, skips=True),
        }
        self.heads = nn.ModuleDict({task.value: heads[task]() for task in recipe.tasks})
        self.log_variances = nn.ParameterDict(
            {task.value: torch.zeros(()) for task, weight in recipe.tasks.items() if weight is None}
        )
        self.novelty: nn.Module = nn.Identity()

    def forward(self, picture: Tensor) -> tuple[Tensor, ...]:
        maps = self.encoder(self.standardise(picture))
        logit = self.classifier(maps[-1])[:, 0]
        if not self.training:
            return logit.sigmoid(), self.novelty(texture(*maps[:2]))
        others = (
            head(maps[-1]) if task == Task.REGRESSION else head(maps, picture.shape[2])
            for task, head in self.heads.items()
        )
        return logit, *others

    def class_loss(self, logit: Tensor, positive: Tensor) -> Tensor:
        if self.recipe.class_loss is ClassLoss.CROSS_ENTROPY:
            return functional.binary_cross_entropy_with_logits(logit, positive)
        loss: Tensor = sigmoid_focal_loss(logit, positive, alpha=0.5, gamma=2, reduction="mean")
        return loss

    def loss(self, logit: Tensor, *rest: Tensor) -> Tensor:
        """After the predictions come the targets: the class, the mask and the picture itself.

        A learned weight enters as `exp(-s) * loss + s` (Kendall et al. 2018).
        """
        *predictions, positive, mask, picture = rest
        total = self.class_loss(logit, positive)
        for (task, weight), predicted in zip(self.recipe.tasks.items(), predictions, strict=True):
            if task is Task.REGRESSION:  # of the area, as a share of the patch
                loss = functional.l1_loss(predicted[:, 0], mask.mean((1, 2, 3)))
            elif task is Task.RECONSTRUCTION:
                loss = functional.mse_loss(predicted.sigmoid(), picture)
            else:
                loss = functional.binary_cross_entropy_with_logits(predicted, mask)
            learned = self.log_variances.get(task.value)
            total = total + (torch.exp(-learned) * loss + learned if weight is None else weight * loss)
        return total
