"""From a table of labelled ultrasound images to a CAD bundle, and to out-of-fold scores for a card."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from pydantic import JsonValue

from thyroscope.io.batches import in_parallel
from thyroscope.io.errors import InputError, located
from thyroscope.io.files import require_another_file, require_new_folder
from thyroscope.io.progress import Progress, silent
from thyroscope.io.table_output import Cell, write_extended
from thyroscope.models.bundle import KnownAnswer, checksum, write_bundle
from thyroscope.models.runtime import Floats, Network
from thyroscope.training.cad_batches import varied_whole_view
from thyroscope.training.cad_network import CadNetwork
from thyroscope.training.cad_rounds import CadRecipe, finder_of, train_network
from thyroscope.training.export import export_onnx
from thyroscope.training.loop import checkpoint_path
from thyroscope.training.novelty import Novelty, novelty_limit
from thyroscope.training.suggesters import fit_suggesters
from thyroscope.ultrasound.cad import CadManifest
from thyroscope.ultrasound.labelled import Example, LabelledImages, read_labelled_images
from thyroscope.ultrasound.nodule_finder import OUTPUTS, NoduleFinder
from thyroscope.validation.metrics import auc_with_interval, dice, likelihood_ratio_line
from thyroscope.validation.splits import split_groups
from thyroscope.version import __version__

FOLDS = 5
_NOVELTY_MARGIN = 1.1
_TEXTURES = 2000


@dataclass(frozen=True)
class TrainedCad:
    manifest: CadManifest
    notes: list[str]
    """What the check of the data found. These name files, so the bundle does not hold them."""


@dataclass(frozen=True)
class _Tried:
    logit: float
    novelty: Floats
    dice: float | None


def cad_folds(examples: Sequence[Example], seed: int) -> list[list[Example]]:
    """Whole groups, with like shares of outcomes and masks. The bundle's network never trains on the first fold."""
    kinds = [bool(each.malignant) + 2 * (each.mask is not None) + 4 * (each.malignant is None) for each in examples]
    parts = split_groups([each.group for each in examples], kinds, [1] * FOLDS, seed=seed)
    folds = [[examples[index] for index in part] for part in parts]
    if any(not {True, False} <= {each.malignant for each in side} for side in (folds[0], _without(folds, 0))):
        raise InputError("too few groups to have benign and malignant images on both sides of the split. Add more.")
    return folds


def _without(folds: list[list[Example]], left_out: int) -> list[Example]:
    return [each for index, fold in enumerate(folds) if index != left_out for each in fold]


def train_cad(
    labels: str | Path,
    out: str | Path,
    *,
    recipe: CadRecipe | None = None,
    scores: str | Path | None = None,
    mapping: str | Path | None = None,
    data_description: str = "",
    progress: Progress = silent,
) -> TrainedCad:
    """Train on four fifths of the groups, calibrate and measure on the rest, and write a bundle.

    Nothing is chosen on the held-out part that could change the ranking of images, so its AUC is a fair one.
    Given `scores`, four more networks are trained, and the table is written there with out-of-fold scores.
    """
    labels, out, recipe = Path(labels), Path(out), recipe or CadRecipe()
    require_new_folder(out)
    if scores:
        require_another_file(Path(scores), labels)
    images = read_labelled_images(labels, mapping=mapping, progress=progress)
    with located(labels):
        folds = cad_folds(images.examples, recipe.seed)
    checkpoints = checkpoint_path(out)

    network = train_network(_without(folds, 0), recipe, checkpoints / "0", progress)
    weights = _export(network, _without(folds, 0), recipe)
    finder = NoduleFinder(Network(weights), recipe.input_px)
    tried = _try(finder, folds[0], progress)
    known = [each for each in folds[0] if each.malignant is not None]
    truth, logits = [each.malignant for each in known], [tried[each.row].logit for each in known]
    slope, intercept = likelihood_ratio_line(np.array(truth), logits)
    suggesters, agreement = fit_suggesters(finder, images.examples, seed=recipe.seed)
    manifest = CadManifest(
        name=out.resolve().name,
        sha256=checksum(weights),
        known_answer=KnownAnswer.of(Network(weights), (1, recipe.input_px, recipe.input_px)),
        thyroscope_version=__version__,
        intended_use="Research only. Scores and outlines nodules in B-mode images; malignant is the positive class.",
        training_data=data_description or f"{len(images.examples)} labelled images",
        training=asdict(recipe)
        | {
            "split_by": images.split_by,
            "images": len(images.examples) - len(folds[0]),
            "left_out": len(images.left_out),
        },
        results=_results(known, tried) | _outline_results(tried) | {"descriptors": agreement},
        novelty_limit=novelty_limit([each.novelty for each in tried.values()], margin=_NOVELTY_MARGIN),
        input_px=recipe.input_px,
        slope=max(slope, 0),  # a network that ranks backwards on unseen groups knows nothing
        intercept=intercept if slope > 0 else 0,
        prevalence=float(np.mean(np.array(truth))),
        suggesters=suggesters,
    )
    if scores:
        for index in range(1, FOLDS):
            network = train_network(_without(folds, index), recipe, checkpoints / str(index), progress)
            tried |= _try(finder_of(network, recipe.input_px), folds[index], progress)
        pooled = _results([each for each in images.examples if each.malignant is not None], tried)
        manifest = manifest.model_copy(update={"results": manifest.results | {"out_of_fold": pooled}})
    write_bundle(out, manifest, weights)
    if scores:
        _write_scores(Path(scores), images, tried, manifest)
    shutil.rmtree(checkpoints)
    return TrainedCad(manifest, images.notes)


