"""One nodule's slides, from pictures to a count and a verdict."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from thyroscope.cytology.counting import Count, Standing, count_once
from thyroscope.cytology.detection import Detector, ExaminedField
from thyroscope.cytology.fields import Source, read_field
from thyroscope.cytology.findings import Cluster, FieldReport, Screening, SlideReport
from thyroscope.cytology.outputs import REPORT, clear_outputs, write_outputs
from thyroscope.cytology.slides import Slide, check_scale, open_slides
from thyroscope.cytology.terms import UNSEEN_BY_A_COUNT, Objection, Preparation, Rule, Verdict
from thyroscope.cytology.validity import reasons_to_review
from thyroscope.cytology.verdict import Judge
from thyroscope.io.batches import past_errors
from thyroscope.io.errors import InputError
from thyroscope.io.files import write_json
from thyroscope.io.progress import Progress, silent
from thyroscope.io.values import agreed

Paths = str | Path | Sequence[str | Path]


def screen_smear(
    paths: Paths,
    *,
    model: str | Path | Detector | None = None,
    microns_per_pixel: float | None = None,
    preparation: Preparation | None = None,
    rule: Rule | None = None,
    out: str | Path | None = None,
    progress: Progress = silent,
) -> Screening:
    """Screen a picture, a folder of one slide's fields or a whole-slide file. Several, of one nodule, add up.

    `out` receives `screening.json`, `overlays/` and `qupath/`, in place of those of any earlier screening.
    """
    check_scale(microns_per_pixel)
    slides = open_slides([Path(paths)] if isinstance(paths, str | Path) else [Path(each) for each in paths])
    detector = model if isinstance(model, Detector) else Detector(model)
    reductions = [detector.reduction(microns_per_pixel or slide.microns_per_pixel) for slide in slides]
    slide_of = {path: index for index, slide in enumerate(slides) for path in slide.pictures or [slide.path]}
    sources = [source for slide, each in zip(slides, reductions, strict=True) for source in slide.sources(each)]
    if out:
        clear_outputs(Path(out), keep=slide_of)

    def examine(source: Source) -> ExaminedField:
        return detector.examine(read_field(source, reduction=reductions[slide_of[source.path]]))

    survey = _Survey([], {})
    firsts: dict[bytes, Source] = {}
    examined = progress(past_errors(examine, sources), len(sources), "Screening fields")
    for source, field in zip(sources, examined, strict=True):
        report = FieldReport(source.path.name, slide_of[source.path], source.tile.own if source.tile else None)
        if isinstance(field, InputError):
            report = replace(report, error=str(field))
        elif not field.declined and (first := firsts.setdefault(field.digest, source)) is not source:
            report = replace(report, copy_of=first.path.name)  # identical dark frames are so many spots not seen
        else:
            report = replace(report, declined=field.declined)
            survey.fields[field] = len(survey.reports)
        survey.reports.append(report)
    if not survey.fields:
        raise InputError(survey.reports[0].error)

    count = count_once(list(survey.fields))
    screening = _judge(slides, survey, count, detector, rule or Rule(), microns_per_pixel, preparation)
    if out:
        write_outputs(Path(out), slides, slide_of, count.sightings, progress)
        write_json(Path(out, REPORT), screening.to_dict())
    return screening


@dataclass(frozen=True)
class _Survey:
    reports: list[FieldReport]
    fields: dict[ExaminedField, int]
    """Those that were read and are no copies, each with its place in `reports`."""


def _judge(
    slides: Sequence[Slide],
    survey: _Survey,
    count: Count,
    detector: Detector,
    rule: Rule,
    given_scale: float | None,
    preparation: Preparation | None,
) -> Screening:
    manifest, reports = detector.manifest, list(survey.reports)
    found: dict[Standing, list[Cluster]] = {standing: [] for standing in Standing}
    for field, place in survey.fields.items():
        report, sightings = reports[place], count.sightings[field]
        reports[place] = replace(report, count=sum(each.standing is Standing.COUNTED for each in sightings))
        for each in sightings:
            found[each.standing].append(Cluster(report.field, each.box, each.score, report.slide))
    for ranked in found.values():
        ranked.sort(key=lambda cluster: -cluster.score)
    clusters = found[Standing.COUNTED]

    slide_reports, reasons = [], []
    counts = Counter(cluster.slide for cluster in clusters)
    for index, slide in enumerate(slides):
        marks = {field.frame.mark for field, place in survey.fields.items() if reports[place].slide == index}
        stated = slide.microns_per_pixel or agreed(mark.microns_per_pixel if mark else None for mark in marks)
        scale, source = (given_scale, "given") if given_scale else (stated, "file" if stated else None)
        slide_reports.append(SlideReport(str(slide.path), counts[index], scale, source, slide.qupath_origin_px))
        if marks:
            reasons += reasons_to_review(manifest, marks=marks, microns_per_pixel=scale, preparation=preparation)

    counted = [field for field in survey.fields if not field.declined]
    # An empty picture may be far out of focus. A scanner focuses, so its empty tile is bare glass.
    total = sum(not (each.copy_of or (each.region and each.declined is Objection.EMPTY)) for each in reports)
    suggestion = None
    if counted:
        judge = Judge(manifest.error_rates, rule, area_mpx=sum(field.frame.area_mpx for field in counted))
        suggestion = judge.suggest([cluster.score for cluster in clusters], counted_share=len(counted) / total)
    suggested = suggestion.verdict if suggestion else Verdict.REVIEW
    if not counted or len(counted) * 2 < total:
        reasons.append(
            f"{(total or len(reports)) - len(counted)} of {total or len(reports)} fields could not be counted."
        )
    elif suggested is Verdict.REVIEW:
        reasons.append(f"The count does not settle whether {rule.clusters_needed} true clusters are present.")
    if count.one_spot:
        reasons.append(
            "The pictures show the same things at the same pixels: the slide did not move, or they are dirt."
        )

    notes = [UNSEEN_BY_A_COUNT]
    if rule.count_threshold:
        notes.append("A plain count allows neither for false detections nor for the area scanned.")
    return Screening(
        verdict=Verdict.REVIEW if reasons else suggested,
        suggested=suggested,
        count=len(clusters),
        sure_count=suggestion.sure_count if suggestion else 0,
        probability_adequate=round(suggestion.probability_adequate, 4) if suggestion else None,
        expected_false=round(suggestion.expected_false, 2) if suggestion else None,
        reasons=list(dict.fromkeys(reasons)),
        notes=notes,
        clusters=clusters,
        candidates=found[Standing.CANDIDATE],
        repeats=found[Standing.REPEAT],
        dirt=found[Standing.DIRT],
        slides=slide_reports,
        fields=reports,
        simulated=any(field.frame.mark for field in survey.fields),
        model=manifest.id,
        settings={
            "preparation": preparation,
            "score_threshold": manifest.score_threshold,
            "sure_threshold": suggestion.sure_threshold if suggestion else None,
            **asdict(rule),
        },
    )
