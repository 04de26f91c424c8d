"""A cohort from a table: its outcome, its patients and the inputs that a card may use."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from thyroscope.io.errors import InputError
from thyroscope.io.values import fold, parse_malignant, squeeze
from thyroscope.scorecard.audit import find_leak
from thyroscope.scorecard.cohort import Cohort, Column, Flags, Indices, factorise
from thyroscope.scorecard.terms import Bands, Pair, Term, Words
from thyroscope.studies.columns import read_column, recognise
from thyroscope.studies.sheets import Sheet, TextColumn, read_sheet
from thyroscope.ultrasound.context import ADULT_AGE_YEARS
from thyroscope.ultrasound.nodule import INPUTS

MAX_INPUTS = 60
MAX_WORDS_AN_INPUT = 50
MAX_WORDS = 400
MIN_PATIENTS_AN_OUTCOME = 10
SIMULATED_ID = "simulated-"
NOT_INPUTS = ("cad_name", "cad_score_2", "reader_with_cad", "reader_with_cad_2")
_ID_HEADING = re.compile(r"(^|[\W_])(id|mrn|accession)$|^unnamed|^index$|^(case|row|record)[\W_]*(no|number)\W*$")
_LATER_HEADING = re.compile(r"^fna\d*$|^biops|bethesda|cytolog|histolog|patholog|surgpath")


@dataclass(frozen=True)
class Layout:
    """Where a labelled table keeps its outcome and its patients."""

    target: str = "malignant"
    group: str | None = None
    """None takes `patient_id` if the table has it."""
    sheet: str | None = None
    mapping: str | Path | None = None
    """A file that translates the clinic's own headings and words."""


@dataclass(frozen=True)
class Labelled:
    """The rows of a table that have an outcome."""

    sheet: Sheet
    malignant: Flags
    patients: Indices
    grouped_by: str | None
    used: list[str]
    """The names of the outcome's and the patients' columns."""
    without_outcome: int
    errors: list[str]
    """Of the rows that were left out as unreadable."""

    @property
    def simulated(self) -> bool:
        ids = self.sheet.require(self.grouped_by).texts if self.grouped_by else []
        return any(each.startswith(SIMULATED_ID) for each in ids)

    @property
    def notes(self) -> list[str]:
        if not self.grouped_by:
            return ["There is no patient_id column, so each row is taken for a different patient."]
        return ["The rows are simulated, so no figure here says anything about patients."] * self.simulated

    @property
    def blank_outcome_notes(self) -> list[str]:
        return [f"Rows left out for a blank outcome: {self.without_outcome}."] * bool(self.without_outcome)

    def take(self, rows: Indices, errors: Mapping[int, str]) -> Labelled:
        listed = [*self.errors, *(f"{self.sheet.place(row)}: {error}" for row, error in sorted(errors.items()))]
        kept = np.setdiff1d(rows, list(errors))
        return Labelled(
            self.sheet.take(kept),
            self.malignant[kept],
            self.patients[kept],
            self.grouped_by,
            self.used,
            self.without_outcome,
            listed,
        )


def read_labelled(path: Path, layout: Layout, *, also: Sequence[str] = ()) -> Labelled:
    required = [layout.target, *also, *filter(None, [layout.group])]
    advice = "Name the outcome's column with --target, the patient's with --group, and others with --mapping."
    _, sheet, errors = read_sheet(
        path, required=required, optional=["patient_id"], sheet=layout.sheet, mapping=layout.mapping, if_missing=advice
    )
    target, group = sheet.require(layout.target), sheet.find(layout.group or "patient_id")
    outcomes, unread = target.parse(parse_malignant)
    known = np.array([outcome is not None for outcome in outcomes])[target.codes]
    patients = np.arange(len(sheet))
    if group:
        patients = factorise(map(fold, group.texts))[1][group.codes]
        nameless = np.flatnonzero(known & (np.array(group.texts) == "")[group.codes])
        unread |= dict.fromkeys(
            nameless.tolist(), f"{group.heading} is blank. Fill it in, so that a patient stays in one fold."
        )
    errors = unread | errors
    malignant = np.array([bool(outcome) for outcome in outcomes])[target.codes]
    used = [target.name, *([group.name] if group else [])]
    without_outcome = len(set(np.flatnonzero(~known).tolist()) - errors.keys())
    whole = Labelled(sheet, malignant, patients, group.heading if group else None, used, without_outcome, [])
    return whole.take(np.flatnonzero(known), errors)


def read_all_labelled(path: Path, layout: Layout, *, also: Sequence[str]) -> Labelled:
    """For fitting, where an unreadable row is an error rather than an exclusion."""
    labelled = read_labelled(path, layout, also=also)
    if labelled.errors:
        raise InputError(labelled.errors[0])
    return labelled


def require_both_outcomes(labelled: Labelled, patients: int = MIN_PATIENTS_AN_OUTCOME) -> None:
    for name, rows in (("malignant", labelled.malignant), ("benign", ~labelled.malignant)):
        if (count := len(np.unique(labelled.patients[rows]))) < patients:
            cause = f" The first unreadable row is {labelled.errors[0]}" if labelled.errors else ""
            raise InputError(
                f"{labelled.sheet.source}: {count} patients have a {name} row, and {patients} are needed.{cause}"
            )


