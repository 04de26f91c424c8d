"""`thyroscope assess`."""

from collections import Counter
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from thyroscope.cli.cad_options import Box, Mask, MmPerPixel, Transverse, hints_of
from thyroscope.cli.terminal import AsJson, Mapping, finish_batch, option, say, say_json
from thyroscope.io.errors import InputError
from thyroscope.ultrasound.lexicon import FURTHER_DESCRIPTORS, Composition, Echogenicity, Focus, Margin, Shape

_NOTES_SHOWN = 5


def _word(terms: type[StrEnum], more: str = "") -> Any:
    return option(f"{', '.join(terms)}. {more}", "WORD")


def _further(name: str) -> Any:
    return option(f"{', '.join(FURTHER_DESCRIPTORS[name].words)}. No guideline scores it.", "WORD")


def assess(
    context: typer.Context,
    images: Annotated[list[Path] | None, typer.Argument(help="B-mode PNG, JPEG or DICOM of this one nodule.")] = None,
    composition: Annotated[str | None, _word(Composition)] = None,
    echogenicity: Annotated[str | None, _word(Echogenicity)] = None,
    shape: Annotated[str | None, _word(Shape)] = None,
    margin: Annotated[list[str] | None, _word(Margin, "Join several with +.")] = None,
    foci: Annotated[list[str] | None, _word(Focus, "Join several with +.")] = None,
    size_mm: Annotated[str | None, typer.Option(help="The largest diameter.", metavar="MM")] = None,
    age: Annotated[str | None, typer.Option(help="Under 18, adult advice is withheld.", metavar="YEARS")] = None,
    eccentric_solid: Annotated[bool | None, option("A partly cystic nodule's solid area is eccentric.")] = None,
    suspicious_nodes: Annotated[bool | None, option("Suspicious neck lymph nodes.")] = None,
    low_tsh: Annotated[bool | None, option("TSH below the normal range.")] = None,
    hot_nodule: Annotated[bool | None, option("Hot on scintigraphy.")] = None,
    pet_uptake: Annotated[bool | None, option("Focal FDG uptake in the nodule.")] = None,
    radiation_history: Annotated[bool | None, option("Earlier radiation to the neck.")] = None,
    men2_history: Annotated[bool | None, option("MEN2 or medullary cancer in the family.")] = None,
    near_trachea_or_nerve: Annotated[bool | None, option("Next to the trachea or the recurrent nerve.")] = None,
    multifocal: Annotated[bool | None, option("One of several suspicious nodules.")] = None,
    earlier_cytology: Annotated[str | None, option("Bethesda I to VI, or none.", "CATEGORY")] = None,
    dimensions_mm: Annotated[str | None, option("Three diameters today.", "AxBxC")] = None,
    previous_dimensions_mm: Annotated[str | None, option("The same three, earlier.", "AxBxC")] = None,
    previous_acr: Annotated[str | None, option("The earlier ACR level, TR1 to TR5.", "LEVEL")] = None,
    years_unchanged: Annotated[str | None, option("Years followed at one size.", "YEARS")] = None,
    vascularity: Annotated[str | None, _further("vascularity")] = None,
    vessel_morphology: Annotated[str | None, _further("vessel_morphology")] = None,
    halo: Annotated[str | None, _further("halo")] = None,
    posterior_features: Annotated[str | None, _further("posterior_features")] = None,
    homogeneity: Annotated[str | None, _further("homogeneity")] = None,
    cad_score: Annotated[str | None, option("A CAD's score, in place of images.", "NUMBER")] = None,
    cad_name: Annotated[str | None, option("The CAD that made the score.", "NAME")] = None,
    card: Annotated[str | None, option("A card's file, or a shipped card's name.", "CARD")] = None,
    model: Annotated[Path | None, option("A CAD bundle to score the images.")] = None,
    box: Box = None,
    mask: Mask = None,
    mm_per_pixel: MmPerPixel = None,
    transverse: Transverse = False,
    overlays: Annotated[Path | None, option("A folder for pictures of the outline and heat map.")] = None,
    table: Annotated[Path | None, option("CSV or xlsx, with one nodule in each row.")] = None,
    sheet: Annotated[str | None, option("The sheet to read, where several would do.", "NAME")] = None,
    mapping: Mapping = None,
    out: Annotated[Path | None, option("The table with its results, as CSV or xlsx.")] = None,
    as_json: AsJson = False,
) -> None:
    """Should this nodule be biopsied?

    Gives six guidelines' advice and one explained risk.
    A descriptor that is left out is unknown. Clinical context, such as a low TSH, is assumed absent unless given.
    """
    from thyroscope.cli.nodule_view import show_assessment
    from thyroscope.ultrasound import assessment
    from thyroscope.ultrasound.nodule import INPUTS

    typed = context.params | {"margin": "+".join(margin or []) or None, "foci": "+".join(foci or []) or None}
    inputs = {name: typed[name] for name in INPUTS if typed.get(name) is not None}
    hints = (
        hints_of(box, mask, mm_per_pixel, transverse) if box or mask or mm_per_pixel is not None or transverse else None
    )
    if table:
        if images or model or hints or overlays or inputs.keys() - {"cad_name"}:
            raise InputError("--table takes each nodule from its own row. Put descriptors and context in columns.")
        _assess_table(table, out, as_json=as_json, card=card, cad_name=cad_name, sheet=sheet, mapping=mapping)
    elif out or sheet or mapping:
        raise InputError("--out, --sheet and --mapping go with --table. To save one nodule's result, use --json.")
    else:
        result = assessment.assess(images or (), card=card, model=model, hints=hints, overlays=overlays, **inputs)
        if as_json:
            say_json(result.to_dict())
        else:
            show_assessment(result)


def _assess_table(table: Path, out: Path | None, *, as_json: bool, **options: Any) -> None:
    from thyroscope.cli.terminal import say_table
    from thyroscope.ultrasound.cohort import assess_table
    from thyroscope.ultrasound.guidelines import GUIDELINES, Action

    if not out:
        raise InputError("--table needs --out, the file to write the results to.")
    assessed = assess_table(table, **options)
    assessed.write(out)
    actions = {key: Counter(filter(None, assessed.column(f"{key}_action"))) for key in GUIDELINES}
    rows, errors, cards = len(assessed.table.rows), assessed.errors, {each.name: each for each in assessed.cards}
    if as_json:
        summary = {"out": str(out), "rows": rows, "actions": actions, "cards": list(cards)}
        say_json(summary | {"unread_columns": assessed.unread_columns, "errors": errors})
    else:
        say(f"Assessed {rows - len(errors)} of {rows} nodules into {out}")
        say_table(
            ["Guideline", *Action],
            ([GUIDELINES[key].name, *(str(counts[each]) for each in Action)] for key, counts in actions.items()),
        )
        for name, used in cards.items():
            say(f"Card {name}: the risk among {used.population}. {used.caution}")
        for note, count in assessed.notes.most_common(_NOTES_SHOWN):
            say(f"Note on {count} of them: {note}")
        if assessed.unread_columns:
            say(f"Copied but not read: {', '.join(assessed.unread_columns)}.")
    finish_batch([f"{table}, {error}" for error in errors])
