"""What is known about the patient, and about the nodule's earlier scans, beyond today's image."""

import math
from enum import StrEnum
from fractions import Fraction
from typing import NamedTuple

from thyroscope.io.errors import InputError
from thyroscope.io.values import Vocabulary

ADULT_AGE_YEARS = 18


class Bethesda(StrEnum):
    NONE = "none"
    NONDIAGNOSTIC = "I"
    BENIGN = "II"
    ATYPIA = "III"
    FOLLICULAR_NEOPLASM = "IV"
    SUSPICIOUS = "V"
    MALIGNANT = "VI"


BETHESDA = Vocabulary(
    {
        Bethesda.NONE: ["no"],
        Bethesda.NONDIAGNOSTIC: ["1", "Bethesda 1", "Bethesda I", "nondiagnostic"],
        Bethesda.BENIGN: ["2", "Bethesda 2", "Bethesda II", "benign"],
        Bethesda.ATYPIA: ["3", "Bethesda 3", "Bethesda III", "AUS", "FLUS"],
        Bethesda.FOLLICULAR_NEOPLASM: ["4", "Bethesda 4", "Bethesda IV", "follicular neoplasm"],
        Bethesda.SUSPICIOUS: ["5", "Bethesda 5", "Bethesda V", "suspicious for malignancy"],
        Bethesda.MALIGNANT: ["6", "Bethesda 6", "Bethesda VI", "malignant"],
    }
)

FLAGS = (
    "suspicious_nodes",
    "low_tsh",
    "hot_nodule",
    "pet_uptake",
    "radiation_history",
    "men2_history",
    "near_trachea_or_nerve",
    "multifocal",
)


class Context(NamedTuple):
    """None means that it was not stated. It is then assumed absent, and the result says so."""

    suspicious_nodes: bool | None = None
    low_tsh: bool | None = None
    hot_nodule: bool | None = None
    pet_uptake: bool | None = None
    radiation_history: bool | None = None
    men2_history: bool | None = None
    near_trachea_or_nerve: bool | None = None
    multifocal: bool | None = None
    earlier_cytology: Bethesda | None = None
    child: bool = False
    grown: bool | None = None
    previous_acr: str | None = None
    unchanged_for_five_years: bool = False

    @property
    def assumed_absent(self) -> list[str]:
        return [name for name in (*FLAGS, "earlier_cytology") if getattr(self, name) is None]


def has_grown(previous_mm: tuple[Fraction, ...], now_mm: tuple[Fraction, ...]) -> bool:
    """ACR's rule: at least 20% and 2 mm in two axes, or at least 50% in volume. Both are inclusive, and exact."""
    if len(previous_mm) != 3 or len(now_mm) != 3:
        raise InputError("growth needs three diameters from each scan, in the same order, such as 12x10x8.")
    axes = sum(now - before >= max(Fraction(2), before / 5) for before, now in zip(previous_mm, now_mm, strict=True))
    return axes >= 2 or math.prod(now_mm) >= Fraction(3, 2) * math.prod(previous_mm)
