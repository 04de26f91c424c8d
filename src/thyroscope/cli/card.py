"""`thyroscope card`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from thyroscope.cli.terminal import (
    AsJson,
    Cluster,
    Mapping,
    Seed,
    finish_batch,
    progress,
    say,
    say_json,
    say_table,
    split_names,
)
from thyroscope.io.errors import located
from thyroscope.io.files import require_another_file
from thyroscope.io.values import Quantity

app = typer.Typer(no_args_is_help=True, help="Fit, apply and validate points cards.")

_CARD_HELP = "A card's file, or a shipped card's name."
_RISK_RANGES = "2,10,50,90"

LabelledTable = Annotated[Path, typer.Argument(help="CSV or xlsx, with one nodule and its outcome in each row.")]
CardArgument = Annotated[str, typer.Argument(help=_CARD_HELP)]
CardOption = Annotated[str, typer.Option(help=_CARD_HELP)]
Target = Annotated[str, typer.Option(help="The outcome's column: 1 or 0, or malignant or benign.")]
Group = Annotated[str | None, typer.Option(help="The patient's column.", show_default="patient_id")]
Sheet = Annotated[str | None, typer.Option(help="The sheet to read, where several would do.")]
Features = Annotated[str | None, typer.Option(help="Columns, as a,b,c.", show_default="all but identifiers")]
CadName = Annotated[str | None, typer.Option(help="The CAD that made the column cad_score.")]
Name = Annotated[str | None, typer.Option(help="The card's name.", show_default="that of --out")]
Population = Annotated[str | None, typer.Option(help="Whose risk it is, such as 'biopsied nodules in Leeds'.")]
RiskRanges = Annotated[str, typer.Option(help="The risks, in percent, at which 4A, 4B, 4C and 5 begin.")]
AllowLeak = Annotated[list[str] | None, typer.Option(help="Keep this column although it seems to leak the outcome.")]
Report = Annotated[Path | None, typer.Option(help="An HTML report to write.")]


class Method(StrEnum):
    DEFAULT = "default"
    PAPER = "paper"


def _risk_cuts(ranges: str) -> list[float]:
    with located("--risk-ranges"):
        return [Quantity(0, 100).parse(each.removesuffix("%")) / 100 for each in split_names(ranges)]


@app.command()
def fit(
    table: LabelledTable,
    out: Annotated[Path, typer.Option(help="The card's JSON file.")],
    target: Target = "malignant",
    group: Group = None,
    features: Features = None,
    cad_name: CadName = None,
    report: Report = None,
    method: Annotated[
        Method, typer.Option(help="The paper's is GAFM's top 15 terms, by softmax and rounding.")
    ] = Method.DEFAULT,
    pairs: Annotated[bool, typer.Option(help="Look for pairs of findings.")] = True,
    risk_ranges: RiskRanges = _RISK_RANGES,
    allow_leak: AllowLeak = None,
    name: Name = None,
    population: Population = None,
    sheet: Sheet = None,
    mapping: Mapping = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Audit a table, and fit a card on it. The whole fit is cross-validated."""
    from thyroscope.cli.card_view import show_card, show_performance
    from thyroscope.studies.card_fit import fit_card
    from thyroscope.studies.cohorts import Layout
    from thyroscope.studies.reports import page_path, write_page

    require_another_file(out, table)
    page = report and page_path(report, table)
    fitted = fit_card(
        table,
        layout=Layout(target, group, sheet, mapping),
        features=None if features is None else split_names(features),
        name=name or out.stem,
        population=population,
        cad_name=cad_name,
        method=str(method),
        pairs=pairs,
        risk_cuts=_risk_cuts(risk_ranges),
        allow_leak=split_names(*allow_leak or []),
        seed=seed,
        progress=progress,
    )
    fitted.card.write(out)
    if page:
        write_page(page, "fit", fitted=fitted)
    if as_json:
        say_json(fitted)
        return
    show_card(fitted.card, risks=False)
    say("\nOut of fold, by patient:")
    show_performance(fitted.performance)
    say(f"Before rounding to points, the model's AUC is {fitted.model_auc:.3f}. Wrote {out}")


