"""The settings of the two ways to train a smear model."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from thyroscope.io.errors import InputError, located
from thyroscope.io.values import Quantity, Vocabulary

FIELDS_A_SLIDE = 41
"""In the paper's bootstrap."""


class Task(StrEnum):
    """What the patch classifier may learn beside its own task."""

    REGRESSION = "regression"
    RECONSTRUCTION = "reconstruction"
    SEGMENTATION = "segmentation"


class ClassLoss(StrEnum):
    FOCAL = "focal"
    CROSS_ENTROPY = "cross-entropy"


Tasks = Mapping[Task, float | None]
"""Each with the weight of its loss, or None for a learned one."""


@dataclass(frozen=True, kw_only=True)
class FastRecipe:
    backbone: str = "mobilenetv3_large_100.ra_in1k"
    steps: int = 900
    """For each of its three networks."""


@dataclass(frozen=True, kw_only=True)
class PaperRecipe:
    """FNA-Net as published. The defaults are the paper's, where it gives one."""

    encoder: str = "vgg19.tv_in1k"
    tasks: Tasks = field(default_factory=lambda: {Task.SEGMENTATION: None})
    class_loss: ClassLoss = ClassLoss.FOCAL
    patch_px: int = 256
    """In the picture's own pixels."""
    input_px: int = 256
    batch: int = 64
    learning_rate: float = 1e-5
    patience: int = 3
    max_epochs: int = 100
    epoch_patches: int | None = None
    """A limit on the patches of one epoch, and of its validation."""
    detector_backbone: str = "inception_resnet_v2.tf_in1k"
    detector_px: int = 640
    detector_steps: int = 5000

    def __post_init__(self) -> None:
        if self.input_px % 32 or min(self.input_px, self.detector_px, self.patch_px) < 32:
            raise InputError("The sizes in pixels must be 32 or more, and the classifier's input a multiple of 32.")
        counts = self.batch, self.patience, self.max_epochs, self.detector_steps, self.epoch_patches
        if not (0 < self.learning_rate < 1 and all(each is None or each > 0 for each in counts)):
            raise InputError("The learning rate must lie between 0 and 1, and each count must be 1 or more.")

    def settings(self, *, of_detector: bool) -> dict[str, object]:
        """Those that bear on one of the two networks."""
        return {name: value for name, value in vars(self).items() if name.startswith("detector") == of_detector}


def parse_tasks(items: Iterable[str]) -> Tasks:
    """From such as `segmentation=0.75` and `regression`, or `none`."""
    words = Vocabulary[str]({"none": [], **{task: [] for task in Task}})
    tasks = {}
    for name, given, weight in (item.partition("=") for item in items):
        with located("--tasks"):
            if (word := words.parse(name)) != "none":
                tasks[Task(word)] = Quantity(0, 100).parse(weight) if given else None
    return tasks
