"""Cards and their figures, laid out for a terminal."""

from typing import TYPE_CHECKING

from thyroscope.cli.terminal import say, say_table
from thyroscope.io.values import percent, span
from thyroscope.scorecard.card import Card

if TYPE_CHECKING:
    from thyroscope.studies.performance import Performance


def show_card(card: Card, *, risks: bool) -> None:
    say(f"Card {card.name}: the risk among {card.population}. {card.caution}", style="bold")
    if card.cad_name:
        say(f"It takes the score of the CAD {card.cad_name} only.")
    pairs = {term.input for term in card.terms if term.kind == "pair"}
    say_table(
        ["Input", "Finding", "Points", "Malignant", "Odds ratio (95%)"],
        (
            [
                "pair" if each.input in pairs else each.input,
                each.finding,
                str(each.points),
                f"{each.malignant}/{each.benign + each.malignant}",
                "{:.3g} ({:.2g}-{:.3g})".format(*each.odds_ratio) if each.odds_ratio else "",
            ]
            for each in card.findings
        ),
    )
    if risks:
        say_table(
            ["Total", "Risk", "95% interval"],
            (
                [str(total), percent(card.line.risk(total)), " to ".join(map(percent, card.line.interval(total)))]
                for total in card.possible_totals
            ),
        )
    say_table(
        ["Category", "Totals", "Range", "Benign", "Malignant", "Rate"],
        (
            [
                each.name,
                span(*each.totals) if each.totals else "none",
                f"{span(*(100 * risk for risk in each.risk_range))}%",
                str(each.benign),
                str(each.malignant),
                "" if each.rate is None else f"{each.rate:.1%}",
            ]
            for each in card.categories
        ),
    )
    say(f"F1 is best from {card.threshold_points} points, which is no threshold for biopsy.")
    for note in card.notes:
        say(f"Note: {note}")


def show_performance(result: Performance) -> None:
    say(
        f"AUC {result.auc} on {result.rows} rows of {result.patients} patients, {result.malignant} malignant.",
        style="bold",
    )
    say(f"Observed over expected {result.observed_over_expected}; calibration slope {result.calibration_slope}.")
    if result.biopsies:
        say_table(
            ["Guideline", "Cancers found", "Benign biopsied", "By the card, to find as many"],
            (
                [each.guideline, str(each.cancers), str(each.benign), f"{each.card_benign:.0f}"]
                for each in result.biopsies
            ),
        )
