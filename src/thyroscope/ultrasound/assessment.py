"""One nodule's assessment: six guidelines, the CAD score and the card that joins them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from thyroscope.io.errors import InputError
from thyroscope.scorecard.card import Card, CardResult
from thyroscope.ultrasound import notes
from thyroscope.ultrasound.cards import card_values, choose_card, load_nodule_card
from thyroscope.ultrasound.guidelines import Advice, advise
from thyroscope.ultrasound.nodule import Nodule, parse_nodule
from thyroscope.version import __version__

if TYPE_CHECKING:
    from thyroscope.ultrasound.cad import CadScore
    from thyroscope.ultrasound.hints import Hints


@dataclass(frozen=True)
class Assessment:
    nodule: Nodule
    guidelines: Mapping[str, Advice]
    card: CardResult | None
    """Withheld for a child."""
    notes: tuple[str, ...]
    cad: CadScore | None = None
    """What the CAD made of the images. No suggestion in it has touched the guidelines or the card."""

    def to_dict(self) -> dict[str, Any]:
        """The document that `assess --json` prints."""
        nodule = self.nodule
        return {
            "thyroscope_version": __version__,
            "nodule": {
                **{
                    name: sorted(value) if isinstance(value, frozenset) else value
                    for name, value in vars(nodule.description).items()
                },
                **dict(nodule.further),
                "size_mm": nodule.size_mm,
                "age": nodule.age,
            },
            "context": nodule.context._asdict(),
            "assumed_absent": nodule.context.assumed_absent,
            "guidelines": {key: asdict(advice) for key, advice in self.guidelines.items()},
            "cad": asdict(self.cad) if self.cad else {"score": nodule.cad_score, "name": nodule.cad_name},
            "card": asdict(self.card) if self.card else None,
            "notes": list(self.notes),
        }


def assess(
    images: Sequence[str | Path] | str | Path = (),
    *,
    card: Card | str | Path | None = None,
    model: str | Path | None = None,
    hints: "Hints | None" = None,  # noqa: UP037  unquoted, it would make `inspect.signature` fail
    overlays: str | Path | None = None,
    **inputs: object,
) -> Assessment:
    """Assess one nodule from its `images` and the `inputs` named in `nodule.INPUTS`, in words or numbers.

    `card` is a file or a shipped card's name, and `model` a CAD bundle. Both default to shipped ones.
    `overlays` is a folder for a picture of each image's outline and heat map.
    """
    nodule = parse_nodule(inputs)
    named = None if card is None else load_nodule_card(card)
    paths = [Path(images)] if isinstance(images, str | Path) else [Path(image) for image in images]
    if not paths:
        if model or hints or overlays:
            raise InputError("an option for the CAD was given, but no image for it to score. Add the nodule's images.")
        return assess_nodule(nodule, card=named)
    if nodule.cad_score is not None or nodule.cad_name:
        raise InputError("give either images or a CAD score with its name, not both.")

    from thyroscope.ultrasound.cad_batch import score_nodule  # slow to import, and descriptors alone do not need it

    scored = score_nodule(paths, model=model, overlays=overlays, hints=hints)
    result = assess_nodule(replace(nodule, cad_score=scored.score, cad_name=scored.name), card=named)
    return replace(result, notes=(*filter(None, [scored.note]), *result.notes), cad=scored)


def assess_nodule(nodule: Nodule, *, card: Card | None = None) -> Assessment:
    description, context = nodule.description, nodule.context
    has_age, has_score = nodule.age is not None, nodule.cad_score is not None
    guidelines = advise(description, size_mm=nodule.size_mm, context=context)
    card = choose_card(card, nodule.cad_name, has_score=has_score, has_age=has_age)
    said = (
        *notes.on_advice(description, context, guidelines["acr"], has_size=nodule.size_mm is not None),
        *notes.on_size(nodule.size_mm),
        *notes.on_card(card, nodule.cad_name, has_score=has_score, has_age=has_age, child=context.child),
    )
    return Assessment(nodule, guidelines, None if context.child else card.apply(card_values(nodule)), said)
