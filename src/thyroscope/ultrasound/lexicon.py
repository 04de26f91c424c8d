"""The words that describe a nodule: ACR's terms and Table A1 of the HAIbrid paper (Jia et al., Cancers 2022).

Each word keeps the finest grade that any guideline needs, and each guideline maps it in its own module.
"""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from enum import StrEnum
from typing import Any

from thyroscope.io.errors import InputError
from thyroscope.io.values import Vocabulary, is_blank, squeeze


class Composition(StrEnum):
    CYSTIC = "cystic"
    SPONGIFORM = "spongiform"
    PREDOMINANTLY_CYSTIC = "predominantly cystic"
    MIXED = "mixed"
    PREDOMINANTLY_SOLID = "predominantly solid"
    SOLID = "solid"
    INDETERMINATE = "indeterminate"


class Echogenicity(StrEnum):
    ANECHOIC = "anechoic"
    HYPERECHOIC = "hyperechoic"
    ISOECHOIC = "isoechoic"
    HYPOECHOIC = "hypoechoic"
    VERY_HYPOECHOIC = "very hypoechoic"
    INDETERMINATE = "indeterminate"


class Shape(StrEnum):
    WIDER_THAN_TALL = "wider-than-tall"
    ROUND = "round"
    TALLER_THAN_WIDE = "taller-than-wide"
    INDETERMINATE = "indeterminate"


class Margin(StrEnum):
    SMOOTH = "smooth"
    ILL_DEFINED = "ill-defined"
    LOBULATED = "lobulated"
    IRREGULAR = "irregular"
    EXTENSION = "extrathyroidal extension"
    INDETERMINATE = "indeterminate"


class Focus(StrEnum):
    NONE = "none"
    COMET_TAIL = "comet tail"
    MACROCALCIFICATION = "macrocalcification"
    PERIPHERAL = "peripheral"
    BROKEN_RIM = "broken rim"
    """Peripheral calcification, with tissue bulging through it."""
    PUNCTATE = "punctate"
    PUNCTATE_UNDETERMINED = "punctate undetermined"
    """No shadow and no comet tail, so either microcalcification or colloid."""


_CANNOT_TELL = ["cannot be determined", "cannot determine", "undeterminable", "undetermined"]

COMPOSITION = Vocabulary(
    {
        Composition.CYSTIC: ["cyst", "pure cyst", "almost completely cystic", "cystic or almost completely cystic"],
        Composition.SPONGIFORM: [],
        Composition.PREDOMINANTLY_CYSTIC: ["mostly cystic", "predominately cystic"],
        Composition.MIXED: [
            "mixed cystic and solid",
            "mixed solid and cystic",
            "mixed cystic solid",
            "partly cystic",
            "partially cystic",
        ],
        Composition.PREDOMINANTLY_SOLID: ["mostly solid", "predominately solid"],
        Composition.SOLID: [
            "almost completely solid",
            "solid or almost completely solid",
            "entirely or almost entirely solid",
        ],
        Composition.INDETERMINATE: [*_CANNOT_TELL, "hidden by calcification"],
    }
)
ECHOGENICITY = Vocabulary(
    {
        Echogenicity.ANECHOIC: [],
        Echogenicity.HYPERECHOIC: ["hyper", "hyperechogenic", "hyperechogenicity"],
        Echogenicity.ISOECHOIC: ["iso", "isoechogenic", "isoechogenicity", "hyperechoic or isoechoic", "hyper/iso"],
        Echogenicity.HYPOECHOIC: [
            "hypo",
            "hypoechogenic",
            "hypoechogenicity",
            "mildly hypoechoic",
            "mild hypoechogenicity",
        ],
        Echogenicity.VERY_HYPOECHOIC: [
            "very hypo",
            "markedly hypoechoic",
            "marked hypoechoic",
            "marked hypoechogenicity",
        ],
        Echogenicity.INDETERMINATE: _CANNOT_TELL,
    }
)
SHAPE = Vocabulary(
    {
        Shape.WIDER_THAN_TALL: ["wider", "parallel", "oval", "parallel (wider-than-tall)"],
        Shape.ROUND: [],
        Shape.TALLER_THAN_WIDE: ["taller", "vertical", "non-parallel", "vertical (taller-than-wide)"],
        Shape.INDETERMINATE: _CANNOT_TELL,
    }
)
MARGIN = Vocabulary(
    {
        Margin.SMOOTH: ["circumscribed", "well-defined", "regular"],
        Margin.ILL_DEFINED: ["poorly defined", "indistinct"],
        Margin.LOBULATED: ["microlobulated"],
        Margin.IRREGULAR: ["spiculated", "lobulated or irregular"],
        Margin.EXTENSION: ["extrathyroidal", "extrathyroid extension", "ETE"],
        Margin.INDETERMINATE: _CANNOT_TELL,
    }
)
FOCUS = Vocabulary(
    {
        Focus.NONE: ["no", "absent", "no foci", "no echogenic foci", "no punctate echogenic foci"],
        Focus.COMET_TAIL: [
            "large comet tail",
            "comet tail artifact",
            "comet tail artifacts",
            "large comet tail artifacts",
        ],
        Focus.MACROCALCIFICATION: ["macro", "macrocalcifications", "coarse calcification"],
        Focus.PERIPHERAL: [
            "rim",
            "eggshell",
            "rim calcification",
            "rim calcifications",
            "peripheral calcification",
            "peripheral calcifications",
            "peripheral (rim) calcifications",
        ],
        Focus.BROKEN_RIM: ["rim with extrusion", "rim calcification with extrusion"],
        Focus.PUNCTATE: [
            "micro",
            "microcalcification",
            "microcalcifications",
            "punctate foci",
            "punctate echogenic foci",
        ],
        Focus.PUNCTATE_UNDETERMINED: [
            "punctate echogenic foci of undetermined significance",
            "punctate foci of undetermined significance",
        ],
    }
)

