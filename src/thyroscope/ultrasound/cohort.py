"""Assessment of a table, with one nodule in each row. It takes `assess_nodule`'s steps, a column at a time."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from operator import itemgetter
from pathlib import Path
from typing import Any

from thyroscope.io.columnwise import once_each, uncollected
from thyroscope.io.errors import InputError, located
from thyroscope.io.table_output import Cell, write_extended
from thyroscope.io.tables import Table, read_table
from thyroscope.io.values import fold, is_blank, span
from thyroscope.scorecard.card import RESULT_COLUMNS, Card
from thyroscope.scorecard.terms import Term, Value
from thyroscope.ultrasound import notes
from thyroscope.ultrasound.cards import choose_card, descriptor_values, load_nodule_card
from thyroscope.ultrasound.context import Context
from thyroscope.ultrasound.findings import Description
from thyroscope.ultrasound.guidelines import GUIDELINES, Action, Advice, advise
from thyroscope.ultrasound.guidelines.advice import least_alike_mm
from thyroscope.ultrasound.guidelines.several import MAX_BIOPSIED, acr_patient_actions
from thyroscope.ultrasound.nodule import DESCRIPTORS, HEADINGS, INPUTS, PARTS, check_size_unit, parse_input
from thyroscope.ultrasound.wording import overrides

Cells = tuple[Cell, ...]

_REQUIRED = (*DESCRIPTORS, "size_mm")
_MAX_NODULES_A_PATIENT = 30
_ADVICE_COLUMNS = ("points", "category", "action", "possible_actions", "risk_percent", "follow_up", "findings")
_PARTS = (
    *(tuple(f"{key}_{column}" for column in _ADVICE_COLUMNS) for key in GUIDELINES),
    ("acr_points_min", "acr_points_max", "acr_patient_action"),
    tuple(f"card_{column}" for column in RESULT_COLUMNS),
    ("card_contributions",),
    ("assumed_absent", "note", "error"),
)
COLUMNS = tuple(itertools.chain(*_PARTS))
_CAPPED = "ACR biopsies at most two of a patient's nodules and follows four: see acr_patient_action."
_NOTHING: list[Cells] = [(None,) * len(part) for part in _PARTS]


@dataclass(frozen=True)
class AssessedTable:
    table: Table
    parts: list[list[Cells]]
    """Neighbouring `COLUMNS`, each part row by row."""
    cards: list[Card]
    notes: Counter[str]
    """How many rows have each."""

    def column(self, name: str) -> list[Cell]:
        """One of `COLUMNS`, for each row of the table."""
        index = next(index for index, part in enumerate(_PARTS) if name in part)
        place = _PARTS[index].index(name)
        return [cells[place] for cells in self.parts[index]]

    @property
    def errors(self) -> list[str]:
        return [str(each) for each in self.column("error") if each]

    @property
    def unread_columns(self) -> list[str]:
        read = set(self.table.columns.values())
        return [name for index, name in enumerate(self.table.header) if name and index not in read]

    def write(self, path: str | Path) -> None:
        """The table's own rows and `COLUMNS`, as CSV or xlsx."""
        write_extended(Path(path), self.table, COLUMNS, *self.parts)


@dataclass(frozen=True, eq=False)
class _Advised:
    acr: Advice
    cells: list[Cells]
    overrides: tuple[str, ...]
    notes: tuple[str, ...]
    assumed_absent: str


@dataclass(frozen=True, eq=False)
class _Choice:
    card: Card | None
    """None where it is withheld."""
    notes: tuple[str, ...]


@uncollected()
def assess_table(
    path: str | Path,
    *,
    card: Card | str | Path | None = None,
    cad_name: str | None = None,
    sheet: str | None = None,
    mapping: str | Path | None = None,
) -> AssessedTable:
    """Assess every row of a CSV or xlsx table. `cad_name` stands in for a blank or missing column of that name."""
    optional = [*(name for name in INPUTS if name not in _REQUIRED), "patient_id"]
    table = read_table(
        Path(path),
        required=_REQUIRED,
        optional=optional,
        synonyms=HEADINGS,
        sheet=sheet,
        mapping=mapping,
        if_missing="For your own headings, give a --mapping.",
    )
    with located(path):
        check_size_unit(table.header[table.columns["size_mm"]], Counter(table.texts("size_mm")))
    named = None if card is None else load_nodule_card(card)
    blank = [None] * len(table.rows)
    given: dict[str, list[Any]] = defaultdict(lambda: blank)
    given |= {
        name: once_each(partial(parse_input, name), table.texts(name)) for name in table.columns if name in INPUTS
    }
    sizes_mm, contexts, descriptions = (once_each(build, *(given[each] for each in names)) for build, names in PARTS)
    advised = once_each(_advise, descriptions, once_each(least_alike_mm, sizes_mm), contexts)
    has_score = [each is not None for each in given["cad_score"]]
    choices = once_each(partial(_choose, named, cad_name), given["cad_name"], has_score, given["age"], contexts)
    errors = _row_errors(table, [*(each for each in given.values() if each is not blank), advised, choices])
    card_cells, contributions, cards = _apply_cards(choices, descriptions, given | {"size_mm": sizes_mm}, errors)
    for row in errors:
        advised[row] = choices[row] = sizes_mm[row] = None
    patient_actions = _cap_by_patient(table, advised, sizes_mm)
    said = once_each(_notes, advised, once_each(notes.on_size, sizes_mm), [each and each.notes for each in choices])
    remarks = once_each(_remarks, advised, said, patient_actions)
    for row, error in errors.items():
        remarks[row] = (None, None, f"row {table.rows[row].number}: {error}")
    by_guideline = [
        [each.cells[index] if each else _NOTHING[index] for each in advised] for index in range(len(GUIDELINES))
    ]
    counted: Counter[str] = Counter()
    for row_notes, rows in Counter(said).items():
        counted.update(dict.fromkeys(row_notes, rows))
    acr_cells = once_each(_acr_cells, advised, patient_actions)
    return AssessedTable(table, [*by_guideline, acr_cells, card_cells, contributions, remarks], cards, counted)


