"""The figures of FNA-Net's study."""

import base64
from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from matplotlib.axes import Axes

from thyroscope.cytology.boxes import filled
from thyroscope.cytology.paper import stretch
from thyroscope.io.pictures import resize
from thyroscope.studies.fnanet_tables import FUSION, METHODS, Outcome, Row
from thyroscope.studies.plotting import plot
from thyroscope.studies.slide_bootstrap import Bootstrap, SlideResult
from thyroscope.validation.matching import Tally

_COLOURS = dict(zip(METHODS, ("#e69f00", "#cc79a7", "#0072b2", "#009e73"), strict=True))
_MEASURES = {"precision": ":", "recall": "--", "f1": "-"}
_TRUE_RGB, _FOUND_RGB = (213, 94, 0), (0, 114, 178)
_EXAMPLE_PX = 420


@plot(9, 4.6)
def ablation(axes: Axes, rows: Sequence[Row]) -> None:
    for offset, (key, marker) in zip((-0.22, 0, 0.22), zip(rows[0].measures, "os^", strict=True), strict=True):
        means, deviations = np.transpose([(row.measures[key].mean, row.measures[key].deviation) for row in rows])
        axes.errorbar(means, np.arange(len(rows)) + offset, xerr=deviations, fmt=marker, ms=4, lw=0.8, label=key)
    axes.set_yticks(range(len(rows)), [row.name for row in rows])
    axes.set(xlim=(0, 1.02), ylim=(len(rows) - 0.5, -0.5))
    axes.legend(ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))


@plot()
def bars(axes: Axes, rows: Sequence[Row]) -> None:
    keys = list(rows[0].measures)
    for index, row in enumerate(rows):
        means, deviations = np.transpose([(each.mean, each.deviation) for each in row.measures.values()])
        places = np.arange(len(keys)) + 0.2 * (index - 1.5)
        axes.bar(places, means, 0.19, yerr=deviations, color=_COLOURS[row.name], label=row.name, error_kw={"lw": 0.8})
    axes.set_xticks(range(len(keys)), keys)
    axes.set(ylim=(0, 1.05))
    axes.legend(ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))


@plot()
def overlap_sweep(axes: Axes, shares: Sequence[float], tallies: Mapping[str, Sequence[Tally]], measure: str) -> None:
    for method, sweep in tallies.items():
        axes.plot(shares, [each.measures()[measure] for each in sweep], color=_COLOURS[method], label=method)
    axes.set(xlabel="Share of a true box that must be covered", ylabel=measure, ylim=(0, 1.02))
    axes.legend(ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))


@plot()
def counts(axes: Axes, draw: Bootstrap) -> None:
    bins = np.arange(max(draw.true.max(), draw.counted[FUSION].max()) + 2) - 0.5
    for values, colour, label in ((draw.true, "#8a939b", "True"), (draw.counted[FUSION], _COLOURS[FUSION], FUSION)):
        axes.hist(values, bins.tolist(), color=colour, alpha=0.6, label=label, histtype="stepfilled")
    axes.set(xlabel="Clusters on a slide", ylabel="Slides")
    axes.legend()


@plot()
def scatter(axes: Axes, draw: Bootstrap) -> None:
    (true, counted), slides = np.unique([draw.true, draw.counted[FUSION]], axis=1, return_counts=True)
    axes.scatter(true, counted, 40 * np.sqrt(slides / slides.max()), _COLOURS[FUSION], alpha=0.5, lw=0, rasterized=True)
    if np.ptp(true) and np.ptp(counted):
        slope, intercept = np.polyfit(draw.true, draw.counted[FUSION], 1)
        explained = np.corrcoef(draw.true, draw.counted[FUSION])[0, 1] ** 2
        axes.axline((0, intercept), slope=slope, color="black", lw=0.8)
        axes.set_title(f"Slope {slope:.2f}, intercept {intercept:.1f}, R\N{SUPERSCRIPT TWO} {explained:.2f}")
    axes.set(xlabel="True clusters", ylabel=f"Counted by {FUSION}")


@plot()
def threshold_sweep(axes: Axes, result: SlideResult) -> None:
    for name, style in _MEASURES.items():
        values = getattr(result.first, name)
        axes.plot(np.arange(1, len(values) + 1), values, style, color=_COLOURS[FUSION], label=name.capitalize())
    axes.axvline(result.first.best_threshold, color="#8a939b", lw=0.8)
    axes.set(
        xlabel="User threshold",
        ylim=(0, 1.02),
        xlim=(0, max(4 * result.true_threshold, 1.5 * result.first.best_threshold)),
    )
    axes.legend()


@plot()
def precision_recall(axes: Axes, draw: Bootstrap, index: int) -> None:
    for method, results in draw.results.items():
        sweep = results[index].second
        label = f"{method}, {sweep.average_precision:.2f}"
        axes.plot(
            [0, *sweep.recall],
            [sweep.precision[0], *sweep.precision],
            drawstyle="steps-pre",
            color=_COLOURS[method],
            label=label,
        )
    axes.axhline(sweep.prevalence, color="#8a939b", lw=0.8, ls="--")
    axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1.01), ylim=(0, 1.02))
    axes.legend(ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))


def example(outcome: Outcome, method: str) -> str:
    """What the method found is tinted, and the true boxes are outlined."""
    size_px = outcome.example.pixels.shape[1::-1]
    shown_px = (_EXAMPLE_PX, max(1, _EXAMPLE_PX * size_px[1] // size_px[0]))
    picture = resize(outcome.example.pixels, shown_px).copy()

    covered = [filled(stretch(boxes, size_px, shown_px), picture.shape[:2]) for boxes in outcome.opinions[method]]
    found = np.all(covered, axis=0)
    picture[found] = 0.65 * picture[found] + 0.35 * np.array(_FOUND_RGB)
    for box in stretch(outcome.example.boxes, size_px, shown_px).round().astype(int).tolist():
        cv2.rectangle(picture, box[:2], box[2:], _TRUE_RGB, 2)
    return "data:image/jpeg;base64," + base64.b64encode(cv2.imencode(".jpg", picture[..., ::-1])[1].tobytes()).decode()
