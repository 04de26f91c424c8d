"""One nodule's assessment, laid out for a terminal."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from thyroscope.cli.terminal import RESEARCH_ONLY, say, say_table
from thyroscope.io.values import span
from thyroscope.scorecard.card import CardResult
from thyroscope.ultrasound.assessment import Assessment
from thyroscope.ultrasound.guidelines import Advice
from thyroscope.ultrasound.wording import action_words, category_words, overrides, risk_basis, risk_words

if TYPE_CHECKING:
    from thyroscope.ultrasound.cad import CadScore


def show_assessment(result: Assessment) -> None:
    say_table(["Guideline", "Category", "Action", "Why"], map(_advice_row, result.guidelines.values()), ruled=True)
    for reason in overrides(result.guidelines.values()):
        say(reason, style="bold")
    if result.nodule.cad_score is not None:
        say(f"CAD score: {result.nodule.cad_score:g} ({result.nodule.cad_name or 'unnamed'})", style="bold")
    if result.cad:
        _show_reading(result.cad)
    if result.card:
        _show_card(result.card)
    for note in result.notes:
        say(f"Note: {note}")
    if absent := result.nodule.context.assumed_absent:
        say(f"Assumed absent: {', '.join(f'--{name}' for name in absent).replace('_', '-')}.")
    say(f"The card does not replace a guideline's action. {RESEARCH_ONLY}", style="dim")


def _advice_row(advice: Advice) -> list[str]:
    category = category_words(advice)
    if advice.risk_percent:
        category += f"\nrisk {span(*advice.risk_percent)}%"
    action = action_words(advice.action)
    if len(advice.possible_actions) > 1:
        action += f":\n{action_words(*advice.possible_actions)}"
    why = [", ".join(advice.findings), advice.size_rule, advice.follow_up and f"rescan: {advice.follow_up}"]
    return [advice.name, category, action, "\n".join(filter(None, why))]


def _show_reading(cad: CadScore) -> None:
    for image in cad.images:
        if image.measurements:
            say(f"Outline in {Path(image.image).name}: {image.measurements}.")
    options = [
        f"--{each.input.replace('_', '-')} {shlex.quote(str(each.value))}"
        + (f" ({each.confidence:.0%})" if each.confidence else "")
        for each in cad.suggestions
    ]
    if options:
        say(f"Suggested from the image, and not used unless you enter it: {', '.join(options)}.")


def _show_card(card: CardResult) -> None:
    say(f"Combined risk: {risk_words(card)}, {risk_basis(card)}", style="bold")
    say(f"That is the risk among {card.population}. {card.caution}")
    say_table(
        ["Input", "Finding", "Card points"],
        (
            [each.input, each.finding or "not given", span(each.points_min, each.points_max)]
            for each in card.contributions
        ),
    )
