"""How clinical context changes what ultrasound alone advises.

The guidelines say little here, and not all the same things, so one cautious set of rules serves all six.
"""

from dataclasses import dataclass, replace

from thyroscope.ultrasound.context import Bethesda, Context
from thyroscope.ultrasound.guidelines.rules import Action, Size, at_least

PET_FNA_SIZE: Size = at_least(10)
_ORDER = list(Action)


@dataclass(frozen=True)
class Plan:
    actions: frozenset[Action]
    """All that remain possible. Empty where the guideline does not apply."""
    rescan: str | None
    reasons: tuple[str, ...] = ()

    def set_to(self, *actions: Action, why: str) -> Plan:
        return replace(self, actions=frozenset(actions), reasons=(*self.reasons, why))

    def raised_to(self, least: Action, why: str) -> Plan:
        return self.set_to(*(max(action, least, key=_ORDER.index) for action in self.actions), why=why)

    @property
    def may_biopsy(self) -> bool:
        return bool(self.actions & {Action.FNA, Action.OPTIONAL})


def with_acr_history(plan: Plan, level: str, context: Context) -> Plan:
    """ACR's rules for a nodule that has been scanned before."""
    rose = context.previous_acr is not None and level > context.previous_acr
    if context.grown and level >= "TR3":
        plan = plan.raised_to(Action.FOLLOW_UP, "It has grown significantly: ACR keeps it under follow-up at least.")
    if rose and level >= "TR3":
        plan = replace(plan, rescan="in 1 year").raised_to(
            Action.FOLLOW_UP, "Its ACR level rose: without FNA, rescan in 1 year."
        )
    if context.unchanged_for_five_years and not (context.grown or rose) and plan.actions == {Action.FOLLOW_UP}:
        plan = plan.set_to(Action.NONE, why="Unchanged for 5 years: ACR stops follow-up.")
    return plan


def with_context(plan: Plan, context: Context, *, size_mm: float, highly_suspicious: bool) -> Plan:
    """Apply each rule in turn, so that a later one overrules an earlier one."""
    if context.child:
        return Plan(frozenset(), None, ("Under 18: adult advice is withheld. Use a paediatric guideline.",))
    cytology = context.earlier_cytology

    if context.pet_uptake:
        least = Action.FNA if PET_FNA_SIZE.reached_by(size_mm) else Action.FOLLOW_UP
        plan = plan.raised_to(least, f"Focal PET uptake: FNA {PET_FNA_SIZE} whatever the category, else follow-up.")
    if cytology is Bethesda.BENIGN and plan.may_biopsy:
        if highly_suspicious or context.grown or context.pet_uptake:
            plan = plan.raised_to(Action.OPTIONAL, "Benign cytology does not settle a suspicious or growing nodule.")
        else:
            plan = plan.set_to(Action.FOLLOW_UP, why="Earlier benign cytology: follow up in place of a second FNA.")
    if context.radiation_history:
        plan = plan.raised_to(Action.OPTIONAL, "Radiation history: the size thresholds assume an ordinary risk.")
    if context.men2_history:
        plan = plan.raised_to(Action.OPTIONAL, "MEN2 history: the size thresholds do not cover medullary cancer.")
    if context.near_trachea_or_nerve and highly_suspicious:
        plan = plan.raised_to(
            Action.OPTIONAL, "Highly suspicious and near the trachea or nerve: consider FNA at any size."
        )
    if cytology is Bethesda.NONDIAGNOSTIC:
        plan = plan.raised_to(Action.FNA, "Earlier cytology was nondiagnostic: repeat the FNA under ultrasound.")
    if cytology is Bethesda.ATYPIA:
        plan = plan.raised_to(Action.OPTIONAL, "Earlier atypia: repeat FNA, a molecular test, surgery or surveillance.")

    if context.hot_nodule:
        if context.pet_uptake or context.men2_history or cytology is Bethesda.ATYPIA:
            plan = plan.set_to(*plan.actions, Action.NONE, why="A hot nodule needs no FNA, but its history conflicts.")
        else:
            plan = plan.set_to(Action.NONE, why="Hot on scintigraphy: no FNA.")
    elif context.low_tsh and context.hot_nodule is None and plan.may_biopsy:
        plan = plan.set_to(*plan.actions, Action.NONE, why="Low TSH: scintigraphy first. A hot nodule needs no FNA.")
    if cytology in {Bethesda.FOLLICULAR_NEOPLASM, Bethesda.SUSPICIOUS, Bethesda.MALIGNANT}:
        plan = plan.set_to(
            why=f"Earlier Bethesda {cytology}: cytology directs care (surgery or a molecular test), not ultrasound."
        )
    if context.suspicious_nodes:
        plan = plan.set_to(Action.FNA, why="Suspicious lymph node: sample the node, whatever the nodule's size.")
    return plan