@app.command()
def apply(
    table: Annotated[Path, typer.Argument(help="CSV or xlsx, with one nodule in each row.")],
    card: CardOption,
    out: Annotated[Path, typer.Option(help="The table with its points and risks, as CSV or xlsx.")],
    cad_name: CadName = None,
    sheet: Sheet = None,
    mapping: Mapping = None,
    as_json: AsJson = False,
) -> None:
    """Give each row its points and risk."""
    from thyroscope.studies.card_apply import apply_card

    require_another_file(out, Path(card))
    applied = apply_card(table, card, cad_name=cad_name, sheet=sheet, mapping=mapping)
    applied.write(out)
    used, errors, scored = applied.card, applied.errors, sum(row[0] is not None for row in applied.rows)
    if as_json:
        say_json({"out": str(out), "card": used.name, "rows": len(applied.rows), "scored": scored, "errors": errors})
    else:
        say(f"Scored {scored} of {len(applied.rows)} rows into {out}")
        if unsettled := len(applied.rows) - scored - len(errors):
            say(f"{unsettled} have a range or are withheld: see the column note.")
        say(f"Card {used.name}: the risk among {used.population}. {used.caution}")
    finish_batch([f"{table}, {error}" for error in errors])


@app.command()
def validate(
    table: LabelledTable,
    card: CardOption,
    out: Report = None,
    by: Annotated[list[str] | None, typer.Option(help="A column for subgroups, such as a site or a date.")] = None,
    target: Target = "malignant",
    group: Group = None,
    cad_name: CadName = None,
    sheet: Sheet = None,
    mapping: Mapping = None,
    as_json: AsJson = False,
) -> None:
    """Measure a frozen card on new patients."""
    from thyroscope.cli.card_view import show_performance
    from thyroscope.studies.card_validation import validate_card
    from thyroscope.studies.cohorts import Layout
    from thyroscope.studies.reports import page_path, write_page

    page = out and page_path(out, table)
    result = validate_card(
        table, card, layout=Layout(target, group, sheet, mapping), by=split_names(*by or []), cad_name=cad_name
    )
    if page:
        write_page(page, "validation", validation=result)
    if as_json:
        say_json(result)
    else:
        show_performance(result.performance)
        if result.subgroups:
            say_table(
                ["By", "Subgroup", "Rows", "Malignant", "AUC"],
                (
                    [each.by, each.name, str(each.rows), str(each.malignant), str(each.auc or "too few")]
                    for each in result.subgroups
                ),
            )
        say(f"Rows excluded: {', '.join(f'{count} {reason}' for reason, count in result.excluded.items())}.")
        for note in result.notes:
            say(f"Note: {note}")
        say(f"Report: {page}" if page else "Add --out REPORT.html for calibration and decision curves.")
    finish_batch(result.errors)


