"""The figures of the cards' and the CAD's reports."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, PercentFormatter

from thyroscope.scorecard.card import Card
from thyroscope.scorecard.strata import f1_curve, weighted_counts
from thyroscope.studies.performance import Performance
from thyroscope.studies.plotting import plot
from thyroscope.validation.usefulness import RiskGroup

_BENIGN, _MALIGNANT, _OTHER = "#0072b2", "#d55e00", "#8a939b"
_GUIDELINE_COLOURS = ("#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")


@plot(9.2, 3.4)
def auc_bars(axes: Axes, groups: Sequence[Mapping[str, Sequence[float]]], names: Sequence[str] = ()) -> None:
    """The mean and standard deviation of each list of AUCs."""
    labels, width = list(dict.fromkeys(label for group in groups for label in group)), 0.7 / len(groups)
    for index, (group, colour) in enumerate(zip(groups, ("#56a0cf", "#e69f00"), strict=False)):
        aucs = np.array(list(group.values()))
        places = np.array([labels.index(label) for label in group]) + (index - (len(groups) - 1) / 2) * width
        means, spreads = np.nanmean(aucs, axis=1), np.nanstd(aucs, axis=1, ddof=1)
        bars = axes.bar(
            places, means, width, yerr=spreads, color=colour, capsize=2, label=names[index] if names else None
        )
        axes.bar_label(bars, fmt="%.3f", fontsize=8, padding=2)
    crowded = len(labels) > 6
    axes.set_xticks(range(len(labels)), labels, rotation=30 * crowded, ha="right" if crowded else "center")
    axes.set(
        ylabel="AUC", ylim=(min(0.5, *(np.nanmean(each) - 0.05 for group in groups for each in group.values())), 1.03)
    )
    if len(groups) > 1:
        axes.legend(loc="upper left", ncols=2)


@plot()
def points_and_odds_ratios(axes: Axes, card: Card) -> None:
    banded = {term.input for term in card.terms if term.kind == "bands" and not term.only}
    paired = {term.input for term in card.terms if term.kind == "pair"}
    lines = [
        (each, each.odds_ratio[0])
        for each in card.findings
        if each.points and each.odds_ratio and each.input not in banded
    ]
    for is_pair, label, marker, colour in ((False, "One finding", "o", _BENIGN), (True, "Pair", "D", _MALIGNANT)):
        if chosen := [(ratio, each.points) for each, ratio in lines if (each.input in paired) == is_pair]:
            axes.scatter(*np.array(chosen).T, marker=marker, color=colour, alpha=0.75, label=label)
            axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    axes.set(xlabel="Odds ratio", ylabel="Points", xscale="log", ylim=(0, None))
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))


@plot()
def total_densities(axes: Axes, card: Card) -> None:
    totals = range(min(card.totals), max(card.totals) + 1)
    counts, _ = weighted_counts(card.totals, totals, card.prevalence)
    for shares, label, colour in zip(
        (counts / counts.sum(axis=0)).T, ("Benign", "Malignant"), (_BENIGN, _MALIGNANT), strict=True
    ):
        axes.stairs(shares, np.arange(totals.start - 0.5, totals.stop), fill=True, alpha=0.5, color=colour, label=label)
    axes.set(xlabel="Total points", ylabel="Share of the outcome's rows")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.legend()


@plot()
def category_counts(axes: Axes, card: Card) -> None:
    places = np.arange(len(card.categories))
    for shift, outcome, colour in ((-0.2, "benign", _BENIGN), (0.2, "malignant", _MALIGNANT)):
        counts = [getattr(each, outcome) for each in card.categories]
        axes.bar_label(axes.bar(places + shift, counts, 0.4, color=colour, label=outcome.title()), fontsize=8)
    axes.set_xticks(places, [each.name for each in card.categories], fontsize=8)
    axes.set(ylabel="Rows")
    axes.margins(y=0.2)
    axes.legend(loc="upper left", ncols=2)


@plot()
def f1_by_threshold(axes: Axes, card: Card) -> None:
    totals = range(min(card.totals), max(card.totals) + 1)
    axes.plot(totals, f1_curve(card.totals, totals, card.prevalence), color=_BENIGN)
    axes.axvline(card.threshold_points, color=_MALIGNANT, linestyle=":", label=f"Best: {card.threshold_points} or more")
    axes.set(xlabel="Lowest total called malignant", ylabel="F1", ylim=(0, 1))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend()


@plot()
def calibration(axes: Axes, groups: Sequence[RiskGroup], label: str) -> None:
    predicted, observed, low, high = np.array(
        [(each.predicted, each.observed, each.low, each.high) for each in groups]
    ).T
    top = min(1, 1.08 * max(*predicted, *high))
    axes.plot([0, top], [0, top], color=_OTHER, linestyle=":")
    axes.errorbar(
        predicted, observed, [observed - low, high - observed], fmt="o", color=_BENIGN, markersize=4, clip_on=False
    )
    axes.set(xlabel=label, ylabel="Observed rate", xlim=(0, top), ylim=(0, top))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))


@plot()
def decision_curve(axes: Axes, performance: Performance) -> None:
    colours = (_BENIGN, _OTHER, *_GUIDELINE_COLOURS)
    for (name, benefit), colour in zip(performance.net_benefit.items(), colours, strict=False):
        axes.plot(performance.thresholds, benefit, label=name, color=colour, linewidth=2.2 if name == "Card" else 1)
    axes.axhline(0, color=_OTHER, linestyle=":", label="No one")
    prevalence = performance.malignant / performance.rows
    axes.set(
        xlabel="Risk at which a biopsy is worth doing",
        ylabel="Net benefit",
        ylim=(-0.15 * prevalence, 1.1 * prevalence),
    )
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.legend(fontsize=7.5, ncols=2, loc="upper right")
