"""One fold of FNA-Net's study: train each network, and keep what it finds in the test fields."""

import hashlib
import itertools
import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from thyroscope.cytology.boxes import Boxes, as_boxes
from thyroscope.cytology.labels import LabelledField
from thyroscope.cytology.paper import PAPER_THRESHOLD, PaperSizes, classify_patches, detect_boxes, patch_grid, stretch
from thyroscope.cytology.recipes import FastRecipe, PaperRecipe, Task, Tasks
from thyroscope.cytology.two_looks import look
from thyroscope.io.batches import in_parallel
from thyroscope.io.documents import Document
from thyroscope.models.runtime import Network
from thyroscope.training.loop import Run
from thyroscope.training.paper import Example, positive_patches, run_name, train_classifier, train_detector
from thyroscope.training.smear_recipes import train_fast
from thyroscope.validation.matching import Tally

MANUAL_WEIGHTS = (0.25, 0.5, 0.7, 0.75, 0.8, 1)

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


class Found(Document):
    """What one network found in a fold's test fields. The study resumes from these."""

    description = "a study's saved step"
    format: str = "thyroscope-smear-study-step"
    format_version: int = 1

    boxes: list[list[tuple[float, float, float, float]]]
    core_s_a_field: float


@dataclass(frozen=True)
class Fold:
    train: Sequence[LabelledField]
    validation: Sequence[LabelledField]
    test: Sequence[LabelledField]
    examples: dict[LabelledField, Example]
    sizes: PaperSizes
    run: Run
    steps: Path
    """The folder of finished steps."""

    def classifier(self, recipe: PaperRecipe) -> Found:
        """Its positive patches."""
        train, validation = self._examples(self.train), self._examples(self.validation)

        def make(run: Run) -> Finder:
            network = Network(train_classifier(train, validation, recipe, run))

            def find(field: LabelledField) -> Boxes:
                pixels = self.examples[field].pixels
                scores, _ = classify_patches(network, self.sizes, pixels)
                return patch_grid(pixels, recipe.input_px)[scores >= PAPER_THRESHOLD]

            return find

        return self._step(run_name(train + validation, recipe, self.run, of_detector=False), make)

    def detector(self, recipe: PaperRecipe) -> Found:
        train = self._examples(self.train)

        def make(run: Run) -> Finder:
            network = Network(train_detector(train, recipe, run))
            return lambda field: detect_boxes(network, self.sizes, self.examples[field].pixels).boxes

        return self._step(run_name(train, recipe, self.run, of_detector=True), make)

    def fast(self, recipe: FastRecipe) -> Found:
        """It needs no fields to stop on, so it trains on the validation fields too."""

        def make(run: Run) -> Finder:
            trained = train_fast([*self.train, *self.validation], recipe, run)
            networks = [Network(each) for each in (trained.weights, *trained.parts.values())]

            def find(each: LabelledField) -> Boxes:
                found = look(networks, each.field.flat)[0].at_least(trained.threshold)
                return stretch(found.boxes, each.field.frame.working_px, self.examples[each].pixels.shape[1::-1])

            return find

        trained_on = [(each.group, self.examples[each].digest) for each in (*self.train, *self.validation)]
        return self._step(repr((recipe, self.run.pretrained, self.run.seed, trained_on)), make)

    def patch_tally(self, found: Found) -> Tally:
        """Of a classifier, patch by patch."""
        total = Tally()
        for field, boxes in zip(self.test, found.boxes, strict=True):
            true = {tuple(box) for box in positive_patches(self.examples[field], self.sizes.input_px).tolist()}
            total += Tally(len(true & {*boxes}), len(true - {*boxes}), len({*boxes} - true))
        return total

    def _examples(self, fields: Sequence[LabelledField]) -> list[Example]:
        return [self.examples[each] for each in fields]

    def _step(self, settings: str, make: Callable[[Run], Finder]) -> Found:
        tested_on = b"".join(each.digest for each in self._examples(self.test))
        name = hashlib.sha256(settings.encode() + tested_on).hexdigest()[:16]
        path, run = self.steps / f"{name}.json", replace(self.run, checkpoints=self.run.checkpoints / name)
        if not path.exists():
            find = make(run)

            def timed(field: LabelledField) -> tuple[Boxes, float]:
                started = time.thread_time()
                return find(field), time.thread_time() - started

            boxes, seconds = zip(*in_parallel(timed, self.test), strict=True)
            Found(boxes=[as_boxes(each).tolist() for each in boxes], core_s_a_field=float(np.mean(seconds))).write(path)
        shutil.rmtree(run.checkpoints, ignore_errors=True)
        return Found.read(path)