def _export(network: CadNetwork, examples: Sequence[Example], recipe: CadRecipe) -> bytes:
    random, run = np.random.default_rng(recipe.seed), finder_of(network, recipe.input_px).run
    chosen = random.integers(len(examples), size=min(_TEXTURES, 10 * len(examples))).tolist()
    views = (varied_whole_view(examples[index].grey, recipe.input_px, random) for index in chosen)
    network.novelty = Novelty(torch.from_numpy(np.stack([run(view)["novelty"] for view in views])))
    return export_onnx(network, torch.zeros(1, 1, recipe.input_px, recipe.input_px), OUTPUTS)


def _try(finder: NoduleFinder, examples: Sequence[Example], progress: Progress) -> dict[int, _Tried]:
    """By row. The network finds each nodule itself, as it will in use."""

    def attempt(example: Example) -> tuple[int, _Tried]:
        found = finder.find(example.grey, whole := finder.look(example.grey))
        overlap = (
            None if example.mask is None else dice(example.mask > 127, np.any([each.mask for each in found], axis=0))
        )
        return example.row, _Tried(max(each.logit for each in found), whole.maps["novelty"], overlap)

    return dict(progress(in_parallel(attempt, examples), len(examples), "Scoring held-out images"))


def _results(examples: Sequence[Example], tried: dict[int, _Tried]) -> dict[str, JsonValue]:
    truth, groups = [bool(each.malignant) for each in examples], [each.group for each in examples]
    auc = auc_with_interval(truth, [tried[each.row].logit for each in examples], groups)
    return {
        "held_out_images": len(examples),
        "held_out_malignant": sum(truth),
        "held_out_groups": len(set(groups)),
        "auc": auc.value,
        "auc_low": auc.low,
        "auc_high": auc.high,
    }


def _outline_results(tried: dict[int, _Tried]) -> dict[str, JsonValue]:
    overlaps = [each.dice for each in tried.values() if each.dice is not None]
    return {"held_out_masks": len(overlaps), "dice": round(float(np.mean(overlaps)), 4) if overlaps else None}


def _write_scores(path: Path, images: LabelledImages, tried: dict[int, _Tried], manifest: CadManifest) -> None:
    """Every fold takes the bundle's calibration, so that a card fitted on these scores suits the bundle's."""
    cells: list[tuple[Cell, Cell]] = [
        (manifest.score_of(tried[row].logit) if row in tried else None, manifest.id)
        for row in range(len(images.table.rows))
    ]
    write_extended(path, images.table, ("cad_score", "cad_name"), cells)