def choose_inputs(
    sheet: Sheet, *, features: Sequence[str] | None, used: Sequence[str] = ()
) -> tuple[dict[str, Column], list[str]]:
    """The named columns, or else every one that could be an input, with notes on how they were read."""
    if features is None:
        texts = [sheet.require(each.heading) for each in sheet.columns if each.name not in (*used, *NOT_INPUTS)]
    else:
        texts = list({each.name: each for each in map(sheet.require, features)}.values())
    if taken := [each.heading for each in texts if each.name in used]:
        raise InputError(f"{sheet.source}: {taken[0]} is the outcome or the patient, so it cannot be a feature.")
    columns, notes, plain, unmapped = {}, [], [], []
    for text in texts:
        if features is None and _is_identifier(text):
            notes.append(f"Left out {text.heading}: it looks like an identifier.")
            continue
        if features is None and sheet.mapped and text.heading not in sheet.mapped and text.name not in INPUTS:
            unmapped.append(text.heading)
            continue
        column, outside = recognise(sheet, text)
        if reason := _why_unusable(column):
            if features is not None and len(column.words) > 1:
                raise InputError(f"{sheet.source}: column {text.heading} cannot be a feature: {reason}.")
            notes.append(f"Left out {text.heading}: {reason}.")
            continue
        columns[column.name] = column
        if not column.is_number and column.prior.reading == "plain":
            plain.append(f"{text.heading} (such as {outside[0]!r})" if outside else text.heading)
    if unmapped:
        notes.append(f"Left out, since the mapping does not name them: {', '.join(unmapped)}.")
    if plain:
        notes.append(f"Fitted as plain categories, since their words are outside the lexicon: {', '.join(plain)}.")
    if "foci" in columns and columns["foci"].prior.steps:
        columns.pop("macrocalcification", None)  # it is among the foci by now
    if not columns:
        raise InputError(f"{sheet.source}: no column can be a feature. {' '.join(notes)}")
    if len(columns) > MAX_INPUTS or sum(len(each.words) for each in columns.values()) > MAX_WORDS:
        raise InputError(
            f"{sheet.source}: past the limit of {MAX_INPUTS} features or {MAX_WORDS} words. Name fewer with --features."
        )
    return columns, notes


def _is_identifier(text: TextColumn) -> bool:
    counts_rows = len(text.texts) == len(text.codes) >= 100 and all(each.isdecimal() for each in text.texts)
    return counts_rows or bool(_ID_HEADING.search(re.sub("(?<=[a-z])(?=I[Dd]$)", " ", text.heading).lower()))


def _why_unusable(column: Column) -> str | None:
    if len(set(column.values) - {None}) < 2:
        advice = ". A blank is unknown, so write 'no' where a finding is absent" if len(set(column.values)) > 1 else ""
        return f"it has fewer than two different values{advice}"
    if not column.prior.steps and len(column.words) > min(MAX_WORDS_AN_INPUT, max(10, len(column.codes) // 2)):
        return f"it has {len(column.words)} different words, too many for categories"
    return None


def audit(sheet: Sheet, cohort: Cohort, *, allowed: Sequence[str]) -> list[str]:
    """Stop at any column that gives the outcome away. Return a note for each such column that is `allowed`."""
    passed = {sheet.require(name).name for name in allowed}
    leaks, notes = [], []
    for name, column in cohort.columns.items():
        leak = find_leak(column, cohort.malignant)
        if not leak and name != "earlier_cytology" and _LATER_HEADING.search(squeeze(name)):
            leak = "its name says that it is known only after the biopsy"
        if leak and name in passed:
            notes.append(f"{name} was allowed although it may leak the outcome: {leak}.")
        elif leak:
            leaks.append(f"  {sheet.require(name).heading}: {leak}.")
    if leaks:
        raise InputError(
            "\n".join(
                [
                    f"{sheet.source}: the outcome leaks through these columns, so a card would look better than it is.",
                    *leaks,
                ]
            )
            + "\nCorrect them or leave them out with --features. To keep one, name it with --allow-leak."
        )
    return notes


def read_card_inputs(sheet: Sheet, terms: Sequence[Term]) -> tuple[dict[str, Column], dict[int, str]]:
    """The card's inputs, read as when it was fitted, and by row what is wrong with any cell."""
    columns = {}
    errors: dict[int, str] = {}
    for term in terms:
        if not isinstance(term, Pair):
            reading = term.reading if isinstance(term, Words) else None
            diagnosis = isinstance(term, Bands) and term.only == (0, 1)
            columns[term.input], more = read_column(sheet, sheet.require(term.input), reading, diagnosis=diagnosis)
            errors |= more
    return columns, errors


def children(sheet: Sheet) -> Flags:
    """The rows whose `age` is known to be under 18."""
    if not (text := sheet.find("age")):
        return np.zeros(len(sheet), bool)
    return read_column(sheet, text, None)[0].numbers < ADULT_AGE_YEARS
