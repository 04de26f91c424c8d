"""Which slides belong to one nodule, from a table that lists many."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from thyroscope.cytology.terms import Verdict
from thyroscope.io.errors import InputError, located
from thyroscope.io.tables import read_table
from thyroscope.io.values import Vocabulary, fold, is_blank, without_zero_decimals

_ADEQUACY = Vocabulary(
    {
        Verdict.ADEQUATE: ["satisfactory", "diagnostic", "yes", "y", "true", "1"],
        Verdict.INADEQUATE: ["unsatisfactory", "nondiagnostic", "insufficient", "no", "n", "false", "0"],
    }
)


@dataclass(frozen=True)
class Sample:
    """The slides of one nodule, which add up."""

    name: str
    patient: str
    paths: list[Path] = field(default_factory=list)
    laboratory: Verdict | None = None


def one_each(slides: Sequence[str | Path]) -> list[Sample]:
    distinct = {Path(each).resolve(): str(each) for each in slides}
    return [Sample(name, name, [Path(name)]) for name in distinct.values()]


def read_samples(
    path: Path, *, mapping: str | Path | None = None, with_results: bool = False
) -> tuple[list[Sample], str]:
    """Also gives the column that tells patients apart. Paths start at the table's folder."""
    table = read_table(
        path,
        required=["slide", *["adequate"] * with_results],
        optional=["patient_id", "nodule_id"],
        synonyms={"adequacy": "adequate"} if with_results else {},
        mapping=mapping,
    )
    samples: dict[tuple[str, ...], Sample] = {}
    listed: set[Path] = set()

    def take(record: dict[str, str]) -> None:
        if blank := next((name for name, text in record.items() if is_blank(text)), None):
            raise InputError(f"{blank} is blank. Fill it in, or remove the row.")
        if "\0" in record["slide"]:
            raise InputError("the slide's path holds a null character. Type it again.")
        slide = path.parent / record["slide"].replace("\\", "/")
        if slide.resolve() in listed:
            raise InputError(f"{record['slide']} is in an earlier row too. Remove one.")
        listed.add(slide.resolve())
        with located("column adequate"):
            laboratory = _ADEQUACY.parse(without_zero_decimals(record["adequate"])) if with_results else None
        ids = [record[name] for name in ("patient_id", "nodule_id") if name in record]
        names = ids if "nodule_id" in record else [record["slide"]]
        new = Sample(" / ".join(names), fold((ids or names)[0]), laboratory=laboratory)
        sample = samples.setdefault(tuple(map(fold, names)) if "nodule_id" in record else tuple(names), new)
        if sample.laboratory is not laboratory:
            raise InputError("this nodule has another result in an earlier row. Give the nodule's final one in each.")
        sample.paths.append(slide)

    table.parse(take)
    return list(samples.values()), next(name for name in ("patient_id", "nodule_id", "slide") if name in table.columns)
