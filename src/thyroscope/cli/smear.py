"""`thyroscope smear`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from thyroscope.cli.smear_view import show_field_validation, show_screening, show_slide_validation, show_training
from thyroscope.cli.terminal import (
    AsJson,
    Backbone,
    DataDescription,
    Pretrained,
    Seed,
    finish_batch,
    progress,
    say,
    say_json,
)
from thyroscope.cytology.terms import DEFAULT_STEPS, Evidence, Preparation, Rule

app = typer.Typer(no_args_is_help=True, help="Did the needle get enough cells?")

MicronsPerPixel = Annotated[float | None, typer.Option(help="The pictures' scale. It is never guessed.")]
SlidePreparation = Annotated[
    Preparation | None, typer.Option(help="How the slides were prepared.", case_sensitive=False)
]

Model = Annotated[Path | None, typer.Option(help="A smear bundle, in place of the simulated starter.")]
Labels = Annotated[Path | None, typer.Option(help="The file or folder of labels, where there are several.")]
LabelClass = Annotated[list[str] | None, typer.Option(help="The clusters' class, where the labels have several.")]
ClustersNeeded = Annotated[int, typer.Option(help="The true clusters that make a smear adequate.")]
ToleratedError = Annotated[float, typer.Option(help="The chance that a slide one cluster short is called adequate.")]
CountThreshold = Annotated[
    int | None, typer.Option(help="FNA-Net's rule instead: adequate from this plain count, whatever the area.")
]


@app.command()
def screen(
    paths: Annotated[
        list[Path],
        typer.Argument(
            help="A folder of one slide's fields, a picture or a whole-slide file. Several, of one nodule, add up."
        ),
    ],
    model: Model = None,
    microns_per_pixel: MicronsPerPixel = None,
    preparation: SlidePreparation = None,
    clusters_needed: ClustersNeeded = Rule.clusters_needed,
    tolerated_error: ToleratedError = Rule.tolerated_error,
    count_threshold: CountThreshold = None,
    out: Annotated[Path | None, typer.Option(help="A folder for overlays, QuPath GeoJSON and screening.json.")] = None,
    as_json: AsJson = False,
) -> None:
    """Count the follicular clusters on a slide, and give a verdict."""
    from thyroscope.cytology.screening import screen_smear

    rule = Rule(clusters_needed=clusters_needed, tolerated_error=tolerated_error, count_threshold=count_threshold)
    result = screen_smear(
        paths,
        model=model,
        microns_per_pixel=microns_per_pixel,
        preparation=preparation,
        rule=rule,
        out=out,
        progress=progress,
    )
    if as_json:
        say_json(result.to_dict())
    else:
        show_screening(result, out)
    finish_batch([field.error for field in result.fields if field.error])


@app.command()
def validate(
    path: Annotated[Path, typer.Argument(help="A folder of labelled fields, or a table with `slide` and `adequate`.")],
    model: Model = None,
    out: Annotated[Path | None, typer.Option(help="An HTML report to write.")] = None,
    microns_per_pixel: MicronsPerPixel = None,
    preparation: SlidePreparation = None,
    labels: Labels = None,
    label_class: LabelClass = None,
    clusters_needed: ClustersNeeded = Rule.clusters_needed,
    tolerated_error: ToleratedError = Rule.tolerated_error,
    count_threshold: CountThreshold = None,
    as_json: AsJson = False,
) -> None:
    """Measure a frozen model on new labelled fields, or on slides against the laboratory's final adequacy."""
    from thyroscope.studies.reports import page_path, write_page
    from thyroscope.studies.slide_validation import SlideValidation, validate_smear_slides
    from thyroscope.studies.smear_validation import FieldValidation, validate_smear_fields

    page = out and page_path(out, path)
    rule = Rule(clusters_needed=clusters_needed, tolerated_error=tolerated_error, count_threshold=count_threshold)
    shared: dict[str, Any] = {
        "model": model,
        "microns_per_pixel": microns_per_pixel,
        "rule": rule,
        "progress": progress,
    }
    result: FieldValidation | SlideValidation
    if path.is_dir():
        result = validate_smear_fields(path, labels=labels, label_classes=label_class or (), **shared)
    else:
        result = validate_smear_slides(path, preparation=preparation, **shared)
    if page:
        write_page(page, "smear_fields" if path.is_dir() else "smear_slides", validation=result)
    if as_json:
        say_json(result)
    else:
        show_field_validation(result) if isinstance(result, FieldValidation) else show_slide_validation(result)
        say(f"Report: {page}" if page else "Add --out REPORT.html for the whole report.")
    finish_batch(result.errors)


@app.command()
def simulate(
    out: Annotated[Path, typer.Option(help="A new folder for images/ and boxes.csv.")],
    clusters: Annotated[int, typer.Option(help="Clusters of ten or more cells on a slide.")] = 12,
    fields: Annotated[int, typer.Option(help="Fields of a slide.")] = 10,
    seed: Seed = 0,
    slides: Annotated[int, typer.Option(help="Several slides make a training set, with a patient_id each.")] = 1,
    as_json: AsJson = False,
) -> None:
    """Draw a simulated unstained smear, with its true boxes."""
    from thyroscope.cytology.simulation import simulate_smear

    simulate_smear(out, clusters=clusters, fields=fields, seed=seed, slides=slides, progress=progress)
    if as_json:
        say_json({"out": str(out), "slides": slides, "fields": fields, "clusters": clusters, "seed": seed})
    else:
        say(f"Simulated {clusters * slides} clusters on {fields * slides} fields into {out}")


class Recipe(StrEnum):
    FAST = "fast"


@app.command()
def train(
    folder: Annotated[
        Path, typer.Argument(help="A folder with images/, and boxes.csv, masks/, COCO or QuPath labels.")
    ],
    out: Annotated[Path, typer.Option(help="A new folder for the bundle.")],
    recipe: Annotated[Recipe, typer.Option(help="One light trunk with both of FNA-Net's opinions.")] = Recipe.FAST,
    microns_per_pixel: MicronsPerPixel = None,
    preparation: SlidePreparation = None,
    evidence: Annotated[Evidence, typer.Option(help="What the labels rest on.")] = Evidence.NOT_STATED,
    labels: Labels = None,
    label_class: LabelClass = None,
    backbone: Backbone = "mobilenetv3_large_100.ra_in1k",
    pretrained: Pretrained = True,
    steps: Annotated[int, typer.Option(min=1, help="Batches of 16 crops for each of three networks.")] = DEFAULT_STEPS,
    seed: Seed = 0,
    data_description: DataDescription = "",
    as_json: AsJson = False,
) -> None:
    """Train a smear model on your own fields. Run it again to resume after an interruption."""
    from thyroscope.training.smear import train_smear

    manifest = train_smear(
        folder,
        out,
        labels=labels,
        label_classes=label_class or (),
        backbone=backbone,
        pretrained=pretrained,
        steps=steps,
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
