"""One fold of FNA-Net's study: train each network, and keep what it finds in the test fields."""

import hashlib
import itertools
import shutil
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from thyroscope.cytology.boxes import Boxes, as_boxes
from thyroscope.cytology.labels import LabelledField
from thyroscope.cytology.paper import PAPER_THRESHOLD, PaperSizes, classify_patches, detect_boxes, patch_grid, stretch
from thyroscope.cytology.recipes import FastRecipe, PaperRecipe, Task, Tasks
from thyroscope.cytology.two_looks import look
from thyroscope.io.batches import in_parallel
from thyroscope.io.cluster import Shared
from thyroscope.io.steps import Step, step_name
from thyroscope.models.runtime import Network
from thyroscope.training.loop import Run
from thyroscope.training.paper import Example, positive_patches, train_classifier, train_detector
from thyroscope.training.smear_recipes import train_fast
from thyroscope.validation.matching import Tally

MANUAL_WEIGHTS = (0.25, 0.5, 0.7, 0.75, 0.8, 1)
_one_training = threading.Lock()  # torch's seed is the whole process's, and a worker may have several threads

Finder = Callable[[LabelledField], Boxes]
"""Boxes in the pixels of the field's `Example`."""


def ablation() -> list[Tasks]:
    """Every choice of tasks with learned weights, all three with equal ones, and the paper's manual sweep."""
    choices = (choice for count in range(len(Task) + 1) for choice in itertools.combinations(Task, count))
    learned: list[Tasks] = [dict.fromkeys(choice) for choice in choices]
    return [*learned, dict.fromkeys(Task, 1), *({Task.SEGMENTATION: weight} for weight in MANUAL_WEIGHTS)]


def describe(tasks: Tasks) -> str:
    named = (task if weight is None else f"{task} x {weight:g}" for task, weight in sorted(tasks.items()))
    return " + ".join(named) or "classification alone"


@dataclass(frozen=True)
class Found:
    """What one network found in a fold's test fields."""

    boxes: list[list[tuple[float, float, float, float]]]
    core_s_a_field: float


@dataclass(frozen=True)
class Fold:
    """Each network's method trains it, and gives its way to find boxes."""

    train: Sequence[LabelledField]
    validation: Sequence[LabelledField]
    test: Sequence[LabelledField]
    examples: dict[LabelledField, Example]
    sizes: PaperSizes

    def classifier(self, recipe: PaperRecipe, run: Run) -> Finder:
        """It finds the positive patches."""
        network = Network(train_classifier(self._examples(self.train), self._examples(self.validation), recipe, run))

        def find(field: LabelledField) -> Boxes:
            pixels = self.examples[field].pixels
            scores, _ = classify_patches(network, self.sizes, pixels)
            return patch_grid(pixels, recipe.input_px)[scores >= PAPER_THRESHOLD]

        return find

    def detector(self, recipe: PaperRecipe, run: Run) -> Finder:
        network = Network(train_detector(self._examples(self.train), recipe, run))
        return lambda field: detect_boxes(network, self.sizes, self.examples[field].pixels).boxes

    def fast(self, recipe: FastRecipe, run: Run) -> Finder:
        """It needs no fields to stop on, so it trains on the validation fields too."""
        trained = train_fast([*self.train, *self.validation], recipe, run)
        networks = [Network(each) for each in (trained.weights, *trained.parts.values())]

        def find(each: LabelledField) -> Boxes:
            found = look(networks, each.field.flat)[0].at_least(trained.threshold)
            return stretch(found.boxes, each.field.frame.working_px, self.examples[each].pixels.shape[1::-1])

        return find

    def digest(self) -> str:
        parts = [
            [(each.group, self.examples[each].digest) for each in part]
            for part in (self.train, self.validation, self.test)
        ]
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def patch_tally(self, found: Found) -> Tally:
        """Of a classifier, patch by patch."""
        total = Tally()
        for field, boxes in zip(self.test, found.boxes, strict=True):
            true = {tuple(box) for box in positive_patches(self.examples[field], self.sizes.input_px).tolist()}
            total += Tally(len(true & {*boxes}), len(true - {*boxes}), len({*boxes} - true))
        return total

    def _examples(self, fields: Sequence[LabelledField]) -> list[Example]:
        return [self.examples[each] for each in fields]


def fold_step(
    folds: Shared[list[Fold]], index: int, network: str, recipe: PaperRecipe | FastRecipe, run: Run
) -> Step[Found]:
    """`network` is the name of one of `Fold`'s methods."""
    settings = recipe if isinstance(recipe, FastRecipe) else recipe.settings(of_detector=network == "detector")
    basis = folds.value[index].digest(), network, settings, run.pretrained, run.seed
    own = replace(run, checkpoints=run.checkpoints.absolute() / step_name(basis))
    return Step(basis, partial(_train_and_find, folds, index, network, recipe, own))


def _train_and_find(
    folds: Shared[list[Fold]], index: int, network: str, recipe: PaperRecipe | FastRecipe, run: Run
) -> Found:
    with _one_training:
        find = getattr(folds.value[index], network)(recipe, run)

    def timed(field: LabelledField) -> tuple[Boxes, float]:
        started = time.thread_time()
        return find(field), time.thread_time() - started

    boxes, seconds = zip(*in_parallel(timed, folds.value[index].test), strict=True)
    shutil.rmtree(run.checkpoints, ignore_errors=True)
    return Found([[*map(tuple, as_boxes(each).tolist())] for each in boxes], float(np.mean(seconds)))
