"""Each feature with its inputs, its three interfaces and its baseline. Each size is ten times the one before."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import baselines
import inputs
import workstation
from workstation import Job, Workstation

import thyroscope

_NODULE = {"composition": "solid", "echogenicity": "hypoechoic", "shape": "wider", "margin": "smooth", "foci": "none"}
_OPTIONS = " ".join(f"--{name} {word}" for name, word in _NODULE.items()) + " --size-mm 14"
_CARD = "duke-cad-age"


@dataclass(frozen=True)
class Feature:
    sizes: tuple[int, ...] = (1,)
    unit: str = ""
    needs: Callable[[int], None] | None = None
    python: Callable[[int], Job] | None = None
    """It gives the job to time, so its own imports are not counted."""
    command: str = ""
    web: Callable[[Workstation, int], Job] | None = None
    cases: str = "cases-1"
    baseline_name: str = ""
    baseline: Callable[[int], baselines.Share] | None = None

    def prepare(self, size: int) -> None:
        inputs.cases(1)
        if self.needs:
            self.needs(size)


def _call(name: str, *paths: str, then_write: str = "", **options: object) -> Callable[[int], Job]:
    def job(size: int) -> Job:
        call = partial(getattr(thyroscope, name), *(each.format(size=size) for each in paths), **options)
        return (lambda: call().write(then_write)) if then_write else call

    return job


def _score_images(size: int) -> Job:
    score = thyroscope.score_images
    return lambda: score([f"images-{size}"], masks="out").write("out/scores.csv")


def _bootstrap(fields: int) -> Job:
    import numpy as np

    from thyroscope.studies.slide_bootstrap import bootstrap_slides

    true, *counted = np.random.default_rng(0).poisson(0.3, (5, fields))
    return partial(bootstrap_slides, np.arange(fields) // 7, true, dict(enumerate(counted)), hierarchical=True)


def _table(ending: str, sizes: tuple[int, int]) -> Feature:
    return Feature(
        sizes,
        "rows",
        inputs.cohort if ending == "csv" else inputs.workbook,
        _call("assess_table", f"cohort-{{size}}.{ending}", then_write=f"out/assessed.{ending}"),
        f"assess --table cohort-{{size}}.{ending} --out out/assessed.{ending}",
        baseline_name="pandas' copy",
        baseline=baselines.pandas_copy(ending, lambda path: thyroscope.assess_table(path)),
    )


def _cases(**interfaces: object) -> Feature:
    return Feature((200, 2000), "cases", inputs.cases, cases="cases-{size}", **interfaces)


FEATURES = {
    "help": Feature(command="--help", baseline_name="An empty typer command", baseline=baselines.typer_help),
    "assess": Feature(
        python=_call("assess", **_NODULE, size_mm=14), command=f"assess {_OPTIONS}", web=workstation.descriptor
    ),
    "assess image": Feature(
        needs=lambda _: inputs.images(20),
        python=_call("assess", "images-20/0.jpg", **_NODULE, size_mm=14),
        command=f"assess images-20/0.jpg {_OPTIONS}",
        web=workstation.image,
        baseline_name="ResNet-101",
        baseline=baselines.resnet(1),
    ),
    "assess CSV": _table("csv", (10_000, 100_000)),
    "assess xlsx": _table("xlsx", (1000, 10_000)),
    "card apply": Feature(
        (10_000, 100_000),
        "rows",
        inputs.cohort,
        _call("apply_card", "cohort-{size}.csv", _CARD, then_write="out/scored.csv"),
        f"card apply cohort-{{size}}.csv --card {_CARD} --out out/scored.csv",
        baseline_name="pandas' copy",
        baseline=baselines.pandas_copy("csv", lambda path: thyroscope.apply_card(path, _CARD)),
    ),
    "card fit": Feature(
        (1000, 10_000),
        "rows",
        inputs.cohort,
        _call("fit_card", "cohort-{size}.csv"),
        "card fit cohort-{size}.csv --out out/card.json",
        baseline_name="11 CatBoost fits",
        baseline=baselines.catboost(11),
    ),
    "card validate": Feature(
        (10_000, 100_000),
        "rows",
        inputs.cohort,
        _call("validate_card", "cohort-{size}.csv", _CARD),
        f"card validate cohort-{{size}}.csv --card {_CARD} --out out/report.html",
        baseline_name="1,000 resampled AUCs",
        baseline=baselines.resampled_auc,
    ),
    "card study": Feature(
        (300, 3000),
        "rows",
        inputs.cohort,
        _call("study_card", "cohort-{size}.csv", "out"),
        "card study cohort-{size}.csv --out out",
    ),
    "cad score": Feature(
        (20, 200),
        "images",
        inputs.images,
        _score_images,
        "cad score images-{size} --masks out --out out/scores.csv",
        baseline_name="ResNet-101",
        baseline=baselines.resnet(1),
    ),
    "cad validate": Feature(
        (20, 200),
        "images",
        inputs.images,
        _call("validate_cad", "images-{size}/labels.csv"),
        "cad validate images-{size}/labels.csv --out out/report.html",
        baseline_name="ResNet-101",
        baseline=baselines.resnet(9),
    ),
    "smear screen": Feature(
        (16, 160, 1600),
        "fields",
        inputs.slide,
        _call("screen_smear", "slide-{size}"),
        "smear screen slide-{size} --json",
        workstation.smear,
        baseline_name="Faster R-CNN",
        baseline=baselines.faster_rcnn,
    ),
    "smear overlays": Feature(
        (160,),
        "fields",
        inputs.slide,
        command="smear screen slide-{size} --out out",
        baseline_name="FNA-Net",
        baseline=baselines.fna_net,
    ),
    "smear validate": Feature(
        (16, 160),
        "fields",
        inputs.slide,
        _call("validate_smear_fields", "slide-{size}"),
        "smear validate slide-{size} --out out/report.html",
        baseline_name="Faster R-CNN",
        baseline=baselines.faster_rcnn,
    ),
    "slide bootstrap": Feature(
        (240, 2400), "fields", python=_bootstrap, baseline_name="Slide by slide", baseline=baselines.slide_by_slide
    ),
    "PDF report": Feature(web=workstation.pdf),
    "case search": _cases(web=workstation.page("/?q=simulated")),
    "cohort export": _cases(web=workstation.page("/research/cohort.csv")),
    "cases backup": _cases(
        command="cases backup --data cases-{size} --out out/backup.zip", web=workstation.page("/backup.zip")
    ),
}
