"""Smear results on the terminal."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from thyroscope.cli.terminal import RESEARCH_ONLY, say, say_table
from thyroscope.cytology.terms import Verdict
from thyroscope.io.values import percent

if TYPE_CHECKING:
    from thyroscope.cytology.findings import Screening
    from thyroscope.cytology.model import SmearManifest
    from thyroscope.studies.fnanet import SmearStudy
    from thyroscope.studies.slide_validation import SlideValidation
    from thyroscope.studies.smear_validation import FieldValidation

_NEXT_STEP = {
    Verdict.ADEQUATE: "enough clusters were found",
    Verdict.INADEQUATE: "too few clusters in these fields, so consider another pass",
    Verdict.REVIEW: "a person must look at the slide",
}
_SHOWN = 5


def show_screening(result: Screening, out: Path | None) -> None:
    simulated = " (simulated slide)" if result.simulated else ""
    say(f"Verdict: {result.verdict}{simulated}: {_NEXT_STEP[result.verdict]}.", style="bold")
    for reason in result.reasons:
        say(reason)
    counted = sum(not (field.declined or field.error or field.copy_of) for field in result.fields)
    say(f"Clusters: {result.count} ({result.sure_count} sure). Fields counted: {counted} of {len(result.fields)}.")
    if len(result.slides) > 1:
        say_table(["Slide", "Clusters"], ([each.path, str(each.count)] for each in result.slides))
    if result.probability_adequate is not None:
        say(
            f"The count alone suggests {result.suggested}: the chance of {result.settings['clusters_needed']} true "
            f"clusters is {percent(result.probability_adequate)}, allowing for {result.expected_false:g} false ones."
        )
    left_out = Counter(field.declined or "copies" for field in result.fields if field.declined or field.copy_of)
    if left_out:
        say(f"Fields not counted: {', '.join(f'{count} {reason}' for reason, count in left_out.items())}.")
    if result.repeats or result.dirt:
        say(
            f"Left out: {len(result.repeats)} further sightings of a cluster, {len(result.dirt)} of dirt on the optics."
        )
    if result.verdict is Verdict.REVIEW and (best := (result.clusters + result.candidates)[:_SHOWN]):
        say_table(
            ["Look first at", "Box", "Score"], ([each.field, str(each.box), f"{each.score:.2f}"] for each in best)
        )
    for note in result.notes:
        say(note)
    say(f"Overlays: {out / 'overlays'}" if out else "Add --out DIR to see the overlays.")
    say(f"Model {result.model}. {RESEARCH_ONLY}", style="dim")


def show_training(manifest: SmearManifest, out: Path) -> None:
    from thyroscope.cytology.validity import model_shortcomings

    say(f"Wrote {manifest.id} ({manifest.recipe} recipe) to {out}. Split by {manifest.training['split_by']}.")
    say(
        "On {held_out_fields} held-out fields: precision {precision}, recall {recall}, F1 {f1}.".format_map(
            manifest.results
        )
    )
    if unassigned := manifest.training["fields_without_group"]:
        say(f"{unassigned} fields have no row to say whose they are, and were only trained on.")
    if shortcomings := model_shortcomings(manifest):
        say("Its verdict will always be 'review'.", *shortcomings)


def show_study(study: SmearStudy, out: Path) -> None:
    say(f"{len(study.folds)} folds by {study.split_by}, with clusters matched one to one:")
    rows = ([row.name, *(f"{each.mean:.3f}" for each in row.measures.values())] for row in study.one_to_one)
    say_table(["", *study.one_to_one[0].measures], rows)
    say(f"Report: {out / 'report.html'}")


def show_field_validation(result: FieldValidation) -> None:
    say(
        f"{result.model} on {result.fields} fields: {result.found} found, {result.missed} missed, {result.false} false."
    )
    if result.trained_on:
        say(f"{result.trained_on} further fields are left out, because the model was trained on them.")
    measures = {
        "Precision": result.precision,
        "Recall": result.recall,
        "F1": result.f1,
        "False a field": result.false_per_field,
    }
    say_table(["", f"95% interval, by {result.split_by}"], ([name, str(value)] for name, value in measures.items()))
    for reason, count in result.declined.items():
        say(f"Declined, {reason}: {count}.")


def show_slide_validation(result: SlideValidation) -> None:
    parts = result.laboratory_inadequate, result.laboratory_adequate
    say(f"{result.model} on {len(result.samples)} samples, with 95% intervals by {result.split_by}.")
    say_table(
        ["Suggested", "Laboratory: inadequate", "Laboratory: adequate"],
        ([verdict, *(f"{each.counts[verdict]}: {each.shares[verdict]}" for each in parts)] for verdict in Verdict),
    )
    if result.withheld:
        say(f"For {result.withheld} the verdict was 'review' in spite of the suggestion.")
