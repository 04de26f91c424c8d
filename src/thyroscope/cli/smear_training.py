"""`thyroscope smear train` and `thyroscope smear study`."""

import dataclasses
import inspect
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from thyroscope.cli.smear_options import LabelClass, Labels, MicronsPerPixel, SlidePreparation
from thyroscope.cli.smear_view import show_study, show_training
from thyroscope.cli.terminal import AsJson, Cluster, DataDescription, Pretrained, Seed, progress, say_json, split_names
from thyroscope.cytology.recipes import FIELDS_A_SLIDE, ClassLoss, FastRecipe, PaperRecipe, parse_tasks
from thyroscope.cytology.terms import Evidence
from thyroscope.io.errors import InputError


def _fast(text: str, **limits: Any) -> Any:
    return typer.Option(help=f"Fast recipe: {text}", **limits)


def _paper(text: str) -> Any:
    return typer.Option(help=f"Paper's recipe: {text}")


Folder = Annotated[Path, typer.Argument(help="A folder with images/, and boxes.csv, masks/, COCO or QuPath labels.")]
_RECIPE_OPTIONS: dict[str, Any] = {
    "backbone": Annotated[str, _fast("A convolutional timm model, by name.")],
    "steps": Annotated[int, _fast("Batches of 16 crops for each of three networks.", min=1)],
    "encoder": Annotated[str, _paper("The patch classifier's timm model.")],
    "tasks": Annotated[
        str, _paper("Of regression, reconstruction and segmentation, or none. TASK=0.75 fixes a weight.")
    ],
    "class_loss": Annotated[ClassLoss, _paper("The classification loss.")],
    "patch_px": Annotated[int, _paper("A patch's side in the picture.")],
    "input_px": Annotated[int, _paper("A patch's side as the classifier sees it.")],
    "batch": Annotated[int, _paper("Patches in a batch.")],
    "learning_rate": Annotated[float, _paper("The classifier's.")],
    "patience": Annotated[int, _paper("Epochs without gain before the classifier stops.")],
    "max_epochs": Annotated[int, _paper("The most epochs for the classifier.")],
    "epoch_patches": Annotated[int | None, _paper("A limit on the patches of an epoch.")],
    "detector_backbone": Annotated[str, _paper("Faster R-CNN's timm model.")],
    "detector_px": Annotated[int, _paper("The side of the square that Faster R-CNN sees.")],
    "detector_steps": Annotated[int, _paper("Pictures that Faster R-CNN trains on.")],
}


def _with_recipe_options(command: Any) -> Any:
    """Typer reads a command's options from its signature, in which these take the place of `**settings`."""
    *own, _ = inspect.signature(command).parameters.values()
    defaults = vars(FastRecipe()) | vars(PaperRecipe()) | {"tasks": ",".join(PaperRecipe().tasks)}
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=defaults[name], annotation=annotation)
        for name, annotation in _RECIPE_OPTIONS.items()
    ]
    command.__signature__ = inspect.Signature([*own, *added])
    command.__annotations__ |= _RECIPE_OPTIONS
    return command


class RecipeName(StrEnum):
    FAST = "fast"
    PAPER = "paper"


def _recipes(options: dict[str, Any]) -> tuple[FastRecipe, PaperRecipe]:
    options = options | {"tasks": parse_tasks(split_names(options["tasks"]))}
    fast, paper = (
        {each.name: options[each.name] for each in dataclasses.fields(kind)} for kind in (FastRecipe, PaperRecipe)
    )
    return FastRecipe(**fast), PaperRecipe(**paper)


@_with_recipe_options
def train(
    folder: Folder,
    out: Annotated[Path, typer.Option(help="A new folder for the bundle.")],
    recipe: Annotated[RecipeName, typer.Option(help="Light networks, or FNA-Net as published.")] = RecipeName.FAST,
    microns_per_pixel: MicronsPerPixel = None,
    preparation: SlidePreparation = None,
    evidence: Annotated[Evidence, typer.Option(help="What the labels rest on.")] = Evidence.NOT_STATED,
    data_description: DataDescription = "",
    labels: Labels = None,
    label_class: LabelClass = None,
    pretrained: Pretrained = True,
    seed: Seed = 0,
    as_json: AsJson = False,
    **settings: Any,
) -> None:
    """Train a smear model on your own fields. Run it again to resume after an interruption."""
    fast, paper = _recipes(settings)
    chosen, other = (paper, fast) if recipe is RecipeName.PAPER else (fast, paper)
    if unused := [name for name, value in vars(other).items() if value != getattr(type(other)(), name)]:
        raise InputError(f"--{unused[0].replace('_', '-')} is not a setting of the {recipe} recipe. Check --recipe.")
    from thyroscope.training.smear import train_smear

    manifest = train_smear(
        folder,
        out,
        labels=labels,
        label_classes=label_class or (),
        recipe=chosen,
        pretrained=pretrained,
        seed=seed,
        microns_per_pixel=microns_per_pixel,
        preparation=preparation,
        evidence=evidence,
        data_description=data_description,
        progress=progress,
    )
    if as_json:
        say_json(manifest.model_dump(mode="json"))
    else:
        show_training(manifest, out)


@_with_recipe_options
def study(
    folder: Folder,
    out: Annotated[Path, typer.Option(help="A folder for the report and the finished steps.")],
    folds: Annotated[int, typer.Option(help="Fewer are used if fewer patients have clusters.")] = 7,
    by_patient: Annotated[bool, typer.Option(help="The paper's folds mix a patient's fields.")] = True,
    ablation: Annotated[bool, typer.Option(help="Train 14 more classifiers a fold, with other tasks.")] = True,
    fields_a_slide: Annotated[int, typer.Option(help="Of each slide in the bootstrap.")] = FIELDS_A_SLIDE,
    cluster: Cluster = None,
    labels: Labels = None,
    label_class: LabelClass = None,
    pretrained: Pretrained = True,
    seed: Seed = 0,
    as_json: AsJson = False,
    **settings: Any,
) -> None:
    """Rerun FNA-Net's experiments beside the fast recipe. Run it again to resume after an interruption."""
    fast, paper = _recipes(settings)
    from thyroscope.studies.fnanet import study_smear

    result = study_smear(
        folder,
        out,
        paper=paper,
        fast=fast,
        folds=folds,
        by_patient=by_patient,
        with_ablation=ablation,
        fields_a_slide=fields_a_slide,
        cluster=cluster,
        labels=labels,
        label_classes=label_class or (),
        pretrained=pretrained,
        seed=seed,
        progress=progress,
    )
    if as_json:
        say_json(result)
    else:
        show_study(result, out)
