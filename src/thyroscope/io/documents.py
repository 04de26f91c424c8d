"""Versioned JSON documents: model manifests and cards."""

import json
from pathlib import Path
from typing import ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from thyroscope.io.errors import InputError, reading
from thyroscope.io.files import write_json

MAX_DOCUMENT_BYTES = 200_000_000


def parse_as[Model: BaseModel](model: type[Model], data: object, fix: str, *within: str) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, (*within, *first["loc"])))
        raise InputError(f"wrong or damaged at '{where}': {first['msg']}. {fix}") from error


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Document(Record):
    """A stored file. Subclasses give `format` and `format_version` as defaults."""

    description: ClassVar[str]
    format: str
    format_version: int

    @classmethod
    def read(cls, path: Path) -> Self:
        with reading(path, cls.description, max_bytes=MAX_DOCUMENT_BYTES):
            data = json.loads(path.read_bytes())
            if not isinstance(data, dict) or data.get("format") != cls.model_fields["format"].default:
                raise InputError(f"this is not {cls.description}. Check that you named the right one.")
            known = cls.model_fields["format_version"].default
            if data.get("format_version") != known:
                raise InputError(
                    f"its format version is {data.get('format_version')!r}, and this thyroscope reads {known}. "
                    "Upgrade thyroscope."
                )
            return parse_as(cls, data, "Restore it from a copy.")

    def write(self, path: Path) -> None:
        write_json(path, self.model_dump(mode="json"))
