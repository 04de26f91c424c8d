"""The pages. After any change the browser fetches its page again, so what is shown is always what is stored."""

import datetime
import zlib

import jinja2
from starlette.responses import HTMLResponse, Response

from thyroscope.cytology.counting import Standing
from thyroscope.cytology.terms import UNSEEN_BY_A_COUNT, Preparation
from thyroscope.io.values import span
from thyroscope.ultrasound import lexicon, wording
from thyroscope.ultrasound.cards import shipped_cards
from thyroscope.ultrasound.context import Bethesda
from thyroscope.ultrasound.nodule import DESCRIPTORS
from thyroscope.version import __version__
from thyroscope.visits import records, report
from thyroscope.visits.assessing import is_outdated
from thyroscope.visits.cohort_export import Niftp, export_cohort
from thyroscope.visits.field_export import export_fields
from thyroscope.visits.fields import text_of
from thyroscope.visits.imaging import outline_of
from thyroscope.visits.passes import judge_slides
from thyroscope.visits.records import Nodule
from thyroscope.visits.review import Review
from thyroscope.web.calls import LIMITS_MB, Call, Routes
from thyroscope.web.downloads import niftp_of, report_for
from thyroscope.web.layout import Overview

routes = Routes()
_CASES_SHOWN = 50

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("thyroscope.web"), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
)
_templates.globals |= {"lexicon": lexicon, "wording": wording, "records": records, "reporting": report, "span": span}
_templates.globals |= {"Bethesda": Bethesda, "Niftp": Niftp, "Preparation": Preparation, "Standing": Standing}
_templates.globals |= {"DESCRIPTORS": DESCRIPTORS, "LIMITS_MB": LIMITS_MB, "UNSEEN_BY_A_COUNT": UNSEEN_BY_A_COUNT}
_templates.globals |= {"text_of": text_of, "outline_of": outline_of, "version": __version__}
_templates.filters |= {
    "sentence": lambda text: text[:1].upper() + text[1:],
    "local": lambda at: f"{datetime.datetime.fromisoformat(at).astimezone():%Y-%m-%d %H:%M}",
    "digest": lambda value: zlib.crc32(repr(value).encode()),
}


def render(template: str, status: int, **values: object) -> Response:
    return HTMLResponse(_templates.get_template(f"{template}.html").render(values), status)


def page(call: Call, template: str, **values: object) -> Response:
    def patient_of(id: str) -> records.Patient | None:
        return call.clinic.store.case(id).patient if call.clinic.store.has(id) else None

    return render(
        template,
        200,
        operator=call.request.state.operator,
        has_logins=call.logins.are_needed,
        patient_of=patient_of,
        has_pacs=bool(call.clinic.store.settings().pacs_host),
        **values,
    )


@routes.get("/login")
def login(call: Call) -> Response:
    return page(call, "login")


@routes.get("/")
def cases(call: Call) -> Response:
    store = call.clinic.store
    found = store.search(call["q"], limit=_CASES_SHOWN + 1)
    return page(
        call,
        "cases",
        cases=[store.case(each.id) for each in found[:_CASES_SHOWN]],
        more=len(found) > _CASES_SHOWN,
        waiting=list(map(store.case, store.waiting())),
        is_receiving=call.receiver.is_listening,
    )


@routes.get("/patients/{id}")
def patient(call: Call) -> Response:
    case = call.clinic.store.case(call.id)
    return page(call, "patient", case=case, history=call.clinic.store.history(case.id))


@routes.get("/nodules/{id}")
def ultrasound(call: Call) -> Response:
    case = call.clinic.store.case(call.id)
    nodule = case.get(Nodule, call.id)
    images = case.images(nodule)
    return page(
        call,
        "ultrasound",
        is_receiving=call.receiver.is_listening,
        case=case,
        visit=case.visit_of(nodule),
        nodule=nodule,
        image=next((each for each in images if each.id == call["image"]), next(reversed(images), None)),
        is_outdated=is_outdated(nodule, call.clinic.store.settings()),
    )


@routes.get("/nodules/{id}/smear")
def smear(call: Call) -> Response:
    running = call.scanner.running  # first, because a scan stores its result before it is over
    case, settings = call.clinic.store.case(call.id), call.clinic.store.settings()
    slides = case.slides(nodule := case.get(Nodule, call.id))
    slide = next((each for each in slides if each.id == call["slide"]), next(reversed(slides), None))
    verdict = judge_slides(slides, max_passes=settings.max_passes)
    scan, review = None, None
    if slide:
        scan, review = call.scanner.scan_of(slide.id), (verdict and verdict.reviews.get(slide.id)) or Review.of(slide)
    if is_scanning := bool(scan and scan is running):
        review = Review(scan.take.id, scan.screening, {}) if scan and scan.screening else None
    return page(
        call,
        "smear",
        case=case,
        visit=case.visit_of(nodule),
        nodule=nodule,
        settings=settings,
        slide=slide,
        smear=verdict,
        scan=scan,
        is_scanning=is_scanning,
        review=review,
        layout=review and Overview.of(review, scan.plan if scan and is_scanning else None),
        field=review.fields.get(call["field"]) if review and not is_scanning else None,
    )


@routes.get("/visits/{id}/report")
def visit_report(call: Call) -> Response:
    whole = report_for(call)
    nodule = next(iter(whole.case.nodules(whole.visit)), None)
    return page(call, "report", case=whole.case, visit=whole.visit, nodule=nodule, report=whole)


@routes.get("/research")
def research(call: Call) -> Response:
    store, niftp = call.clinic.store, niftp_of(call)
    return page(call, "research", niftp=niftp, cohort=export_cohort(store, niftp=niftp), fields=export_fields(store))


@routes.get("/settings")
def settings(call: Call) -> Response:
    store = call.clinic.store
    return page(
        call,
        "settings",
        settings=store.settings(),
        cards=shipped_cards(),
        receiver=call.receiver,
        folder=store.folder,
        history=store.history(None),
    )
