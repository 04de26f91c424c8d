"""HAIbrid's models as published: one-hot findings, logistic regression, AFM and GAFM, and its way to a card."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special

from thyroscope.scorecard import gafm
from thyroscope.scorecard.cohort import Cohort, Column, Flags, Floats
from thyroscope.scorecard.fitting import Points, scoring_terms
from thyroscope.scorecard.levels import band_edges, having, levels_of
from thyroscope.scorecard.pairs import THIRDS
from thyroscope.scorecard.regression import Belief, Spread, fit_slope, fit_weights
from thyroscope.scorecard.terms import Finding, Pair, Term, Words
from thyroscope.scorecard.totals import add_up
from thyroscope.validation.metrics import auc
from thyroscope.validation.splits import split_groups
from thyroscope.validation.threads import one_blas_thread

TOP_TERMS = 15
_CHOICES: dict[str, tuple[Any, ...]] = {
    "gate": (8.0, 12.0, 4.0, 1.0),
    "penalty": (0.5, 1.5),
    "attention_penalty": (4.0, 1.5),
    "embedding_size": (8, 2),
}
_MIN_PATIENTS_TO_TUNE = 40


@dataclass(frozen=True)
class OneHot:
    """A column for each word and each number, with a blank as zero. A number pairs by its outer thirds."""

    words: list[Finding]
    thirds: list[Finding]
    scales: dict[str, Floats]
    """Of each number: its 1st and 99th percentiles, its mean, and twice its spread, to weigh like a word."""

    @classmethod
    def of(cls, columns: Mapping[str, Column]) -> Self:
        words, thirds, scales = [], [], {}
        for name, column in columns.items():
            words += [Finding(input=name, words=(word,)) for word in column.words]
            if column.is_number and len(numbers := column.numbers[~column.blank]):
                low, high = np.percentile(numbers, [1, 99]) if len(set(numbers)) > 2 else (min(numbers), max(numbers))
                scales[name] = np.array([low, high, (kept := numbers.clip(low, high)).mean(), 2 * kept.std() or 1])
                if edges := band_edges(numbers, THIRDS).tolist():
                    thirds += [Finding(input=name, under=edges[0]), Finding(input=name, at_least=edges[-1])]
        seen = np.flatnonzero(having(words, columns).any(axis=0))
        return cls([words[index] for index in seen], thirds, scales)

    @property
    def findings(self) -> list[Finding]:
        return self.words + self.thirds

    def table(self, columns: Mapping[str, Column]) -> Floats:
        return having(self.findings, columns).astype(float)

    def scaled(self, name: str, numbers: Floats) -> Floats:
        low, high, mean, spread = self.scales[name]
        return np.asarray(np.nan_to_num((numbers.clip(low, high) - mean) / spread))

    def linear(self, columns: Mapping[str, Column]) -> Floats:
        numbers = [self.scaled(name, columns[name].numbers) for name in self.scales]
        return np.column_stack([having(self.words, columns), *numbers]).astype(float)


def logistic_log_odds(train: Cohort, test: Mapping[str, Column], *, top: int | None = None) -> Floats:
    """The paper's LR0, or with `top` its LR1, which is fitted again on that many of its strongest features."""
    encoding = OneHot.of(train.columns)
    design, other = (
        np.pad(encoding.linear(each), ((0, 0), (1, 0)), constant_values=1) for each in (train.columns, test)
    )
    weights = _ridge(design, train.malignant)
    if top is None:
        return np.asarray(other @ weights)
    kept = [0, *(1 + np.argsort(-np.abs(weights[1:]))[:top])]
    return np.asarray(other[:, kept] @ _ridge(design[:, kept], train.malignant))


def _ridge(design: Floats, malignant: Flags) -> Floats:
    count = design.shape[1]
    spread = Spread(list(range(1, count)), np.eye(count - 1), 0.5, "word")
    belief = Belief(np.zeros(count), np.diag([900.0] + [0] * (count - 1)), [spread], np.zeros(count, bool))
    return fit_weights(design, malignant, belief)


@dataclass(frozen=True)
class Machine:
    """A trained AFM or GAFM."""

    encoding: OneHot
    network: gafm.Network
    settings: gafm.Settings
    terms: list[tuple[Finding | str | tuple[Finding, Finding], float]]
    """Each word, number and open pair with its weight, from the highest. A number's is its size, whatever its sign."""

    def log_odds(self, columns: Mapping[str, Column]) -> Floats:
        return self.network.log_odds(self.encoding.linear(columns), self.encoding.table(columns))


