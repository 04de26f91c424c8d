"""`thyroscope cad`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from thyroscope.cli.cad_options import Box, Mask, MmPerPixel, Transverse, hints_of
from thyroscope.cli.terminal import (
    AsJson,
    Backbone,
    Cluster,
    DataDescription,
    Mapping,
    Pretrained,
    Seed,
    finish_batch,
    progress,
    say,
    say_json,
    say_table,
    split_names,
    warn,
)
from thyroscope.io.errors import InputError
from thyroscope.io.files import require_another_file

if TYPE_CHECKING:
    from thyroscope.ultrasound.cad import CadManifest

app = typer.Typer(no_args_is_help=True, help="Score, outline and measure nodules in ultrasound images.")

Labels = Annotated[Path, typer.Argument(help="A table of image, malignant, patient_id or group, and any mask.")]
Model = Annotated[Path | None, typer.Option(help="A CAD bundle, in place of the shipped one.")]


@app.command()
def score(
    paths: Annotated[list[Path], typer.Argument(help="PNG, JPEG or DICOM files, or folders of them.")],
    out: Annotated[Path, typer.Option(help="The table of scores, as CSV or xlsx.")],
    masks: Annotated[Path | None, typer.Option(help="A folder for one PNG mask an image.")] = None,
    overlays: Annotated[Path | None, typer.Option(help="A folder for pictures of the outline and heat map.")] = None,
    model: Model = None,
    box: Box = None,
    mask: Mask = None,
    mm_per_pixel: MmPerPixel = None,
    transverse: Transverse = False,
    cluster: Cluster = None,
    as_json: AsJson = False,
) -> None:
    """Score, outline and measure each image on its own. Run it again to resume after an interruption."""
    from thyroscope.io.steps import discard_steps, steps_beside
    from thyroscope.ultrasound.cad_batch import score_images

    require_another_file(out, *paths, *filter(None, [mask]))
    hints = hints_of(box, mask, mm_per_pixel, transverse)
    scored = score_images(
        paths,
        model=model,
        masks=masks,
        overlays=overlays,
        hints=hints,
        steps=steps_beside(out),
        cluster=cluster,
        progress=progress,
    )
    errors, rows = scored.errors, scored.rows()
    if len(rows) == len(errors) == 1:
        raise InputError(errors[0])
    scored.write(out)
    if not cluster:
        discard_steps(steps_beside(out))
    if as_json:
        say_json({"out": str(out), "images": rows})
    else:
        count = sum(row["cad_score"] is not None for row in rows)
        say(f"{count} scored, {len(rows) - count - len(errors)} declined, {len(errors)} unreadable: see {out}")
    finish_batch(errors)


@app.command()
def train(
    labels: Labels,
    out: Annotated[Path, typer.Option(help="A new folder for the bundle.")],
    scores: Annotated[
        Path | None,
        typer.Option(help="Write the table with out-of-fold scores, for card fit. Takes five times as long."),
    ] = None,
    mapping: Mapping = None,
    backbone: Backbone = "convnext_atto.d2_in1k",
    pretrained: Pretrained = True,
    epochs: Annotated[int, typer.Option(min=1, help="Passes over the training images.")] = 25,
    input_px: Annotated[int, typer.Option(min=64, max=1024, help="The side of the network's input.")] = 192,
    seed: Seed = 0,
    data_description: DataDescription = "",
    as_json: AsJson = False,
) -> None:
    """Train a CAD on your own images. Run it again to resume after an interruption."""
    from thyroscope.training.cad import train_cad
    from thyroscope.training.cad_rounds import CadRecipe

    recipe = CadRecipe(backbone=backbone, pretrained=pretrained, epochs=epochs, input_px=input_px, seed=seed)
    trained = train_cad(
        labels, out, recipe=recipe, scores=scores, mapping=mapping, data_description=data_description, progress=progress
    )
    for note in trained.notes:
        warn(f"Note: {note}")
    if as_json:
        say_json(trained.manifest)
    else:
        say(f"Wrote {trained.manifest.id} to {out}. Split by {trained.manifest.training['split_by']}.")
        _show_results(trained.manifest)


def _show_results(manifest: CadManifest) -> None:
    results = manifest.results
    line = "AUC {auc} (95% interval {auc_low} to {auc_high}) on {held_out_images} held-out images."
    say(line.format_map(results))
    if isinstance(pooled := results.get("out_of_fold"), dict):
        say(f"Over all five folds: {line.format_map(pooled)}")
    if results["held_out_masks"]:
        say(f"Dice {results['dice']} on {results['held_out_masks']} held-out masks.")
    say(f"Descriptors that it will suggest: {', '.join(each.input for each in manifest.suggesters) or 'none'}.")


@app.command()
def validate(
    labels: Labels,
    model: Model = None,
    out: Annotated[Path | None, typer.Option(help="An HTML report to write.")] = None,
    by: Annotated[list[str] | None, typer.Option(help="A column for subgroups, such as a scanner or a site.")] = None,
    mapping: Mapping = None,
    as_json: AsJson = False,
) -> None:
    """Measure a frozen CAD on new patients. It also shows how calipers, gain and the like move the score."""
    from thyroscope.studies.cad_validation import validate_cad
    from thyroscope.studies.reports import page_path, write_page

    page = out and page_path(out, labels)
    result = validate_cad(labels, model=model, by=split_names(*by or []), mapping=mapping, progress=progress)
    if page:
        write_page(page, "cad_validation", validation=result)
    if as_json:
        say_json(result)
    else:
        say_table(
            ["", "Images", "Declined", "AUC", "Dice"],
            (
                [each.name, str(each.images), str(each.declined), str(each.auc or "too few"), str(each.dice or "")]
                for each in (result.overall, *result.subgroups)
            ),
        )
        say_table(
            ["Change", "Median move of the score", "95th percentile"],
            ([each.change, f"{each.median_move:.3f}", f"{each.large_move:.3f}"] for each in result.robustness),
        )
        say(f"Report: {page}" if page else "Add --out REPORT.html for calibration.")
    finish_batch(result.errors)
