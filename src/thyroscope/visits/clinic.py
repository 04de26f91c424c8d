"""Everything that an operator can do to a case. Each call is stored whole, with its results, before it returns."""

import datetime
import getpass
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from thyroscope.io.errors import InputError
from thyroscope.io.files import flush_to_disk
from thyroscope.visits.assessing import bring_up_to_date
from thyroscope.visits.case import Case
from thyroscope.visits.fields import built, check_editable, text_of, with_value
from thyroscope.visits.identity import differences, read_origin
from thyroscope.visits.imaging import original
from thyroscope.visits.models import LOADERS
from thyroscope.visits.records import Decision, Entry, Image, Mark, Nodule, Patient, Settings, Slide, Visit
from thyroscope.visits.review import Review
from thyroscope.visits.store import Store

MAX_IMAGES = 12
_MAX_IMAGES_A_VISIT = 500


class Conflict(InputError):
    """Someone else changed the same field first."""


class Clinic:
    """A data folder, as one operator uses it."""

    def __init__(self, store: Store | str | Path, *, operator: str | None = None) -> None:
        self.store = store if isinstance(store, Store) else Store(store)
        self.operator = operator or getpass.getuser()

    @contextmanager
    def editing(self, id: str, *, again: str | None = None, absorbing: str | None = None) -> Iterator[Case]:
        settings = self.store.settings()
        with self.store.editing(id, self.operator, absorbing=absorbing) as case, _without_leftovers(case):
            yield case
            bring_up_to_date(case, settings, again=again)

    @contextmanager
    def changing(self, case: Case) -> Iterator[Case]:
        """Like `editing`, for a case that may be new."""
        if self.store.has(case.id):
            with self.editing(case.id) as stored:
                yield stored
            return
        with _without_leftovers(case):
            yield case
            bring_up_to_date(case, self.store.settings())
            self.store.add(case, self.operator)

    def add_patient(self, name: str, *, record_id: str = "", birth_date: str = "", is_example: bool = False) -> Nodule:
        """With a visit today, and its first nodule."""
        patient = built(Patient, name=name, record_id=record_id, birth_date=birth_date, is_example=is_example)
        with self.changing(Case([patient], self.store.files)) as case:
            return case.nodules(case.add_visit(datetime.date.today()))[0]

    def add_visit(self, patient: str) -> Nodule:
        """Today's. Returns its first nodule."""
        with self.editing(patient) as case:
            return case.nodules(case.add_visit(datetime.date.today()))[0]

    def add_nodule(self, visit: str) -> Nodule:
        with self.editing(visit) as case:
            return case.add_nodule(case.get(Visit, visit))

    def add_image(self, nodule: str, path: str | Path, *, name: str | None = None, move: bool = False) -> Image:
        with self.editing(nodule) as case:
            return self.store_image(case, case.get(Nodule, nodule), Path(path), name=name or Path(path).name, move=move)

    def store_image(self, case: Case, owner: Nodule | Visit, path: Path, *, name: str, move: bool) -> Image:
        """It is on the disk on return. `move` takes the file itself, in place of a copy."""
        _check_room(case, owner)
        suffix = Path(name).suffix.lower() if re.fullmatch(r"\.[A-Za-z0-9]{1,5}", Path(name).suffix) else ""
        image = case.put(built(Image, parent=owner.id, name=name[-200:], suffix=suffix))
        case.folder(image).mkdir(parents=True)
        (shutil.move if move else shutil.copyfile)(path, stored := original(case, image))
        flush_to_disk(stored, up_to=self.store.folder)
        with suppress(Exception):  # the CAD says what is wrong with a damaged file
            image = case.put(image, origin=read_origin(stored))
        if image.origin and not (case.patient.birth_date or differences(case.patient, image.origin.patient)):
            born = image.origin.patient.birth_date  # without it, a child would get an adult's advice
            case.put(case.patient, birth_date=born if born and born <= case.visits[0].date else None)
        return image

    def give_image(self, image: str, owner: str) -> None:
        """To a nodule of its visit, or back to the visit."""
        with self.editing(image) as case:
            entry, new = case.get(Image, image), case.entries.get(owner)
            if not isinstance(new, Nodule | Visit) or entry not in case.within(
                new if isinstance(new, Visit) else case.visit_of(new)
            ):
                raise InputError("An image stays within its visit.")
            _check_room(case, new)
            case.put(entry, parent=owner)

    def add_slide(self, nodule: str) -> Slide:
        """Of the next pass, prepared as the last one was."""
        with self.editing(nodule) as case:
            owner = case.get(Nodule, nodule)
            if not owner.side:
                raise InputError("Choose the nodule's side first, so that the slide carries it.")
            last = next(reversed(case.slides(owner)), None)
            number = last.pass_number + 1 if last else 1
            slide_id = f"{owner.side[0].upper()}{owner.number}-{number}"
            return case.put(
                built(
                    Slide, parent=nodule, pass_number=number, slide_id=slide_id, preparation=last and last.preparation
                )
            )

    def change(self, id: str, field: str, now: str, *, was: str | None = None) -> None:
        """Given `was`, the text that the operator saw, it refuses to overwrite anything else."""
        if id == Settings().id:
            self.store.change_settings(lambda each: _changed_settings(each, field, now, was), self.operator)
            return
        with self.editing(id) as case:
            entry = _checked(case.get(Entry, id), field, was)
            value: object = now
            if isinstance(entry, Slide) and field.startswith("marks.") and now:
                value = self._mark(entry, field.removeprefix("marks."), now)
            changed = case.put(with_value(entry, field, value))
            if isinstance(changed, Nodule):
                numbers = [each.number for each in case.nodules(case.visit_of(changed))]
                if numbers.count(changed.number) > 1:
                    raise InputError(f"This visit has a nodule {changed.number} already.")

    def assess_again(self, nodule: str) -> None:
        """With the card and the CAD that are chosen now."""
        with self.editing(nodule, again=nodule):
            pass

    def delete(self, id: str) -> None:
        """With all that belongs to it."""
        if self.store.case(id).id == id:
            self.store.delete(id, self.operator)
            return
        with self.editing(id) as case:
            case.remove(case.get(Entry, id))

    def _mark(self, slide: Slide, key: str, decision: str) -> Mark:
        if not (review := Review.of(slide)) or decision not in {*Decision}:
            raise InputError("Only a screened slide's clusters can be confirmed or rejected.")
        review.check(key)
        return Mark(decision=Decision(decision), by=self.operator)


def _checked[Kind: Entry](entry: Kind, field: str, was: str | None) -> Kind:
    check_editable(entry, field)
    if was is not None and was != text_of(entry, field):
        raise Conflict(
            "That was changed in another tab or by someone else, and is now shown. Enter yours again if it is right."
        )
    return entry


def _changed_settings(settings: Settings, field: str, now: str, was: str | None) -> Settings:
    changed = with_value(_checked(settings, field, was), field, now)
    if field in LOADERS:
        LOADERS[field](changed)  # a card or model that does not load is refused
    return changed


def _check_room(case: Case, owner: Nodule | Visit) -> None:
    most = MAX_IMAGES if isinstance(owner, Nodule) else _MAX_IMAGES_A_VISIT
    if len(case.images(owner)) >= most:
        raise InputError(f"A {owner.kind} takes up to {most} images. Remove one first.")


@contextmanager
def _without_leftovers(case: Case) -> Iterator[None]:
    """If the block fails, the files of the entries that it added go too."""
    before = set(case.entries)
    try:
        yield
    except BaseException:
        for id in case.entries.keys() - before:
            shutil.rmtree(case.folder(case.entries[id]), ignore_errors=True)
        raise
