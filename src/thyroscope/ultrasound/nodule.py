"""One nodule as the user gave it. Options, table cells and Python arguments all pass through `parse_nodule`."""

import difflib
import re
import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache
from typing import Any

from thyroscope.io.errors import InputError, located
from thyroscope.io.values import Quantity, Vocabulary, is_blank, parse_yes_no, squeeze
from thyroscope.ultrasound import lexicon
from thyroscope.ultrasound.context import ADULT_AGE_YEARS, BETHESDA, FLAGS, Context, has_grown
from thyroscope.ultrasound.findings import Description

Diameters = tuple[Fraction, ...] | None

LIKELY_CM_BELOW_MM = 4
_MAY_BE_CM_BELOW_MM = 8
DIAMETER = Quantity(1, 250, "mm", {"cm": 10})
YEARS = Quantity(0, 120, "years", {"y": 1, "yr": 1, "yrs": 1, "year": 1})
_ACR_LEVEL = Vocabulary({f"TR{level}": [str(level)] for level in range(1, 6)})


def _parse_diameters(text: str) -> tuple[Fraction, ...]:
    return tuple(map(Fraction, DIAMETER.parse_sides(text)))


_PARSERS: dict[str, Callable[[str], Any]] = {
    "composition": lexicon.COMPOSITION.parse,
    "echogenicity": lexicon.ECHOGENICITY.parse,
    "shape": lexicon.SHAPE.parse,
    "margin": lexicon.parse_margin,
    "foci": lexicon.parse_foci,
    "macrocalcification": parse_yes_no,
    "size_mm": DIAMETER.parse_largest,
    "age": YEARS.parse,
    "eccentric_solid": parse_yes_no,
    **{name: vocabulary.parse for name, vocabulary in lexicon.FURTHER_DESCRIPTORS.items()},
    **dict.fromkeys(FLAGS, parse_yes_no),
    "earlier_cytology": BETHESDA.parse,
    "dimensions_mm": _parse_diameters,
    "previous_dimensions_mm": _parse_diameters,
    "previous_acr": _ACR_LEVEL.parse,
    "years_unchanged": YEARS.parse,
    "cad_score": Quantity(-999, 999).parse,
    "cad_name": str.strip,
}
INPUTS = tuple(_PARSERS)
DESCRIPTORS = ("composition", "echogenicity", "shape", "margin", "foci")
HEADINGS = {
    "echogenic_foci": "foci",
    "margins": "margin",
    "orientation": "shape",
    "orientation (shape)": "shape",
    "vasculature localization": "vascularity",
    "vascular morphology": "vessel_morphology",
    "halo thickness": "halo",
    "posterior echo features": "posterior_features",
    "homogeneity of echo intensity": "homogeneity",
    "size": "size_mm",
    "age_years": "age",
}
"""Other names for the columns of a table."""


@dataclass(frozen=True)
class Nodule:
    description: Description
    size_mm: float | None = None
    """The largest diameter."""
    age: float | None = None
    context: Context = field(default_factory=Context)
    further: tuple[tuple[str, str], ...] = ()
    """The descriptors that no guideline scores, as (name, word)."""
    cad_score: float | None = None
    cad_name: str | None = None


@lru_cache(maxsize=65_536)
def parse_input(name: str, text: str) -> Any:
    if name not in _PARSERS:
        close = difflib.get_close_matches(name, INPUTS, n=1, cutoff=0)
        raise InputError(f"{name!r} is not an input. Did you mean '{close[0]}'?")
    with located(name):
        return None if is_blank(text) else _PARSERS[name](text)


def parse_nodule(inputs: Mapping[str, object]) -> Nodule:
    """Read the values named in `INPUTS`. One that is missing, None or blank is unknown."""
    given = {name: parse_input(name, "" if value is None else str(value)) for name, value in inputs.items()}
    size_mm, context, description = (build(*map(given.get, names)) for build, names in PARTS)
    further = tuple((name, given[name]) for name in lexicon.FURTHER_DESCRIPTORS if given.get(name))
    return Nodule(
        description, size_mm, given.get("age"), context, further, given.get("cad_score"), given.get("cad_name")
    )


def _size_mm(size_mm: float | None, dimensions_mm: Diameters) -> float | None:
    if dimensions_mm and size_mm not in {None, largest_mm := float(max(dimensions_mm))}:
        raise InputError(f"size_mm is {size_mm:g}, but the largest of dimensions_mm is {largest_mm:g}. Correct one.")
    return largest_mm if dimensions_mm else size_mm


def _context(
    age: float | None, now_mm: Diameters, previous_mm: Diameters, years: float | None, *stated: Any
) -> Context:
    return Context(
        **dict(zip(_STATED_CONTEXT, stated, strict=True)),
        child=age is not None and age < ADULT_AGE_YEARS,
        grown=has_grown(previous_mm, now_mm or ()) if previous_mm else None,
        unchanged_for_five_years=(years or 0) >= 5,
    )


def _description(macrocalcification: bool | None, eccentric_solid: bool | None, *descriptors: Any) -> Description:
    given = dict(zip(DESCRIPTORS, descriptors, strict=True))
    if macrocalcification and given["foci"]:
        given["foci"] = lexicon.with_macrocalcification(given["foci"])
    return Description(**given, eccentric_solid=bool(eccentric_solid))


_STATED_CONTEXT = (*FLAGS, "earlier_cytology", "previous_acr")
PARTS: tuple[tuple[Callable[..., Any], tuple[str, ...]], ...] = (
    (_size_mm, ("size_mm", "dimensions_mm")),
    (_context, ("age", "dimensions_mm", "previous_dimensions_mm", "years_unchanged", *_STATED_CONTEXT)),
    (_description, ("macrocalcification", "eccentric_solid", *DESCRIPTORS)),
)
"""What makes a nodule's size, context and description, each from these parsed inputs."""


def check_size_unit(heading: str, counts: Mapping[str, int]) -> None:
    """Refuse a column of sizes that may well be in cm. `counts` has how often each text occurs in it."""
    bare_mm = [
        size_mm
        for text, count in counts.items()
        if not re.search("[^\\d\\s.,x*]", text.lower())
        for size_mm in [max(map(float, re.findall(r"\d+(?:\.\d+)?", text.replace(",", "."))), default=0)] * count
        if size_mm
    ]
    if "mm" in squeeze(heading):
        is_doubtful = len(bare_mm) >= 5 and statistics.median(bare_mm) < LIKELY_CM_BELOW_MM
    else:
        is_doubtful = bool(bare_mm) and statistics.median(bare_mm) < _MAY_BE_CM_BELOW_MM
    if is_doubtful:
        raise InputError(
            f"the sizes under {heading!r} look like cm: their median is {statistics.median(bare_mm):g}. "
            "If they are, head the column size_cm. If not, write mm after each."
        )
