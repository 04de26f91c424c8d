"""`thyroscope smear`."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from thyroscope.cli import smear_training
from thyroscope.cli.smear_options import (
    ClustersNeeded,
    CountThreshold,
    LabelClass,
    Labels,
    MicronsPerPixel,
    Model,
    SlidePreparation,
    ToleratedError,
)
from thyroscope.cli.smear_view import show_field_validation, show_screening, show_slide_validation
from thyroscope.cli.terminal import (
    AsJson,
    Cluster,
    Mapping,
    Seed,
    finish_batch,
    option,
    progress,
    say,
    say_json,
)
from thyroscope.cytology.terms import Rule, Verdict
from thyroscope.io.errors import InputError

app = typer.Typer(no_args_is_help=True, help="Did the needle get enough cells?")


@app.command()
def screen(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            help="A folder of one slide's fields, a picture or a whole-slide file. Several, of one nodule, add up."
        ),
    ] = None,
    model: Model = None,
    microns_per_pixel: MicronsPerPixel = None,
    preparation: SlidePreparation = None,
    clusters_needed: ClustersNeeded = Rule.clusters_needed,
    tolerated_error: ToleratedError = Rule.tolerated_error,
    count_threshold: CountThreshold = None,
    out: Annotated[Path | None, typer.Option(help="A folder for overlays, QuPath GeoJSON and screening.json.")] = None,
    each: Annotated[bool, typer.Option("--each", help="Each path is a nodule of its own.")] = False,
    table: Annotated[Path | None, option("Many nodules, in place of paths: `slide`, and any `nodule_id`.")] = None,
    mapping: Mapping = None,
    cluster: Cluster = None,
    as_json: AsJson = False,
) -> None:
    """Count the follicular clusters on a slide, and give a verdict."""
    from thyroscope.cytology.screening import screen_smear

    rule = Rule(clusters_needed=clusters_needed, tolerated_error=tolerated_error, count_threshold=count_threshold)
    shared: dict[str, Any] = {
        "model": model,
        "microns_per_pixel": microns_per_pixel,
        "preparation": preparation,
        "rule": rule,
        "progress": progress,
    }
    if each or table:
        _screen_archive(paths or [], out, as_json=as_json, table=table, mapping=mapping, cluster=cluster, **shared)
        return
    if cluster or mapping:
        raise InputError("--cluster and --mapping are for many nodules. Add --each, or list the slides in a --table.")
    result = screen_smear(paths or [], out=out, **shared)
    if as_json:
        say_json(result.to_dict())
    else:
        show_screening(result, out)
    finish_batch([field.error for field in result.fields if field.error])


def _screen_archive(paths: list[Path], out: Path | None, *, as_json: bool, **options: Any) -> None:
    from thyroscope.cytology.archive import VERDICTS, screen_archive

    if not out:
        raise InputError("Many nodules need --out, a folder for their results.")
    verdicts = screen_archive(paths, out=out, **options)
    if as_json:
        say_json({"out": str(out), "nodules": verdicts})
    else:
        counts = Counter(each.verdict for each in verdicts)
        say(f"{', '.join(f'{counts[each]} {each}' for each in Verdict)}: see {out / VERDICTS}")
    finish_batch([f"{each.nodule}: {error}" for each in verdicts for error in each.error])


@app.command()
def validate(
    path: Annotated[Path, typer.Argument(help="A folder of labelled fields, or a table with `slide` and `adequate`.")],
    model: Model = None,
    out: Annotated[Path | None, typer.Option(help="An HTML report to write.")] = None,
    microns_per_pixel: MicronsPerPixel = None,
    preparation: SlidePreparation = None,
    labels: Labels = None,
    label_class: LabelClass = None,
    mapping: Mapping = None,
    clusters_needed: ClustersNeeded = Rule.clusters_needed,
    tolerated_error: ToleratedError = Rule.tolerated_error,
    count_threshold: CountThreshold = None,
    as_json: AsJson = False,
) -> None:
    """Measure a frozen model on new fields or slides. Slides are held against the laboratory's final adequacy."""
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
    if path.is_dir() and mapping:
        raise InputError("--mapping goes with a table of slides.")
    if path.is_dir():
        result = validate_smear_fields(path, labels=labels, label_classes=label_class or (), **shared)
    else:
        result = validate_smear_slides(path, mapping=mapping, preparation=preparation, **shared)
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


@app.command()
def pair(
    unstained: Annotated[Path, typer.Argument(help="A folder of unstained fields.")],
    stained: Annotated[
        Path, typer.Argument(help="A folder of the same spots after staining, named alike, with any labels.")
    ],
    out: Annotated[Path, typer.Option(help="A new folder for the registered pictures and the carried labels.")],
    zoom: Annotated[float, typer.Option(help="Stained pixels to an unstained one: 5 for 100x against 20x.")] = 1,
    labels: Labels = None,
    label_class: LabelClass = None,
    as_json: AsJson = False,
) -> None:
    """Carry labels from stained pictures to unstained ones. Each pair is registered, and shown side by side."""
    from thyroscope.cytology.pairing import pair_stained

    pairs = pair_stained(
        unstained, stained, out, zoom=zoom, labels=labels, label_classes=label_class or (), progress=progress
    )
    errors = [each.error for each in pairs if each.error]
    if as_json:
        say_json({"pairs": pairs})
    else:
        carried = sum(len(each.boxes or []) for each in pairs)
        say(f"Registered {len(pairs) - len(errors)} of {len(pairs)} pairs, and carried {carried} labels.")
        say(f"Look through {out / 'side-by-side'} before you train.")
    finish_batch(errors)


app.command()(smear_training.train)
app.command()(smear_training.study)
