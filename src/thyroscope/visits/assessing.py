"""Each nodule's assessment, from its findings, its patient and its earlier visits."""

from fractions import Fraction

from thyroscope.io.errors import InputError
from thyroscope.ultrasound.assessment import Assessment, assess_nodule
from thyroscope.ultrasound.context import Bethesda, has_grown
from thyroscope.ultrasound.guidelines.several import acr_patient_actions
from thyroscope.ultrasound.nodule import parse_input, parse_nodule
from thyroscope.version import __version__
from thyroscope.visits.case import Case
from thyroscope.visits.imaging import score_images, show_new_images
from thyroscope.visits.models import card_of
from thyroscope.visits.records import Assessed, Growth, Nodule, Settings, Visit

_DAYS_A_YEAR = 365.25


def bring_up_to_date(case: Case, settings: Settings, *, again: str | None = None) -> None:
    """A result is made afresh only if what it rests on has changed, or for the nodule whose id is `again`."""
    for visit in case.visits:
        show_new_images(case, visit, settings)
        nodules = [score_images(case, each, settings, again=each.id == again) for each in case.nodules(visit)]
        for nodule in nodules:
            inputs, growth = _inputs(case, visit, nodule)
            if (
                nodule.id == again
                or not nodule.assessed
                or (nodule.assessed.inputs, nodule.assessed.growth) != (inputs, growth)
            ):
                case.put(nodule, assessed=_assess(inputs, growth, settings))
        results = {each.id: each.assessed for each in case.nodules(visit) if each.assessed}
        capped = acr_patient_actions([(each.guidelines["acr"], each.size_mm) for each in results.values()])
        for (id, result), action in zip(results.items(), capped, strict=True):
            case.put(case.get(Nodule, id), assessed=result.model_copy(update={"acr_patient_action": action}))


def is_outdated(nodule: Nodule, settings: Settings) -> bool:
    """Whether another card or CAD has been chosen since."""
    return bool(
        (nodule.assessed and nodule.assessed.chosen_card != settings.card)
        or (nodule.scored and nodule.scored.chosen_model != settings.cad_model)
    )


def _assess(inputs: dict[str, str], growth: Growth | None, settings: Settings) -> Assessed:
    nodule = parse_nodule(inputs)
    try:
        result = assess_nodule(nodule, card=card_of(settings))
    except InputError as error:  # the guidelines stand without it
        result = Assessment(nodule, assess_nodule(nodule).guidelines, None, (f"No risk is given: {error}",))
    return Assessed(
        thyroscope_version=__version__,
        inputs=inputs,
        chosen_card=settings.card,
        size_mm=nodule.size_mm,
        guidelines=dict(result.guidelines),
        acr_patient_action=result.guidelines["acr"].action,
        card=result.card,
        growth=growth,
        notes=list(result.notes),
        assumed_absent=nodule.context.assumed_absent,
    )


def _inputs(case: Case, visit: Visit, nodule: Nodule) -> tuple[dict[str, str], Growth | None]:
    course = case.course(nodule.number)
    earlier = course[: [each.id for each in course].index(nodule.id)]
    inputs = visit.context | nodule.findings
    if (age := case.age(visit)) is not None:
        inputs["age"] = str(age)
    if nodule.scored and nodule.scored.cad.score is not None:
        inputs |= {"cad_score": str(nodule.scored.cad.score), "cad_name": nodule.scored.cad.name}
    if results := [each.bethesda for each in earlier if each.bethesda not in {None, Bethesda.NONE}]:
        inputs.setdefault("earlier_cytology", str(results[-1]))
    if levels := [level for each in earlier if each.assessed and (level := each.assessed.guidelines["acr"].category)]:
        inputs["previous_acr"] = levels[-1]

    def diameters(each: Nodule) -> tuple[Fraction, ...]:
        return parse_input("dimensions_mm", each.findings.get("dimensions_mm", "")) or ()

    if not (measured := [each for each in earlier if diameters(each)]):
        return inputs, None
    previous_mm, now_mm, grown = measured[-1].findings["dimensions_mm"], diameters(nodule), None
    if len(now_mm) == len(diameters(measured[-1])) == 3:
        inputs["previous_dimensions_mm"], grown = previous_mm, has_grown(diameters(measured[-1]), now_mm)
        for each in reversed(measured):
            if len(diameters(each)) != 3 or has_grown(diameters(each), now_mm):
                break
            inputs["years_unchanged"] = f"{(visit.date - case.visit_of(each).date).days / _DAYS_A_YEAR:.4f}"
    return inputs, Growth(since=case.visit_of(measured[-1]).date, previous_mm=previous_mm, has_grown=grown)