FURTHER_DESCRIPTORS: dict[str, Vocabulary[str]] = {
    "vascularity": Vocabulary(
        {
            "avascular": ["none", "absent"],
            "perinodular": [],
            "mainly perinodular": [],
            "mixed": [],
            "mainly intranodular": [],
        }
    ),
    "vessel_morphology": Vocabulary({"not twisted": ["untwisted"], "twisted": ["tortuous"]}),
    "halo": Vocabulary({"absent": ["none", "no"], "thin": [], "thick": []}),
    "posterior_features": Vocabulary(
        {"absent": ["none", "no"], "enhanced": ["enhancement"], "shadowing": ["shadow"], "mixed": ["combined"]}
    ),
    "homogeneity": Vocabulary({"homogeneous": [], "inhomogeneous": ["heterogeneous"]}),
}
"""Table A1's other features. No guideline scores them; a card may."""


VOCABULARIES: dict[str, Vocabulary[Any]] = {
    "composition": COMPOSITION,
    "echogenicity": ECHOGENICITY,
    "shape": SHAPE,
    "margin": MARGIN,
    "foci": FOCUS,
    **FURTHER_DESCRIPTORS,
}
JOINERS = re.compile(r"[+,;&/]|\band\b")


def _parse_several[Term: StrEnum](text: str, vocabulary: Vocabulary[Term]) -> frozenset[Term]:
    return frozenset(vocabulary.parse(part) for part in JOINERS.split(text))


def parse_margin(text: str) -> frozenset[Margin]:
    margin = _parse_several(text, MARGIN)
    if len(margin - {Margin.EXTENSION}) > 1 and margin & {Margin.SMOOTH, Margin.INDETERMINATE}:
        raise InputError(f"{text!r} contradicts itself. Give the most suspicious part of the margin.")
    return margin


def parse_foci(text: str) -> frozenset[Focus]:
    if squeeze(text) in {"noneorlargecomettailartifacts", "noneorlargecomettail"}:  # ACR's own heading
        return frozenset({Focus.NONE})
    foci = _parse_several(text, FOCUS)
    if Focus.NONE in foci and len(foci) > 1:
        raise InputError(f"{text!r} contradicts itself. Use 'none' alone.")
    return foci


def toggled(descriptor: str, text: str, word: str) -> str:
    """A descriptor after a click on one of its words. A margin or focus joins the others, if it can."""
    words = words_in(descriptor, text)
    if word in words:
        return "+".join(each for each in words if each != word)
    if descriptor in _SEVERAL:
        with suppress(InputError):
            return "+".join(sorted(_SEVERAL[descriptor]("+".join([*words, word]))))
    return word


def words_in(descriptor: str, text: str) -> list[str]:
    if is_blank(text):
        return []
    return sorted(_SEVERAL[descriptor](text)) if descriptor in _SEVERAL else [VOCABULARIES[descriptor].parse(text)]


_SEVERAL: dict[str, Callable[[str], frozenset[str]]] = {"margin": parse_margin, "foci": parse_foci}


def with_macrocalcification(foci: Iterable[str]) -> frozenset[Focus]:
    """The HAIbrid paper records it apart from the other foci."""
    return frozenset(map(Focus, foci)) - {Focus.NONE} | {Focus.MACROCALCIFICATION}
