"""Cases in one zip file, with their history and pictures. It holds patients' names, and is not encrypted."""

import re
import shutil
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from thyroscope.io.documents import Document
from thyroscope.io.errors import InputError, called, reading
from thyroscope.io.files import list_files, whole_file
from thyroscope.visits.case import Case
from thyroscope.visits.records import AnyEntry, Image, Nodule, Patient, Sending, Slide, Visit
from thyroscope.visits.store import Change, Store

_CASE = "case.json"
_MAX_CASE_BYTES = 200_000_000
_FILE = re.compile(r"[0-9a-f]{16}(/[a-z0-9][a-z0-9.-]*){2,4}")
_PARENTS = {Visit: (Patient,), Nodule: (Visit,), Image: (Nodule, Visit), Slide: (Nodule,), Sending: (Visit,)}


class StoredCase(Document):
    description = "a case from a backup"
    format: str = "thyroscope-case"
    format_version: int = 1

    entries: list[AnyEntry]
    history: list[Change]
    """The earliest first."""


@dataclass(frozen=True)
class Restored:
    patients: list[str]
    errors: list[str]
    """One for each case that was not restored."""


def back_up(store: Store, out: str | Path, patients: Iterable[str] | None = None) -> int:
    """Of these patients, or by default of all. Returns their number."""
    ids = [each.id for each in store.search()] if patients is None else list(patients)
    with whole_file(Path(out)) as staging:
        staging.touch(0o600)
        with zipfile.ZipFile(staging, "w") as archive:
            for case in map(store.case, ids):
                entries, history = list(case.entries.values()), store.history(case.id)[::-1]
                stored = StoredCase.model_validate({"entries": entries, "history": history})
                archive.writestr(f"{case.id}/{_CASE}", stored.model_dump_json(indent=2), zipfile.ZIP_DEFLATED)
                for path in list_files(case.folder(), recursive=True):
                    archive.write(path, path.relative_to(store.files))
    return len(ids)


def restore(store: Store, backup: str | Path, who: str, *, name: str | None = None) -> Restored:
    """A case that is here already is left as it is. `name` stands for the file in any error."""
    restored, errors = [], []
    with called(Path(backup), name), reading(Path(backup), "a backup"), zipfile.ZipFile(backup) as archive:
        members = [each for each in archive.infolist() if not each.is_dir()]
        cases = [each for each in members if re.fullmatch(rf"[0-9a-f]{{16}}/{_CASE}", each.filename)]
        if not cases or max(each.file_size for each in cases) > _MAX_CASE_BYTES:
            raise InputError("this is not a backup of cases.")
        if sum(each.file_size for each in members) > shutil.disk_usage(store.folder).free:
            raise InputError("its contents are larger than the free space on the disk.")
        files: dict[str, list[zipfile.ZipInfo]] = defaultdict(list)
        for each in members:
            files[each.filename[:16]] += [each] * bool(_FILE.fullmatch(each.filename))
        for number, member in enumerate(cases, 1):
            id = member.filename[:16]
            with tempfile.TemporaryDirectory(dir=store.scratch) as staging:
                archive.extractall(staging, [member, *files[id]])
                try:
                    with called(Path(staging, id, _CASE), "its record"):
                        _restore_case(store, Path(staging, id), who)
                    restored.append(id)
                except InputError as error:
                    errors.append(f"Case {number}: {error}")
    return Restored(restored, errors)


def _restore_case(store: Store, folder: Path, who: str) -> None:
    stored = StoredCase.read(folder / _CASE)
    (folder / _CASE).unlink()
    if not stored.entries or not isinstance(stored.entries[0], Patient) or stored.entries[0].id != folder.name:
        raise InputError("it has no patient.")
    case = Case(stored.entries, store.files)
    if not all(
        isinstance(case.entries.get(each.parent or ""), _PARENTS.get(type(each), ())) for each in stored.entries[1:]
    ):
        raise InputError("its entries do not belong together.")
    if any(map(store.has, case.entries)):
        raise InputError("it is here already. Delete it first, if the backup is to replace it.")
    shutil.rmtree(case.folder(), ignore_errors=True)
    store.files.mkdir(exist_ok=True)
    folder.rename(case.folder())
    try:
        store.add(case, who, stored.history)
    except BaseException:
        shutil.rmtree(case.folder())
        raise
