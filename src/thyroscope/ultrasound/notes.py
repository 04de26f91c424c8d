"""What an assessment took for granted, or left open."""

from thyroscope.scorecard.card import Card
from thyroscope.ultrasound.context import Context
from thyroscope.ultrasound.findings import Description
from thyroscope.ultrasound.guidelines import Advice
from thyroscope.ultrasound.lexicon import Composition
from thyroscope.ultrasound.nodule import DESCRIPTORS, LIKELY_CM_BELOW_MM

WITHHELD = "Under 18: the card is withheld, because it was fitted on adults."


def on_advice(description: Description, context: Context, acr: Advice, *, has_size: bool) -> tuple[str, ...]:
    notes = []
    if blanks := [name for name in DESCRIPTORS if getattr(description, name) is None] + ["size"] * (not has_size):
        notes.append(f"Not given: {', '.join(blanks)}. Each answer covers everything that this leaves open.")
    if description.composition is Composition.CYSTIC and acr.points_min:
        notes.append("Cystic, with other findings: their ACR points are summed, though some readers stop at TR1.")
    if acr.overrides and not context.child:
        notes.append("No risk shown here accounts for clinical context or growth.")
    return tuple(notes)


def on_size(size_mm: float | None) -> tuple[str, ...]:
    is_tiny = size_mm is not None and size_mm < LIKELY_CM_BELOW_MM
    return (f"The size is only {size_mm:g} mm. Check that it is not in cm.",) if is_tiny else ()


def on_card(card: Card, cad_name: str | None, *, has_score: bool, has_age: bool, child: bool) -> tuple[str, ...]:
    notes = [] if has_age else ["No age was given, so an adult is assumed."]
    if child:
        notes.append(WITHHELD)
    elif has_score and "cad_score" not in card.inputs:
        notes.append(
            f"The CAD score is not in the risk: card {card.name} was not fitted with the CAD {cad_name!r}."
            if cad_name
            else "The CAD score is not in the risk: name its CAD, or a card fitted with that CAD."
        )
    return tuple(notes)
