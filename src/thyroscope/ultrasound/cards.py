"""Which card fits a nodule, and what the card is told about it."""

from functools import cache, lru_cache
from pathlib import Path

from thyroscope.io.errors import InputError
from thyroscope.io.values import squeeze
from thyroscope.models import SHIPPED
from thyroscope.scorecard.card import Card
from thyroscope.scorecard.terms import Value
from thyroscope.ultrasound.findings import Description
from thyroscope.ultrasound.lexicon import FURTHER_DESCRIPTORS
from thyroscope.ultrasound.nodule import DESCRIPTORS, Nodule
from thyroscope.ultrasound.priors import card_words

_CARD_INPUTS = (*DESCRIPTORS, *FURTHER_DESCRIPTORS, "age", "size_mm", "cad_score")


@cache
def shipped_cards() -> dict[str, Card]:
    return {path.stem: Card.read(path) for path in sorted((SHIPPED / "cards").glob("*.json"))}


def load_card(card: Card | str | Path) -> Card:
    """A card, its file, or a shipped card's name."""
    if isinstance(card, Card):
        return card
    if not Path(card).exists():
        if str(card) in shipped_cards():
            return shipped_cards()[str(card)]
        raise InputError(f"{card}: no such file, and no shipped card of that name ({', '.join(shipped_cards())}).")
    return Card.read(Path(card))


def load_nodule_card(card: Card | str | Path) -> Card:
    """A card that scores only what an assessment knows, in the lexicon's words."""
    loaded = load_card(card)
    if unknown := [
        term.input
        for term in loaded.terms
        if term.kind != "pair" and (term.input not in _CARD_INPUTS or getattr(term, "reading", "lexicon") != "lexicon")
    ]:
        raise InputError(
            f"card {loaded.name!r}: its {', '.join(unknown)} lie outside the thyroid lexicon. Use it with `card apply`."
        )
    return loaded


def choose_card(named: Card | None, cad_name: str | None, *, has_score: bool, has_age: bool) -> Card:
    """The user's card, or else the shipped one that uses the most of what was given.

    A score means something only with the CAD that made it, so an unnamed one never selects a card.
    """
    cad_name = cad_name if has_score else None
    if named is None:
        return _best_shipped(cad_name, has_age=has_age)
    check_cad(named, cad_name)
    return named


def check_cad(card: Card, cad_name: str | None) -> None:
    if cad_name and "cad_score" in card.inputs and squeeze(cad_name) != squeeze(card.cad_name or ""):
        own = f"the CAD {card.cad_name!r}" if card.cad_name else "a CAD that was not named when it was fitted"
        raise InputError(
            f"card {card.name!r} takes the score of {own}, and this score is from {cad_name!r}. "
            "Use a card fitted with that CAD, or recalibrate this one to it."
        )


@lru_cache(maxsize=64)
def _best_shipped(cad_name: str | None, *, has_age: bool) -> Card:
    fitting = [
        card
        for card in shipped_cards().values()
        if (has_age or "age" not in card.inputs)
        and (not card.cad_name or squeeze(card.cad_name) == squeeze(cad_name or ""))
    ]
    return max(fitting, key=lambda card: len(card.terms))


def card_values(nodule: Nodule) -> dict[str, Value]:
    return {
        **descriptor_values(nodule.description),
        **{name: (word,) for name, word in nodule.further},
        "age": nodule.age,
        "size_mm": nodule.size_mm,
        "cad_score": nodule.cad_score,
    }


def descriptor_values(description: Description) -> dict[str, Value]:
    return {name: card_words(name, value) for name in DESCRIPTORS if (value := getattr(description, name))}
