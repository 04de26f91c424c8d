"""Simulated cohorts in the words of the HAIbrid paper's Table A1, where the truth is known."""

from pathlib import Path

import numpy as np
from scipy import optimize, special

from thyroscope.io.errors import InputError
from thyroscope.io.table_files import MAX_ROWS
from thyroscope.io.table_output import Cell, write_table
from thyroscope.scorecard.cohort import Floats
from thyroscope.studies.cohorts import SIMULATED_ID

PLANTED_PAIR = {"vascularity": "mainly perinodular", "vessel_morphology": "not twisted"}
"""Found together in 15% of nodules."""

_MALIGNANT_SHARE = 0.42
# Each word's share, and its effect beside the CAD's 1. At `_STRENGTH` they give a first-order AUC of 0.86.
_LINKED = {
    "composition": {"mixed": (0.2, 0), "predominantly solid": (0.2, 0.3), "solid": (0.6, 0.7)},
    "echogenicity": {
        "hyperechoic": (0.08, 0),
        "isoechoic": (0.3, 0),
        "hypoechoic": (0.5, 0.4),
        "very hypoechoic": (0.12, 1.1),
    },
    "shape": {"wider-than-tall": (0.78, 0), "taller-than-wide": (0.22, 1.0)},
    "margin": {
        "smooth": (0.45, 0),
        "ill-defined": (0.25, 0.4),
        "irregular": (0.22, 0.8),
        "extrathyroidal extension": (0.08, 1.3),
    },
    "foci": {
        "comet tail": (0.06, -0.5),
        "none": (0.52, 0),
        "peripheral": (0.05, 0.2),
        "punctate undetermined": (0.12, 0.4),
        "punctate": (0.25, 1.0),
    },
    "macrocalcification": {"absent": (0.85, 0), "present": (0.15, 0.1)},
    "homogeneity": {"homogeneous": (0.35, 0), "inhomogeneous": (0.65, 0.1)},
    "halo": {"thin": (0.2, 0), "absent": (0.7, 0.2), "thick": (0.1, 0.3)},
    "posterior_features": {"enhanced": (0.15, 0), "absent": (0.65, 0), "mixed": (0.05, 0.1), "shadowing": (0.15, 0.3)},
}
_DOPPLER = {
    "vascularity": {
        "avascular": (0.15, 0),
        "perinodular": (0.2, 0),
        "mainly perinodular": (0.25, 0),
        "mixed": (0.25, 0),
        "mainly intranodular": (0.15, 0),
    },
    "vessel_morphology": {"not twisted": (0.6, 0), "twisted": (0.4, 0)},
}
_LINK = 0.45
_STRENGTH = 1.15


def simulate_cohort(
    nodules: int, *, pair_odds_ratio: float = 4, hidden: bool = False, second_cad: bool = False, seed: int = 0
) -> dict[str, list[Cell]]:
    """The columns of a table, with one patient for each nodule.

    `pair_odds_ratio` is the interaction of `PLANTED_PAIR`. If `hidden`, neither of its findings says anything alone.
    `second_cad` adds the columns that the paper's second cohort has.
    """
    if not (10 <= nodules <= MAX_ROWS and 0.01 <= pair_odds_ratio <= 100):
        raise InputError(f"Ask for 10 to {MAX_ROWS:,} nodules, and an odds ratio of 0.01 to 100.")
    random = np.random.default_rng(seed)
    suspicion = random.normal(size=nodules)

    def linked(link: float) -> Floats:
        return random.normal(link * suspicion, np.sqrt(1 - link**2))

    image = linked(_LINK)
    log_odds, words = image.copy(), {}
    for name, table in (_LINKED | _DOPPLER).items():
        shares, effects = np.array(list(table.values())).T
        chosen = np.searchsorted(shares.cumsum()[:-1], special.ndtr(linked(_LINK if name in _LINKED else 0)))
        words[name], log_odds = np.array(list(table))[chosen], log_odds + effects[chosen]
    log_odds *= _STRENGTH
    one, other = ((words[name] == word) - hidden * _DOPPLER[name][word][0] for name, word in PLANTED_PAIR.items())
    log_odds += np.log(pair_odds_ratio) * one * other
    log_odds += optimize.brentq(lambda level: special.expit(level + log_odds).mean() - _MALIGNANT_SHARE, -30, 30)
    malignant = random.random(nodules) < special.expit(log_odds)

    numbers = {"cad_score": special.expit(1.5 * image).round(3)}
    if second_cad:
        numbers["cad_score_2"] = (
            100 * special.ndtr(image / 1.5 + 0.4 * malignant + random.normal(0, 0.3, nodules))
        ).round()
        for name in ("reader_with_cad", "reader_with_cad_2"):
            numbers[name] = np.digitize(log_odds + random.normal(0, 1.2, nodules), [-3, -1.5, 0, 2]) + 1
    columns = {
        "patient_id": np.array([f"{SIMULATED_ID}{seed}-{row + 1}" for row in range(nodules)]),
        **words,
        **numbers,
        "malignant": malignant * 1,
    }
    return {name: column.tolist() for name, column in columns.items()}


def write_cohort(path: Path, columns: dict[str, list[Cell]]) -> None:
    write_table(path, list(columns), zip(*columns.values(), strict=True))
