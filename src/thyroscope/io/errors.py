"""The errors that thyroscope raises on purpose. Each message names the cause and the fix."""

import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class ThyroscopeError(Exception):
    """Base of every error that is meant for the user to read."""


class InputError(ThyroscopeError, ValueError):
    """A file, a cell or an option cannot be used as given."""


class MissingExtraError(ThyroscopeError):
    """A job needs an optional dependency that is not installed."""


def require_extra(extra: str, *modules: str) -> None:
    if not all(map(importlib.util.find_spec, modules)):
        raise MissingExtraError(f"This needs the [{extra}] extra. Run: pip install 'thyroscope[{extra}]'")


@contextmanager
def located(place: object) -> Iterator[None]:
    """Prefix any input error raised inside with the file, row or column that it concerns."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


@contextmanager
def called(path: Path, name: str | None) -> Iterator[None]:
    """Have any input error raised inside speak of a stored file by the name that its user knows."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error).replace(str(path), name or str(path))) from error


@contextmanager
def reading(path: Path, kind: str, *, max_bytes: int | None = None) -> Iterator[None]:
    """Turn a decoder's failure on `path` into an input error.

    Decoders raise almost any exception type on a damaged file, so all are caught.
    """
    with located(path):
        if not path.exists():
            raise InputError("no such file. Check the path.")
        if path.is_dir():
            raise InputError(f"this is a folder, and {kind} is needed here.")
        if path.stat().st_size == 0:
            raise InputError("the file is empty. Export or copy it again.")
        if max_bytes and path.stat().st_size > max_bytes:
            raise InputError(f"past the limit of {max_bytes // 10**6:,} MB for {kind}.")
        try:
            yield
        except InputError:
            raise
        except MemoryError as error:
            raise InputError(
                "there is not enough memory to read it. Close other programs, or make it smaller."
            ) from error
        except PermissionError as error:
            raise InputError("permission denied. Close any program that has it open, or check its owner.") from error
        except Exception as error:
            raise InputError(
                f"cannot be read as {kind}: it is truncated, damaged or of another type ({error}). "
                "Export or copy it again."
            ) from error