@app.command()
def study(
    table: LabelledTable,
    out: Annotated[Path, typer.Option(help="A new folder for the report, its figures as JSON, and both cards.")],
    second_cohort: Annotated[
        Path | None, typer.Option(help="A table of new patients, for the paper's Figure 2.")
    ] = None,
    target: Target = "malignant",
    group: Group = None,
    features: Features = None,
    cad_name: CadName = None,
    cad_as_diagnosis: Annotated[bool, typer.Option(help="Cut the CAD's score into benign and malignant.")] = False,
    risk_ranges: RiskRanges = _RISK_RANGES,
    allow_leak: AllowLeak = None,
    sheet: Sheet = None,
    mapping: Mapping = None,
    seed: Seed = 0,
    cluster: Cluster = None,
    as_json: AsJson = False,
) -> None:
    """Run the HAIbrid paper's experiments, into one HTML report."""
    from thyroscope.studies.cohorts import Layout
    from thyroscope.studies.haibrid import study_card

    result = study_card(
        table,
        out,
        second_cohort=second_cohort,
        layout=Layout(target, group, sheet, mapping),
        features=None if features is None else split_names(features),
        cad_name=cad_name,
        cad_as_diagnosis=cad_as_diagnosis,
        risk_cuts=_risk_cuts(risk_ranges),
        allow_leak=split_names(*allow_leak or []),
        seed=seed,
        cluster=cluster,
        progress=progress,
    )
    if as_json:
        say_json(result.to_dict())
        return
    say_table(
        ["", "Method", "Pooled AUC"],
        ([each.key, each.name, str(each.pooled_auc)] for each in result.experiments.supported),
    )
    for key, reason in result.experiments.unsupported.items():
        say(f"This table cannot support experiment {key}. {reason}")
    for note in result.notes:
        say(f"Note: {note}")
    say(f"Report: {out / 'report.html'}")


@app.command()
def recalibrate(
    card: CardOption,
    out: Annotated[Path, typer.Option(help="The new card's JSON file.")],
    table: Annotated[Path | None, typer.Argument(help="Your own patients, with their outcomes.")] = None,
    prevalence: Annotated[float | None, typer.Option(help="The share that is malignant, in place of a table.")] = None,
    cad_name: Annotated[str | None, typer.Option(help="A new CAD, whose scores are the table's cad_score.")] = None,
    target: Target = "malignant",
    group: Group = None,
    name: Name = None,
    population: Population = None,
    sheet: Sheet = None,
    mapping: Mapping = None,
    as_json: AsJson = False,
) -> None:
    """Bring a card to your own site or CAD. The findings keep their points."""
    from thyroscope.cli.card_view import show_card
    from thyroscope.studies.card_recalibration import recalibrate_card
    from thyroscope.studies.cohorts import Layout

    require_another_file(out, Path(card), *filter(None, [table]))
    result = recalibrate_card(
        card,
        table,
        prevalence=prevalence,
        layout=Layout(target, group, sheet, mapping),
        cad_name=cad_name,
        name=name or out.stem,
        population=population,
    )
    result.write(out)
    if as_json:
        say_json(result)
    else:
        show_card(result, risks=False)


@app.command()
def show(
    card: CardArgument,
    out: Annotated[Path | None, typer.Option(help="Write it as one HTML page to print.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show a card, with the risk of each total."""
    from thyroscope.cli.card_view import show_card
    from thyroscope.ultrasound.cards import load_card

    loaded = load_card(card)
    if out:
        from thyroscope.studies.reports import page_path, write_page

        write_page(out := page_path(out), "card", card=loaded)
    if as_json:
        say_json(loaded)
    elif out:
        say(f"Wrote {out}. Open it in a browser to print it.")
    else:
        show_card(loaded, risks=True)


@app.command()
def simulate(
    out: Annotated[Path, typer.Option(help="The table to write, as CSV or xlsx.")],
    nodules: Annotated[int, typer.Option(help="One for each patient.")] = 3002,
    pair_odds_ratio: Annotated[float, typer.Option(help="Of the planted pair of Doppler findings; 1 for none.")] = 4,
    second_cad: Annotated[bool, typer.Option(help="Add the columns of the paper's second cohort.")] = False,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Draw a simulated cohort in the HAIbrid paper's lexicon."""
    from thyroscope.studies.simulation import simulate_cohort, write_cohort

    write_cohort(out, simulate_cohort(nodules, pair_odds_ratio=pair_odds_ratio, second_cad=second_cad, seed=seed))
    if as_json:
        say_json({"out": str(out), "nodules": nodules, "pair_odds_ratio": pair_odds_ratio, "seed": seed})
    else:
        say(f"Simulated {nodules} nodules into {out}")
