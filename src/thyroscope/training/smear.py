"""Training of a smear model by the fast recipe.

The patients are dealt into three folds, and a network is trained without each. The model is the three networks'
average. Every patient is so held out from one network, and counts toward the measured error rates.
"""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch

from thyroscope.cytology.geometry import PATCH_STEP_PX
from thyroscope.cytology.labels import LabelledField, LabelledFolder
from thyroscope.cytology.model import SmearManifest, fingerprint
from thyroscope.cytology.scoring import ScoredField, best_threshold, error_ladder, tally
from thyroscope.cytology.slides import check_scale
from thyroscope.cytology.terms import DEFAULT_STEPS, Evidence, Preparation
from thyroscope.cytology.two_looks import look
from thyroscope.io.batches import in_parallel
from thyroscope.io.errors import InputError, located
from thyroscope.io.files import require_new_folder
from thyroscope.io.progress import Progress, silent
from thyroscope.models.bundle import checksum, write_bundle
from thyroscope.models.runtime import Network
from thyroscope.training.export import export_onnx
from thyroscope.training.loop import checkpoint_path
from thyroscope.training.novelty import novelty_limit
from thyroscope.training.smear_network import OUTPUTS
from thyroscope.training.smear_rounds import Recipe, train_network
from thyroscope.validation.matching import Tally
from thyroscope.validation.splits import split_groups
from thyroscope.version import __version__

_FOLDS = 3
_NOVELTY_MARGIN = 1.5


def train_smear(
    folder: Path,
    out: Path,
    *,
    labels: Path | None = None,
    label_classes: Sequence[str] = (),
    backbone: str = "mobilenetv3_large_100.ra_in1k",
    pretrained: bool = True,
    steps: int = DEFAULT_STEPS,
    seed: int = 0,
    microns_per_pixel: float | None = None,
    preparation: Preparation | None = None,
    evidence: Evidence = Evidence.NOT_STATED,
    data_description: str = "",
    progress: Progress = silent,
) -> SmearManifest:
    """Train on `folder`, choose thresholds and measure on the held-out folds, and write a bundle to `out`."""
    require_new_folder(out)
    check_scale(microns_per_pixel)
    data = LabelledFolder(folder, labels=labels, label_classes=label_classes)
    with located(folder):
        if not len(data.sides_px):
            raise InputError("no cluster is labelled, so there is nothing to learn.")
        microns_per_pixel = microns_per_pixel or data.microns_per_pixel
        fields = data.read_all(data.fitting_reduction(), progress)
        folds = _folds(fields, seed)

    recipe = Recipe(backbone, pretrained, steps, seed)
    weights, scored, distances = [], [], []
    for index, fold in enumerate(folds):
        held_out = set(map(id, fold))
        training = [each for each in fields if id(each) not in held_out]
        member = replace(recipe, seed=seed * _FOLDS + index)
        model = train_network(training, member, checkpoint_path(out) / str(index), _named(progress, index))
        weights.append(export_onnx(model, torch.zeros(1, 3, 128, 192), OUTPUTS, side_step_px=PATCH_STEP_PX))
        fold_scored, fold_distances = _score(Network(weights[-1]), fold)
        scored.append(fold_scored)
        distances += fold_distances

    pooled = [each for fold in scored for each in fold]
    threshold, total = best_threshold(pooled), _nested_tally(scored)
    marks = [each.field.frame.mark for each in fields if each.field.frame.mark]
    all_by_patient = data.split_by == "patient_id" and all(each.group for each in fields)
    others = {f"network-{index}": each for index, each in enumerate(weights[1:], 2)}
    sharpness = list(in_parallel(lambda each: each.field.sharpness(), fields))
    manifest = SmearManifest(
        name=out.resolve().name,
        sha256=checksum(weights[0]),
        parts={name: checksum(each) for name, each in others.items()},
        thyroscope_version=__version__,
        intended_use="Research only. Counts cell clusters in bright-field pictures like those that it was trained on.",
        training_data=data_description or f"{len(fields)} labelled fields",
        training=asdict(recipe)
        | {
            "split_by": data.split_by,
            "folds": _FOLDS,
            "fields": len(fields),
            "fields_without_group": sum(each.group is None for each in fields),
        },
        results={"held_out_fields": len(pooled), **asdict(total)}
        | {name: round(getattr(total, name), 3) for name in ("precision", "recall", "f1")},
        novelty_limit=novelty_limit(distances, margin=_NOVELTY_MARGIN),
        least_sharpness=max(round(float(np.quantile(sharpness, 0.02)), 3), 0.001),
        reduction=data.fitting_reduction(),
        microns_per_pixel=marks[0].microns_per_pixel if marks else microns_per_pixel,
        preparation=None if marks else preparation,
        simulated=bool(marks),
        evidence=Evidence.SIMULATOR if marks else evidence,
        score_threshold=threshold,
        held_out_patients=len({each.group for each in fields}) if all_by_patient else 0,
        training_fields=" ".join(sorted(fingerprint(each.field.digest) for each in fields)),
        error_rates=error_ladder(pooled, threshold),
    )
    write_bundle(out, manifest, weights[0], others)
    shutil.rmtree(checkpoint_path(out))
    return manifest


def _folds(fields: list[LabelledField], seed: int) -> list[list[LabelledField]]:
    """Fields of no known group are in no fold, so they are only trained on."""
    grouped = [each for each in fields if each.group]
    if len({each.group for each in grouped if len(each.boxes)}) < _FOLDS:
        raise InputError("clusters are needed on at least three patients, groups or images. Label more.")
    groups, clusters = [str(each.group) for each in grouped], [len(each.boxes) for each in grouped]
    return [
        [grouped[index] for index in part] for part in split_groups(groups, clusters, [1 / _FOLDS] * _FOLDS, seed=seed)
    ]


def _named(progress: Progress, index: int) -> Progress:
    return lambda items, total, doing: progress(items, total, f"{doing} network {index + 1} of {_FOLDS}")


def _score(network: Network, fields: Sequence[LabelledField]) -> tuple[list[ScoredField], list[float]]:
    """The exported network's detections and novelty distances. Dark and empty fields prove nothing about it."""

    def score(each: LabelledField) -> tuple[ScoredField, float]:
        found, novelty = look([network], each.field.flat)
        return ScoredField(found, each.boxes, each.field.frame.area_mpx, str(each.group)), novelty

    results = list(in_parallel(score, [each for each in fields if len(each.boxes) or not each.field.plain_objection()]))
    return [scored for scored, _ in results], [distance for _, distance in results]


def _nested_tally(folds: Sequence[Sequence[ScoredField]]) -> Tally:
    """Each fold at the threshold that the other folds choose, so that the figure is not tuned on itself."""
    thresholds = (best_threshold([each for other in folds if other is not fold for each in other]) for fold in folds)
    return sum(map(tally, folds, thresholds), Tally())
