"""One patient's entries, as they stood when they were read."""

import datetime
import shutil
from collections.abc import Iterable
from pathlib import Path

from thyroscope.io.errors import InputError
from thyroscope.visits.fields import built
from thyroscope.visits.records import Entry, Image, Nodule, Patient, Slide, Visit

_LIFELONG_CONTEXT = ("radiation_history", "men2_history")


class Missing(InputError):
    def __init__(self) -> None:
        super().__init__("This is not there any more. It may have been deleted in another tab.")


class Case:
    def __init__(self, entries: Iterable[Entry], files: Path) -> None:
        """The patient is the first of `entries`. `files` has a folder for each patient."""
        self.entries = {each.id: each for each in entries}
        self.id = next(iter(self.entries))
        self._folder = files / self.id

    @property
    def patient(self) -> Patient:
        return self.get(Patient, self.id)

    @property
    def visits(self) -> list[Visit]:
        return sorted(self.children(Visit, self.patient), key=lambda each: each.date)

    def get[Kind: Entry](self, kind: type[Kind], id: str | None) -> Kind:
        if not isinstance(entry := self.entries.get(id or ""), kind):
            raise Missing
        return entry

    def children[Kind: Entry](self, kind: type[Kind], parent: Entry) -> list[Kind]:
        return [each for each in self.entries.values() if each.parent == parent.id and isinstance(each, kind)]

    def all[Kind: Entry](self, kind: type[Kind]) -> list[Kind]:
        return [each for each in self.entries.values() if isinstance(each, kind)]

    def studies(self, owner: Visit | Patient) -> set[str]:
        """The UIDs of its DICOM images' studies."""
        return {each.origin.study_uid for each in self.within(owner) if isinstance(each, Image) and each.origin}

    def nodules(self, visit: Visit) -> list[Nodule]:
        return sorted(self.children(Nodule, visit), key=lambda each: each.number)

    def images(self, owner: Nodule | Visit) -> list[Image]:
        return self.children(Image, owner)

    def slides(self, nodule: Nodule) -> list[Slide]:
        return sorted(self.children(Slide, nodule), key=lambda each: each.pass_number)

    def visit_of(self, nodule: Nodule) -> Visit:
        return self.get(Visit, nodule.parent)

    def course(self, number: int) -> list[Nodule]:
        """One nodule at each visit that saw it, from the first."""
        return [each for visit in self.visits for each in self.nodules(visit) if each.number == number]

    def age(self, visit: Visit) -> int | None:
        if not (born := self.patient.birth_date):
            return None
        if born > visit.date:
            raise InputError(f"The date of birth is after the visit of {visit.date}. Correct one of them.")
        return visit.date.year - born.year - ((visit.date.month, visit.date.day) < (born.month, born.day))

    def folder(self, entry: Entry | None = None) -> Path:
        return self._folder / entry.id if entry else self._folder

    def put[Kind: Entry](self, entry: Kind, **changes: object) -> Kind:
        self.entries[entry.id] = entry = entry.model_copy(update=changes)
        return entry

    def add_visit(self, date: datetime.date) -> Visit:
        """With the nodules of the visit before it, or else of the first. Their findings are to be seen afresh."""
        last = next((each for each in reversed(self.visits) if each.date <= date), next(iter(self.visits), None))
        kept = {name: text for name, text in (last.context if last else {}).items() if name in _LIFELONG_CONTEXT}
        visit = self.put(Visit(parent=self.id, date=date, context=kept))
        for each in self.nodules(last) if last else []:
            self.put(Nodule(parent=visit.id, number=each.number, side=each.side, level=each.level))
        if not self.nodules(visit):
            self.add_nodule(visit)
        return visit

    def add_nodule(self, visit: Visit) -> Nodule:
        return self.put(built(Nodule, parent=visit.id, number=self._last_number() + 1))

    def absorb(self, other: Case) -> None:
        """Take over its visits. Its nodules get new numbers, so that none is taken for one of these that has grown."""
        numbers = self._last_number()
        for each in list(other.entries.values())[1:]:
            changes = {"number": numbers + each.number} if isinstance(each, Nodule) else {}
            self.put(each, parent=self.id if each.parent == other.id else each.parent, **changes)
        if other.folder().exists():
            shutil.copytree(other.folder(), self.folder(), dirs_exist_ok=True)

    def _last_number(self) -> int:
        return max((each.number for each in self.all(Nodule)), default=0)

    def within(self, entry: Entry) -> list[Entry]:
        """It, and all that belongs to it."""
        return [entry, *(each for child in self.children(Entry, entry) for each in self.within(child))]

    def remove(self, entry: Entry) -> None:
        for each in self.within(entry):
            del self.entries[each.id]
