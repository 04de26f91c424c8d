"""FNA-Net's slide experiment: slides drawn from labelled fields, and judged by a plain count.

As in the paper, the positive class is `inadequate`.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from thyroscope.cytology.recipes import FIELDS_A_SLIDE
from thyroscope.validation.metrics import Floats

Counts = NDArray[np.int64]

SLIDES = 10_000
TRUE_THRESHOLDS = (6, 10)
_DRAWN_AT_ONCE = 1_000_000


def draw_fields(patients: ArrayLike, *, hierarchical: bool, seed: int, size: int = FIELDS_A_SLIDE) -> NDArray[np.intp]:
    """Slides x fields: for each slide, `size` fields, drawn with replacement.

    The hierarchical draw first takes as many patients as there are, with replacement, and pools their fields.
    """
    patient_of = np.unique(np.asarray(patients), return_inverse=True)[1]
    fields, count = len(patient_of), patient_of.max() + 1
    random = np.random.default_rng(seed)
    if not hierarchical:
        return random.integers(fields, size=(SLIDES, size))
    sizes, by_patient = np.bincount(patient_of), np.argsort(patient_of, kind="stable")
    slides = []
    for part in np.array_split(np.arange(SLIDES), -(-SLIDES * count // _DRAWN_AT_ONCE)):
        drawn = random.integers(count, size=len(part) * count)
        ends = sizes[drawn].cumsum()  # the slides' pools lie end to end
        bounds = np.append(0, ends[count - 1 :: count])[:, None]
        places = random.integers(bounds[:-1], bounds[1:], (len(part), size))
        holder = np.searchsorted(ends, places, side="right")
        slides.append(by_patient[sizes.cumsum()[drawn[holder]] - (ends[holder] - places)])
    return np.vstack(slides)


@dataclass(frozen=True)
class Sweep:
    """At each user threshold from 1: a slide that counts fewer is called inadequate."""

    prevalence: float
    precision: Floats
    recall: Floats

    @classmethod
    def of(cls, true: Counts, counted: Counts, true_threshold: int) -> Sweep:
        """From each slide's true and counted clusters."""
        inadequate = true < true_threshold
        called, right = np.bincount(counted).cumsum(), np.bincount(counted, inadequate).cumsum()
        return cls(float(inadequate.mean()), right / np.maximum(called, 1), right / np.maximum(inadequate.sum(), 1))

    @property
    def is_defined(self) -> bool:
        return 0 < self.prevalence < 1

    @property
    def f1(self) -> Floats:
        return 2 * self.precision * self.recall / np.maximum(self.precision + self.recall, 1e-12)

    @property
    def best_threshold(self) -> int:
        return int(self.f1.argmax()) + 1

    @property
    def average_precision(self) -> float:
        """The area under the precision-recall curve, by steps."""
        return float(np.diff(self.recall, prepend=0) @ self.precision) if self.is_defined else np.nan

    def at(self, user_threshold: int) -> tuple[float, float, float]:
        """Precision, recall and F1."""
        if not self.is_defined:
            return np.nan, np.nan, np.nan
        index = min(user_threshold, len(self.recall)) - 1
        return float(self.precision[index]), float(self.recall[index]), float(self.f1[index])


@dataclass(frozen=True)
class SlideResult:
    true_threshold: int
    first: Sweep
    """The slides that choose the user threshold."""
    second: Sweep
    """Further slides from the same fields, on which it is tried."""

    @property
    def frozen(self) -> tuple[float, float, float]:
        return self.second.at(self.first.best_threshold)


@dataclass(frozen=True)
class Bootstrap:
    true: Counts
    counted: dict[str, Counts]
    """With `true`, for each slide of the first draw."""
    results: dict[str, list[SlideResult]]
    """For each method, at each true threshold."""


def bootstrap_slides(
    patients: ArrayLike,
    true: ArrayLike,
    counted: Mapping[str, ArrayLike],
    *,
    hierarchical: bool,
    size: int = FIELDS_A_SLIDE,
    seed: int = 0,
) -> Bootstrap:
    """From each field's patient, true clusters and each method's count. The two draws share no random numbers."""
    draws = [draw_fields(patients, hierarchical=hierarchical, seed=2 * seed + turn, size=size) for turn in range(2)]

    def totals(counts: ArrayLike) -> list[Counts]:
        return [np.asarray(counts)[each].sum(axis=1) for each in draws]

    truths, found = totals(true), {method: totals(counts) for method, counts in counted.items()}
    results = {
        method: [
            SlideResult(needed, *(Sweep.of(*pair, needed) for pair in zip(truths, each, strict=True)))
            for needed in TRUE_THRESHOLDS
        ]
        for method, each in found.items()
    }
    return Bootstrap(truths[0], {method: each[0] for method, each in found.items()}, results)
