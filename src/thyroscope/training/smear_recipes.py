"""Each recipe, from labelled fields to networks and their detections on held-out fields."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from thyroscope.cytology.fields import Field
from thyroscope.cytology.fusion import Detections
from thyroscope.cytology.geometry import PATCH_STEP_PX
from thyroscope.cytology.labels import LabelledField, split_fields, without
from thyroscope.cytology.paper import DETECTOR_PART, PAPER_THRESHOLD, PaperModel, PaperSizes
from thyroscope.cytology.recipes import FastRecipe, PaperRecipe
from thyroscope.cytology.scoring import ScoredField, best_threshold, tally
from thyroscope.cytology.two_looks import look
from thyroscope.io.batches import in_parallel
from thyroscope.io.progress import renamed
from thyroscope.models.runtime import Network
from thyroscope.training.export import export_onnx
from thyroscope.training.loop import Run
from thyroscope.training.paper import Example, train_classifier, train_detector
from thyroscope.training.smear_network import OUTPUTS
from thyroscope.training.smear_rounds import train_network
from thyroscope.validation.matching import Tally

_FOLDS = 3
_PAPER_SHARES = (5 / 7, 1 / 7, 1 / 7)  # to train, to stop, and to measure


@dataclass(frozen=True)
class Trained:
    weights: bytes
    parts: dict[str, bytes]
    threshold: float
    held_out: list[ScoredField]
    distances: list[float]
    """The held-out fields' novelty."""
    total: Tally
    """On the held-out fields, at thresholds that they did not choose."""
    paper: PaperSizes | None = None


def train_fast(fields: Sequence[LabelledField], recipe: FastRecipe, run: Run) -> Trained:
    """A network is trained without each of three folds, so every patient counts toward the measured error rates."""
    weights, folds, distances = [], [], []
    for index, fold in enumerate(split_fields(fields, [1 / _FOLDS] * _FOLDS, seed=run.seed)):
        progress = renamed(run.progress, f"Training network {index + 1} of {_FOLDS}")
        own = Run(run.pretrained, run.seed * _FOLDS + index, run.checkpoints / str(index), progress)
        model = train_network(without(fields, fold), recipe, own)
        weights.append(export_onnx(model, torch.zeros(1, 3, 128, 192), OUTPUTS, side_step_px=PATCH_STEP_PX))
        scored, fold_distances = _score(_fast_look(weights[-1]), fold)
        folds.append(scored)
        distances += fold_distances
    pooled = [each for fold in folds for each in fold]
    others = (best_threshold([each for other in folds if other is not fold for each in other]) for fold in folds)
    parts = {f"network-{index}": each for index, each in enumerate(weights[1:], 2)}
    total = sum(map(tally, folds, others, strict=True), Tally())
    return Trained(weights[0], parts, best_threshold(pooled), pooled, distances, total)


def train_paper(fields: Sequence[LabelledField], recipe: PaperRecipe, run: Run, *, reduction: float) -> Trained:
    """`reduction` is that at which the fields were read."""
    _, stop, held_out = split_fields(fields, _PAPER_SHARES, seed=run.seed)
    sizes = PaperSizes.of(recipe, reduction)
    train, validation = (
        list(in_parallel(lambda each: Example.of(each, sizes), part))
        for part in (without(fields, stop + held_out), stop)
    )
    classifier, detector = train_classifier(train, validation, recipe, run), train_detector(train, recipe, run)
    model = PaperModel(Network(classifier), Network(detector), sizes)
    scored, distances = _score(lambda field: model.look(field.frame), held_out)
    total = tally(scored, PAPER_THRESHOLD)
    return Trained(classifier, {DETECTOR_PART: detector}, PAPER_THRESHOLD, scored, distances, total, sizes)


def _fast_look(weights: bytes) -> Callable[[Field], tuple[Detections, float]]:
    networks = [Network(weights)]
    return lambda field: look(networks, field.flat)


def _score(
    look_at: Callable[[Field], tuple[Detections, float]], fields: Sequence[LabelledField]
) -> tuple[list[ScoredField], list[float]]:
    """The exported networks' detections and novelty distances. Dark and empty fields prove nothing about them."""

    def score(each: LabelledField) -> tuple[ScoredField, float]:
        found, novelty = look_at(each.field)
        return ScoredField(found, each.boxes, each.field.frame.area_mpx, str(each.group)), novelty

    results = list(in_parallel(score, [each for each in fields if len(each.boxes) or not each.field.plain_objection()]))
    return [scored for scored, _ in results], [distance for _, distance in results]