def _row_errors(table: Table, columns: list[list[Any]]) -> dict[int, object]:
    """The first thing that is wrong with each bad row."""
    errors: dict[int, object] = {}
    for column in (each for each in reversed(columns) if InputError in map(type, each)):
        errors |= {row: cell for row, cell in enumerate(column) if type(cell) is InputError}
    read = itemgetter(*table.columns.values())
    for index, row in enumerate(table.rows):
        if row.surplus:
            errors[index] = row.problem
        elif not "".join(read(row.cells)).strip():
            errors[index] = "it says nothing about a nodule. If it is a footnote, delete it."
    return errors


def _advise(description: Description, size_mm: float | None, context: Context) -> _Advised:
    guidelines = advise(description, size_mm=size_mm, context=context)
    return _Advised(
        guidelines["acr"],
        [*map(_advice_cells, guidelines.values())],
        tuple(overrides(guidelines.values())),
        notes.on_advice(description, context, guidelines["acr"], has_size=size_mm is not None),
        " ".join(context.assumed_absent),
    )


@lru_cache(maxsize=16_384)
def _advice_cells(advice: Advice) -> Cells:
    return (
        advice.points,
        advice.category,
        str(advice.action),
        "+".join(advice.possible_actions),
        span(*advice.risk_percent) if advice.risk_percent else None,
        advice.follow_up,
        "; ".join(advice.findings),
    )


def _choose(
    named: Card | None,
    usual_cad: str | None,
    cad_name: str | None,
    has_score: bool,
    age: float | None,
    context: Context,
) -> _Choice:
    cad_name, known = (
        cad_name or parse_input("cad_name", usual_cad or ""),
        {"has_score": has_score, "has_age": age is not None},
    )
    card = choose_card(named, cad_name, **known)
    return _Choice(None if context.child else card, notes.on_card(card, cad_name, child=context.child, **known))


def _apply_cards(
    choices: list[_Choice], descriptions: list[Description], given: Mapping[str, list[Any]], errors: dict[int, object]
) -> tuple[list[Cells], list[Cells], list[Card]]:
    """Each row's result and contributions, and the cards used. A value that a card declines joins `errors`."""
    rows_of: dict[int, tuple[Card, list[int]]] = {}
    for row, choice in enumerate(choices):
        if row not in errors and choice.card:
            rows_of.setdefault(id(choice.card), (choice.card, []))[1].append(row)
    results, contributions = ([each] * len(choices) for each in _NOTHING[-3:-1])
    described = once_each(descriptor_values, descriptions)

    def values(name: str, rows: list[int]) -> Iterable[Value]:
        if name in DESCRIPTORS:
            return (described[row].get(name) for row in rows)
        return ((each,) if isinstance(each, str) else each for each in map(given[name].__getitem__, rows))

    for card, rows in rows_of.values():
        terms = [
            once_each(partial(_points, term), *(values(name, rows) for name in term.inputs)) for term in card.terms
        ]
        cells = lru_cache(None)(card.result_cells)
        for row, parts in zip(rows, zip(*terms, strict=True), strict=True):
            if InputError in map(type, parts):
                errors[row] = next(each for each in parts if isinstance(each, InputError))
            else:
                lowest, highest, words = zip(*parts, strict=True)
                results[row], contributions[row] = cells(sum(lowest), sum(highest)), ("; ".join(filter(None, words)),)
    return results, contributions, [card for card, _ in rows_of.values()]


def _points(term: Term, *values: Value) -> tuple[int, int, str]:
    parts = term.contributions(*values)
    words = "; ".join([str(each) for each in parts if each.points_max])
    return sum([each.points_min for each in parts]), sum([each.points_max for each in parts]), words


def _cap_by_patient(table: Table, advised: list[_Advised | None], sizes_mm: list[float | None]) -> list[Action | None]:
    """Where ACR's rules for several nodules were applied."""
    patients = defaultdict(list)
    for row, patient in enumerate(map(fold, table.texts("patient_id")) if "patient_id" in table.columns else ()):
        patients[patient].append(row)
    actions: list[Action | None] = [None] * len(advised)
    for patient, rows in patients.items():
        if len(rows) > MAX_BIOPSIED and not is_blank(patient):
            nodules = [(each.acr, sizes_mm[row]) for row in rows if (each := advised[row])]
            is_whole = len(nodules) == len(rows) <= _MAX_NODULES_A_PATIENT  # an unread row may outrank any other
            capped = acr_patient_actions(nodules) if is_whole else [Action.UNDETERMINED] * len(rows)
            for row, action in zip(rows, capped, strict=True):
                actions[row] = action
    return actions


def _acr_cells(advised: _Advised | None, patient_action: Action | None) -> Cells:
    if not advised:
        return _NOTHING[len(GUIDELINES)]
    return advised.acr.points_min, advised.acr.points_max, str(patient_action or advised.acr.action)


def _notes(advised: _Advised | None, on_size: tuple[str, ...], on_card: tuple[str, ...]) -> tuple[str, ...]:
    return (*advised.notes, *on_size, *on_card) if advised else ()


def _remarks(advised: _Advised | None, said: tuple[str, ...], patient_action: Action | None) -> Cells:
    if not advised:
        return _NOTHING[-1]
    capped = [_CAPPED] * (patient_action not in {None, advised.acr.action})
    return advised.assumed_absent, " ".join([*advised.overrides, *said, *capped]), None
