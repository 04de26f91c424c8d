"""An entry's fields as the text that a form shows and sends. `findings.margin` names a key inside a field."""

from collections.abc import Iterator

from pydantic import ValidationError

from thyroscope.io.errors import InputError
from thyroscope.io.values import Quantity
from thyroscope.visits.records import Entry

_DECIMALS = {"mm_per_px", "microns_per_pixel"}
_FORMS = {
    "string_pattern_mismatch": "that is not of the form that it takes",
    "string_too_short": "it cannot be blank",
}


def as_text(value: object) -> str:
    if isinstance(value, list):
        return "; ".join(map(as_text, value))
    return "" if value is None or value is False else "yes" if value is True else str(value)


def text_of(entry: Entry, path: str) -> str:
    name, _, key = path.partition(".")
    return as_text(getattr(entry, name).get(key) if key else getattr(entry, name))


def texts(entry: Entry) -> Iterator[tuple[str, str]]:
    """Every field that is filled in."""
    for name, value in entry:
        parts = {f"{name}.{key}": each for key, each in value.items()} if isinstance(value, dict) else {name: value}
        if name not in {"id", "parent", "kind", "suffix"}:
            yield from ((path, text) for path, each in parts.items() if (text := as_text(each)))


def check_editable(entry: Entry, path: str) -> None:
    if path not in entry.editable and not ("." in path and f"{path.partition('.')[0]}.*" in entry.editable):
        raise InputError(f"{path!r} is not something that can be changed.")


def built[Kind: Entry](kind: type[Kind], /, **values: object) -> Kind:
    """A blank text leaves the default."""
    given = {
        name: Quantity(0, 100).parse(value) if name in _DECIMALS and isinstance(value, str) else value
        for name, value in values.items()
        if not (isinstance(value, str) and not value.strip())
    }
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        cause = "it cannot be blank" if first["type"] == "missing" else _FORMS.get(first["type"], first["msg"].lower())
        raise InputError(f"{str(first['loc'][0]).replace('_', ' ').capitalize()}: {cause}.") from None


def with_value[Kind: Entry](entry: Kind, path: str, value: object) -> Kind:
    name, _, key = path.partition(".")
    if key:
        value = {other: each for other, each in {**getattr(entry, name), key: value}.items() if each}
    return built(type(entry), **{**dict(entry), name: value})
