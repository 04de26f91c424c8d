"""The fixed words of smear screening, and the rule that a user may set."""

from dataclasses import dataclass
from enum import StrEnum

from thyroscope.io.errors import InputError


class Verdict(StrEnum):
    ADEQUATE = "adequate"
    INADEQUATE = "inadequate"
    REVIEW = "review"


class Preparation(StrEnum):
    ALCOHOL_FIXED = "alcohol-fixed"
    AIR_DRIED = "air-dried"
    FRESH = "fresh"
    STAINED = "stained"


class Evidence(StrEnum):
    """What a training set's labels rest on."""

    STAINED_PAIR = "stained-pair"
    UNSTAINED_ONLY = "unstained-only"
    SIMULATOR = "simulator"
    NOT_STATED = "not-stated"


class Objection(StrEnum):
    """Why a field is declined."""

    TOO_SMALL = "too small"
    DARK = "too dark"
    EMPTY = "empty"
    BLURRED = "blurred"
    UNLIKE = "unlike the model's training fields"


@dataclass(frozen=True, kw_only=True)
class Rule:
    """When a slide is adequate."""

    clusters_needed: int = 6
    """Bethesda: six groups of ten or more follicular cells."""
    tolerated_error: float = 0.01
    """The chance that a slide one cluster short is called adequate."""
    tolerated_false_inadequate: float = 0.1
    count_threshold: int | None = None
    """FNA-Net's rule in place of the probability: adequate from this plain count, whatever the area."""

    def __post_init__(self) -> None:
        if not 1 <= self.clusters_needed <= 100 or (self.count_threshold is not None and self.count_threshold < 1):
            raise InputError("The clusters needed must be 1 to 100, and a count threshold 1 or more.")
        for chance in (self.tolerated_error, self.tolerated_false_inadequate):
            if not 1e-6 <= chance < 0.5:
                raise InputError(f"A tolerated error of {chance:g} is outside 0.000001 to 0.5. Give 1% as 0.01.")


UNSEEN_BY_A_COUNT = (
    "A count cannot see Bethesda's exceptions: a smear with atypia, abundant colloid or inflammation "
    "can be reported with fewer clusters."
)
