"""Verdicts on slides put together from labelled fields, so that each slide's true count is known."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from thyroscope.cytology.model import SmearManifest
from thyroscope.cytology.scoring import ScoredField
from thyroscope.cytology.terms import Rule, Verdict
from thyroscope.cytology.verdict import Judge

FIELDS_A_SLIDE = (10, 20, 40, 80, 160, 320, 500)
_SLIDES = 2000


@dataclass(frozen=True)
class DrawnSlides:
    """The share of slides that got each suggestion."""

    clusters: int
    fields: int
    adequate: float
    review: float
    inadequate: float


def draw_slides(fields: Sequence[ScoredField], manifest: SmearManifest, rule: Rule) -> list[DrawnSlides]:
    """Slides with no cluster, with one too few and with twice enough.

    A field is used again only once a slide has used all of its kind. A declined field has no area.
    A row is left out where the fields cannot make such a slide.
    """
    true = np.array([len(each.truth) for each in fields])
    scores = [each.found.at_least(manifest.score_threshold).scores for each in fields]
    area_mpx = np.array([each.area_mpx for each in fields])
    bare, random = np.flatnonzero(true == 0), np.random.default_rng(0)
    if not (len(bare) and area_mpx.any()):
        return []
    has_scores, counted_share = np.array([len(each) > 0 for each in scores]), float(np.mean(area_mpx > 0))
    rows = []
    for clusters in sorted({0, rule.clusters_needed - 1, 2 * rule.clusters_needed}):
        cores = [core for _ in range(_SLIDES) if (core := _with_exactly(clusters, true, random)) is not None]
        for size in FIELDS_A_SLIDE:
            fitting = [core for core in cores if len(core) <= size]
            if len(fitting) < _SLIDES / 10:
                continue
            judge = Judge(manifest.error_rates, rule, area_mpx=size * area_mpx.mean())
            verdicts: Counter[Verdict] = Counter()
            for core in fitting:
                slide = np.concatenate([core, np.resize(random.permutation(bare), size - len(core))]).astype(int)
                found = np.concatenate([[], *(scores[index] for index in slide[has_scores[slide]])])
                verdicts[judge.suggest(found, counted_share=counted_share).verdict] += 1
            shares = {str(each): round(verdicts[each] / len(fitting), 4) for each in Verdict}
            rows.append(DrawnSlides(clusters, size, **shares))
    return rows


def _with_exactly(clusters: int, true: np.ndarray, random: np.random.Generator) -> list[int] | None:
    chosen = []
    for index in np.tile(random.permutation(np.flatnonzero(true))[: 20 * clusters], clusters).tolist():
        if true[index] <= clusters:
            chosen.append(index)
            clusters -= true[index]
        if not clusters:
            break
    return None if clusters else chosen