@one_blas_thread()
def fit_machine(cohort: Cohort, *, seed: int = 0, **fixed: Any) -> Machine:
    """The settings that are not `fixed` are chosen one by one, by the log loss on a quarter of the patients."""
    settings = gafm.Settings(seed=seed, **{name: choices[0] for name, choices in _CHOICES.items()} | fixed)
    if _CHOICES.keys() - fixed.keys() and len(np.unique(cohort.patients)) >= _MIN_PATIENTS_TO_TUNE:
        train, check = map(cohort.take, split_groups(cohort.patients, cohort.malignant, [0.75, 0.25], seed=seed))
        losses: dict[gafm.Settings, float] = {}
        for name in (name for name in _CHOICES if name not in fixed):
            for trial in (replace(settings, **{name: choice}) for choice in _CHOICES[name]):
                if trial not in losses:
                    log_odds = _train(train, trial).log_odds(check.columns)
                    losses[trial] = (np.logaddexp(0, log_odds) - check.malignant * log_odds).sum()
            settings = min(losses, key=losses.__getitem__)
    return _train(cohort, settings)


def _train(cohort: Cohort, settings: gafm.Settings) -> Machine:
    encoding = OneHot.of(cohort.columns)
    findings, table = encoding.findings, encoding.table(cohort.columns)
    inputs = np.array([finding.input for finding in findings], str)
    allowed = (inputs[:, None] != inputs) & (table.T @ table > 0)
    network = gafm.train(encoding.linear(cohort.columns), table, cohort.malignant, allowed, settings)
    _, effects = network.pair_measures(table)
    singles: list[Finding | str] = [*encoding.words, *encoding.scales]
    terms: list[tuple[Finding | str | tuple[Finding, Finding], float]] = [
        (single, abs(weight) if isinstance(single, str) else weight)
        for single, weight in zip(singles, network.parameters["weights"].tolist(), strict=True)
    ]
    terms += [((findings[a], findings[b]), float(effects[a, b])) for a, b in np.argwhere(np.triu(network.open))]
    return Machine(encoding, network, settings, sorted(terms, key=lambda term: -term[1]))


def softmax_points(machine: Machine, cohort: Cohort) -> Points:
    """The paper's card: the softmax of the weights, its top 15 terms, one factor, and rounding.

    The paper set the factor by hand. Here it is the smallest whose AUC on `cohort` is within 0.002 of the best.
    """
    shares = special.softmax([weight for _, weight in machine.terms])[:TOP_TERMS]
    cards = [_rounded(machine, cohort, np.round(most * shares / shares[0])) for most in (2, 3, 4, 5, 6, 8, 10, 15, 20)]
    totals = [add_up(terms, cohort.columns).usual for terms in cards]
    merits = np.array([auc(cohort.malignant, each) for each in totals])
    best = int(np.argmax(merits >= merits.max() - 0.002))
    return Points(cards[best], fit_slope(totals[best], cohort.malignant, 0, doubt=10), machine.log_odds)


def _rounded(machine: Machine, cohort: Cohort, points: Floats) -> list[Term]:
    top = {term: int(whole) for (term, _), whole in zip(machine.terms, points, strict=False)}
    encoding = machine.encoding
    signs = dict(
        zip(encoding.scales, np.sign(machine.network.parameters["weights"][len(encoding.words) :]), strict=True)
    )
    singles: list[Term] = []
    for name, column in cohort.columns.items():
        levels = levels_of(column)
        if name in signs:
            starts = np.array([np.nanmin(column.numbers), *levels.edges])
            rise = signs[name] * top.get(name, 0) * encoding.scaled(name, starts)
            singles.append(levels.term(np.round(rise - rise.min())))
        elif isinstance(
            term := levels.term([top.get(Finding(input=name, words=(word,)), 0) for word in column.words]), Words
        ):
            seen = {word: term.points[word] for word, share in zip(column.words, levels.shares, strict=True) if share}
            singles += [term.model_copy(update={"points": seen})] if seen else []
    return scoring_terms(
        singles, [Pair(findings=term, points=whole) for term, whole in top.items() if isinstance(term, tuple)]
    )
