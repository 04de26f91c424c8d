"""Each guideline's advice over everything that a description leaves open."""

import bisect
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from types import MappingProxyType
from typing import Any

from thyroscope.io.values import agreed
from thyroscope.ultrasound.context import Context
from thyroscope.ultrasound.findings import ANY_CONTOUR, ANY_SHAPE, ANY_SOLID_ECHOGENICITY, Description, Findings
from thyroscope.ultrasound.guidelines import acr, ata, c, eu, k, kwak
from thyroscope.ultrasound.guidelines.overrides import PET_FNA_SIZE, Plan, with_acr_history, with_context
from thyroscope.ultrasound.guidelines.rules import Action, Guideline, Rating, Size
from thyroscope.ultrasound.lexicon import Composition, Echogenicity, Focus, Margin, Shape

GUIDELINES = {
    "acr": acr.GUIDELINE,
    "kwak": kwak.GUIDELINE,
    "eu": eu.GUIDELINE,
    "k": k.GUIDELINE,
    "c": c.GUIDELINE,
    "ata": ata.GUIDELINE,
}

_Cases = tuple[tuple[str, bool], ...]
"""Each a category, and whether the lower size threshold applies."""

_CATEGORIES = [category for guideline in GUIDELINES.values() for category in guideline.categories.values()]
_THRESHOLDS_MM = sorted(
    {PET_FNA_SIZE.mm} | {size.mm for each in _CATEGORIES for size in vars(each).values() if isinstance(size, Size)}
)
_EVERY_SIZE_MM = tuple(mm + over for mm in _THRESHOLDS_MM for over in (0, 0.01) if mm + over)


@dataclass(frozen=True)
class Advice:
    """A single-valued field is None, and the action `undetermined`, unless all possible answers agree."""

    name: str
    category: str | None
    possible_categories: tuple[str, ...]
    points: int | None
    points_min: int | None
    points_max: int | None
    risk_percent: tuple[float, float] | None
    """The guideline's own range of malignancy."""
    action: Action
    possible_actions: tuple[Action, ...]
    ultrasound_action: Action
    """Before the history and the rules that all guidelines share for context."""
    size_rule: str | None
    follow_up: str | None
    """When to rescan, if no FNA is done."""
    findings: tuple[str, ...]
    """What led to the category, in every possible answer."""
    overrides: tuple[str, ...]


def advise(description: Description, *, size_mm: float | None, context: Context) -> Mapping[str, Advice]:
    """The advice of each of `GUIDELINES`. A size of None is unknown."""
    alike_mm = least_alike_mm(size_mm)
    return _advise(description, _EVERY_SIZE_MM if alike_mm is None else (alike_mm,), context)


def least_alike_mm(size_mm: float | None) -> float | None:
    """A size that stands for all between two thresholds. They get the same advice, so a table needs few evaluations."""
    if size_mm is None:
        return None
    threshold_mm = _THRESHOLDS_MM[bisect.bisect_right(_THRESHOLDS_MM, size_mm) - 1]
    return size_mm if size_mm == threshold_mm else threshold_mm + 0.01


@lru_cache(maxsize=65_536)
def _advise(description: Description, sizes_mm: tuple[float, ...], context: Context) -> Mapping[str, Advice]:
    return MappingProxyType(
        {key: _advice(key, _ratings(key, description, context), sizes_mm, context) for key in GUIDELINES}
    )


@lru_cache(maxsize=65_536)
def _ratings(key: str, description: Description, context: Context) -> tuple[tuple[Rating, bool], ...]:
    """Each distinct rating that the description allows, and whether the lower size threshold applies to it."""
    is_high_risk = GUIDELINES[key].is_high_risk
    return tuple(dict.fromkeys((rating, is_high_risk(each, context)) for each, rating in _rated(key, description)))


@lru_cache(maxsize=16_384)
def _rated(key: str, description: Description) -> list[tuple[Findings, Rating]]:
    guideline = GUIDELINES[key]
    readings = (reading for each in description.completions() for reading in _readings(guideline, each))
    return [(each, guideline.rate(each)) for each in readings]


