"""`thyroscope smear train` and `thyroscope smear study`."""

import dataclasses
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from thyroscope.cli.smear_options import LabelClass, Labels, MicronsPerPixel, SlidePreparation
from thyroscope.cli.smear_view import show_study, show_training
from thyroscope.cli.terminal import AsJson, DataDescription, Pretrained, Seed, progress, say_json, split_names
from thyroscope.cytology.recipes import FIELDS_A_SLIDE, ClassLoss, FastRecipe, PaperRecipe, parse_tasks
from thyroscope.cytology.terms import Evidence
from thyroscope.io.errors import InputError


def _fast(text: str, **limits: Any) -> Any:
    return typer.Option(help=text, **limits, rich_help_panel="The fast recipe")


def _paper(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="The paper's recipe")


Folder = Annotated[Path, typer.Argument(help="A folder with images/, and boxes.csv, masks/, COCO or QuPath labels.")]
# Each of these has the name of its setting in the recipe.
Backbone = Annotated[str, _fast("A convolutional timm model, by name.")]
Steps = Annotated[int, _fast("Batches of 16 crops for each of three networks.", min=1)]
Encoder = Annotated[str, _paper("The patch classifier's timm model.")]
TaskList = Annotated[str, _paper("Of regression, reconstruction and segmentation, or none. TASK=0.75 fixes a weight.")]
Loss = Annotated[ClassLoss, _paper("The classification loss.")]
PatchPx = Annotated[int, _paper("A patch's side in the picture.")]
InputPx = Annotated[int, _paper("A patch's side as the classifier sees it.")]
Batch = Annotated[int, _paper("Patches in a batch.")]
LearningRate = Annotated[float, _paper("The classifier's.")]
Patience = Annotated[int, _paper("Epochs without gain before the classifier stops.")]
MaxEpochs = Annotated[int, _paper("The most epochs for the classifier.")]
EpochPatches = Annotated[int | None, _paper("A limit on the patches of an epoch.")]
DetectorBackbone = Annotated[str, _paper("Faster R-CNN's timm model.")]
DetectorPx = Annotated[int, _paper("The side of the square that Faster R-CNN sees.")]
DetectorSteps = Annotated[int, _paper("Pictures that Faster R-CNN trains on.")]
_TASKS = "segmentation"


class RecipeName(StrEnum):
    FAST = "fast"
    PAPER = "paper"


def _recipes(options: dict[str, Any]) -> tuple[FastRecipe, PaperRecipe]:
    options = options | {
        "tasks": parse_tasks(split_names(options["tasks"])),
        "class_loss": ClassLoss(options["class_loss"]),
    }
    fast, paper = (
        {each.name: options[each.name] for each in dataclasses.fields(kind)} for kind in (FastRecipe, PaperRecipe)
    )
    return FastRecipe(**fast), PaperRecipe(**paper)


def train(
    context: typer.Context,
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
    backbone: Backbone = FastRecipe.backbone,
    steps: Steps = FastRecipe.steps,
    encoder: Encoder = PaperRecipe.encoder,
    tasks: TaskList = _TASKS,
    class_loss: Loss = PaperRecipe.class_loss,
    patch_px: PatchPx = PaperRecipe.patch_px,
    input_px: InputPx = PaperRecipe.input_px,
    batch: Batch = PaperRecipe.batch,
    learning_rate: LearningRate = PaperRecipe.learning_rate,
    patience: Patience = PaperRecipe.patience,
    max_epochs: MaxEpochs = PaperRecipe.max_epochs,
    epoch_patches: EpochPatches = None,
    detector_backbone: DetectorBackbone = PaperRecipe.detector_backbone,
    detector_px: DetectorPx = PaperRecipe.detector_px,
    detector_steps: DetectorSteps = PaperRecipe.detector_steps,
) -> None:
    """Train a smear model on your own fields. Run it again to resume after an interruption."""
    fast, paper = _recipes(context.params)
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


def study(
    context: typer.Context,
    folder: Folder,
    out: Annotated[Path, typer.Option(help="A folder for the report and the finished steps.")],
    folds: Annotated[int, typer.Option(help="Fewer are used if fewer patients have clusters.")] = 7,
    by_patient: Annotated[bool, typer.Option(help="The paper's folds mix a patient's fields.")] = True,
    ablation: Annotated[bool, typer.Option(help="Train 14 more classifiers a fold, with other tasks.")] = True,
    fields_a_slide: Annotated[int, typer.Option(help="Of each slide in the bootstrap.")] = FIELDS_A_SLIDE,
    labels: Labels = None,
    label_class: LabelClass = None,
    pretrained: Pretrained = True,
    seed: Seed = 0,
    as_json: AsJson = False,
    backbone: Backbone = FastRecipe.backbone,
    steps: Steps = FastRecipe.steps,
    encoder: Encoder = PaperRecipe.encoder,
    tasks: TaskList = _TASKS,
    class_loss: Loss = PaperRecipe.class_loss,
    patch_px: PatchPx = PaperRecipe.patch_px,
    input_px: InputPx = PaperRecipe.input_px,
    batch: Batch = PaperRecipe.batch,
    learning_rate: LearningRate = PaperRecipe.learning_rate,
    patience: Patience = PaperRecipe.patience,
    max_epochs: MaxEpochs = PaperRecipe.max_epochs,
    epoch_patches: EpochPatches = None,
    detector_backbone: DetectorBackbone = PaperRecipe.detector_backbone,
    detector_px: DetectorPx = PaperRecipe.detector_px,
    detector_steps: DetectorSteps = PaperRecipe.detector_steps,
) -> None:
    """Rerun FNA-Net's experiments beside the fast recipe. Run it again to resume after an interruption."""
    fast, paper = _recipes(context.params)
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
