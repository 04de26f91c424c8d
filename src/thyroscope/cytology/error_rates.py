"""How a model errs on a new slide.

    count = Binomial(true clusters, recall) + Poisson(false rate x area) + Poisson(false rate x true clusters)

The last term is for a cluster split in two, and for look-alikes that come with clusters. A slide's recall follows
a beta distribution and its false rates gamma ones. Their width covers both the uncertainty of the held-out
measurement and the variation between slides.
"""

import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field
from scipy import special

from thyroscope.io.documents import Record
from thyroscope.validation.metrics import Floats

# Few held-out slides can agree by chance, so the variation between slides is never taken as less than these.
_MIN_RECALL_CORRELATION = 0.05
_MIN_FALSE_RATE_VARIANCE = 0.25
# That variation shows only in pairs of false detections on one patient. Until there are some, it is taken to be large.
_PRIOR_FALSE_RATE_VARIANCE = 1
_PRIOR_PAIRS = 5


class FalseRate(Record):
    mean: float = Field(gt=0)
    shape: float = Field(gt=0)
    """The gamma distribution's: one over its squared coefficient of variation."""
    clumping: float = Field(default=1, ge=1)
    """The variance of one field's count over its mean, which averages out over a slide as the gamma does not."""

    @classmethod
    def estimate(cls, false: Floats, exposure: Floats, group_of: NDArray[np.intp], *, explained: float = 0) -> Self:
        """From each field's false detections, of which `explained` in all belong to another rate.

        One more is allowed for than was seen, because a threshold may have been set just above the highest.
        """

        def pairs(values: Floats) -> float:
            """Summed over the pairs of distinct fields of one patient."""
            return float((np.bincount(group_of, values) ** 2).sum() - (values**2).sum())

        allowed = max(false.sum() - explained, 0) + 1
        expected = (false.sum() + 1) / exposure.sum() * exposure
        excess = pairs(false) - pairs(expected) + _PRIOR_PAIRS * _PRIOR_FALSE_RATE_VARIANCE
        between = max(excess / (pairs(expected) + _PRIOR_PAIRS), _MIN_FALSE_RATE_VARIANCE)
        clumping = 1 + max((false * (false - 1) - (1 + between) * expected**2).sum(), 0) / (false.sum() + 1)
        concentration = (np.bincount(group_of, exposure) ** 2).sum() / exposure.sum() ** 2
        uncertainty = clumping / allowed + between * concentration
        return cls(mean=allowed / exposure.sum(), shape=1 / ((1 + between) * (1 + uncertainty) - 1), clumping=clumping)

    def chances(self, up_to: int, exposure: float) -> Floats:
        """Of 0, 1, ... `up_to` false detections: the negative binomial with their mean and variance."""
        counts, mean = np.arange(up_to + 1), max(self.mean * exposure, 1e-12)
        shape = 1 / (1 / self.shape + (self.clumping - 1) / mean)
        ways = special.gammaln(counts + shape) - special.gammaln(shape) - special.gammaln(counts + 1)
        return np.asarray(np.exp(ways - shape * math.log1p(mean / shape) + counts * math.log(mean / (mean + shape))))


class ErrorRates(Record):
    """Of the detections that reach `threshold`."""

    threshold: float = Field(gt=0, lt=1)
    recall: float = Field(gt=0, lt=1)
    recall_concentration: float = Field(gt=0)
    """The sum of the beta distribution's two parameters."""
    false_per_mpx: FalseRate
    """In a million working pixels."""
    false_per_cluster: FalseRate

    @classmethod
    def estimate(
        cls,
        threshold: float,
        *,
        found: ArrayLike,
        true: ArrayLike,
        false: ArrayLike,
        area_mpx: ArrayLike,
        groups: ArrayLike,
    ) -> Self:
        """Fit by moments, from one value for each held-out field and the patient or group that it belongs to."""
        group_of = np.unique(np.asarray(groups), return_inverse=True)[1]
        true, false, area_mpx = (np.asarray(each, float) for each in (true, false, area_mpx))
        hits, clusters = np.bincount(group_of, np.asarray(found, float)), np.bincount(group_of, true)
        recall = (hits.sum() + 0.5) / (clusters.sum() + 1)
        excess = ((hits - recall * clusters) ** 2).sum() / (recall * (1 - recall)) - clusters.sum()
        correlation = np.clip(excess / max((clusters * (clusters - 1)).sum(), 1), _MIN_RECALL_CORRELATION, 0.9)
        recall_uncertainty = (1 + correlation * max(clusters.max() - 1, 0)) / (clusters.sum() + 2)
        recall_spread = 1 - (1 - correlation) * (1 - recall_uncertainty)

        # Fields without a cluster give the rate by area. Where they are few, all fields put a bound on it.
        bare = true == 0
        enough_bare = area_mpx[bare].sum() >= area_mpx.sum() / 4
        sample = bare | (not enough_bare)
        by_area = FalseRate.estimate(false[sample], area_mpx[sample], group_of[sample])
        explained = false[bare].sum() / area_mpx[bare].sum() * area_mpx[~bare].sum() if enough_bare else 0
        return cls(
            threshold=threshold,
            recall=recall,
            recall_concentration=1 / recall_spread - 1,
            false_per_mpx=by_area,
            false_per_cluster=FalseRate.estimate(false[~bare], true[~bare], group_of[~bare], explained=explained),
        )

    def recalls(self) -> Floats:
        """Equally likely values of a slide's recall."""
        a, b = self.recall_concentration * self.recall, self.recall_concentration * (1 - self.recall)
        return np.asarray(special.betaincinv(a, b, (np.arange(200) + 0.5) / 200))

    def expected_false(self, area_mpx: float, true: int) -> float:
        return self.false_per_mpx.mean * area_mpx + self.false_per_cluster.mean * true

    def false_chances(self, up_to: int, area_mpx: float, true: int) -> Floats:
        """Of 0, 1, ... `up_to` false detections on a slide of this area with `true` clusters."""
        by_area, by_cluster = self.false_per_mpx.chances(up_to, area_mpx), self.false_per_cluster.chances(up_to, true)
        return np.convolve(by_area, by_cluster)[: up_to + 1]