def _readings(guideline: Guideline, nodule: Findings) -> Iterator[Findings]:
    """The findings, once for each meaning of any word for which this guideline has no rule."""
    echogenicities, shapes, margins, foci = [nodule.echogenicity], [nodule.shape], [nodule.margin], [nodule.foci]
    if not guideline.scores_indeterminate:
        if nodule.echogenicity is Echogenicity.INDETERMINATE and nodule.composition is not Composition.CYSTIC:
            echogenicities = list(ANY_SOLID_ECHOGENICITY)
        if nodule.shape is Shape.INDETERMINATE:
            shapes = list(ANY_SHAPE)
        if Margin.INDETERMINATE in nodule.margin or (guideline.needs_contour and nodule.margin == {Margin.EXTENSION}):
            margins = [contour | (nodule.margin & {Margin.EXTENSION}) for contour in ANY_CONTOUR]
    if Focus.PUNCTATE_UNDETERMINED in nodule.foci and not guideline.scores_undetermined_foci:
        foci.append(nodule.foci | {Focus.PUNCTATE})
    for echogenicity, shape, margin, focus in itertools.product(echogenicities, shapes, margins, foci):
        yield Findings(nodule.composition, echogenicity, shape, margin, focus, nodule.eccentric_solid)


@lru_cache(maxsize=65_536)
def _advice(key: str, rated: tuple[tuple[Rating, bool], ...], sizes_mm: tuple[float, ...], context: Context) -> Advice:
    cases, points, findings = _summed_up(rated)
    return Advice(
        points=agreed(points),
        points_min=min(points, default=None),
        points_max=max(points, default=None),
        findings=findings,
        **_of_categories(key, cases, sizes_mm, context),
    )


@lru_cache(maxsize=16_384)
def _summed_up(rated: tuple[tuple[Rating, bool], ...]) -> tuple[_Cases, set[int], tuple[str, ...]]:
    """The possible cases and points, and the findings that all ratings share."""
    return (
        tuple(dict.fromkeys((rating.category, high_risk) for rating, high_risk in rated)),
        {rating.points for rating, _ in rated if rating.points is not None},
        tuple(each for each in rated[0][0].findings if all(each in other.findings for other, _ in rated)),
    )


@lru_cache(maxsize=16_384)
def _of_categories(key: str, cases: _Cases, sizes_mm: tuple[float, ...], context: Context) -> dict[str, Any]:
    """The fields of an `Advice` that follow from the categories."""
    guideline = GUIDELINES[key]
    rows = guideline.categories
    by_ultrasound: set[Action] = set()
    plans = []
    for (name, high_risk), size_mm in itertools.product(cases, sizes_mm):
        plan = Plan(rows[name].actions(size_mm, high_risk=high_risk), rows[name].rescan)
        by_ultrasound |= plan.actions
        if key == "acr":
            plan = with_acr_history(plan, name, context)
        plans.append(with_context(plan, context, size_mm=size_mm, highly_suspicious=rows[name].highly_suspicious))

    names = tuple(name for name in rows if any(name == case for case, _ in cases))
    risks = [risk for name in names if (risk := rows[name].risk_percent)]
    actions = tuple(action for action in Action if any(action in plan.actions for plan in plans))
    adult = not context.child
    rescan = agreed(plan.rescan for plan in plans) if {Action.FOLLOW_UP, Action.OPTIONAL} & {*actions} else None
    return {
        "name": guideline.name,
        "category": agreed(names),
        "possible_categories": names,
        "risk_percent": (min(low for low, _ in risks), max(high for _, high in risks))
        if adult and len(risks) == len(names)
        else None,
        "action": agreed(actions) or Action.UNDETERMINED,
        "possible_actions": actions,
        "ultrasound_action": (adult and agreed(by_ultrasound)) or Action.UNDETERMINED,
        "size_rule": agreed(rows[name].size_rule(high_risk=high_risk) for name, high_risk in cases) if adult else None,
        "follow_up": rescan,
        "overrides": tuple(dict.fromkeys(reason for plan in plans for reason in plan.reasons)),
    }
