"""Output that appears whole or not at all, and the listing of input folders."""

import json
import os
import secrets
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from thyroscope.io.errors import InputError


def _staging_path(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.stem}.{secrets.token_hex(4)}{path.suffix}")


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` once the block has succeeded."""
    if path.is_dir():
        raise InputError(f"{path}: this is a folder. Give a file name for the output.")
    staging = _staging_path(path)
    try:
        yield staging
        if path.exists():
            shutil.copymode(path, staging)
        staging.replace(path)
    finally:
        staging.unlink(missing_ok=True)


def require_new_folder(path: Path) -> None:
    """Refuse an output folder whose present contents would be lost."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path}: already exists and is not an empty folder. Name a new one, or delete it first.")


@contextmanager
def whole_folder(path: Path) -> Iterator[Path]:
    """Yield a temporary folder, which becomes the new folder `path` once the block has succeeded."""
    require_new_folder(path)
    path = path.resolve()
    staging = _staging_path(path)
    staging.mkdir()
    try:
        yield staging
        if path.exists():
            path.rmdir()
        staging.rename(path)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def flush_to_disk(path: Path, *, up_to: Path) -> None:
    """A file, and where the system allows it, its name in each folder from `up_to` down."""
    with path.open("rb+") as file:
        os.fsync(file)
    for folder in path.parents if os.name == "posix" else ():
        if folder.is_relative_to(up_to):
            os.fsync(handle := os.open(folder, os.O_RDONLY))
            os.close(handle)


def stamp(path: Path) -> str:
    """It changes whenever the file does, without the file being read."""
    with suppress(OSError):
        status = path.stat()
        return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return ""


def require_another_file(output: Path, *inputs: Path) -> None:
    if output.exists() and any(each.exists() and output.samefile(each) for each in inputs):
        raise InputError(f"{output}: the output would overwrite the input. Give another name.")


def write_text(path: Path, text: str) -> None:
    with whole_file(path) as staging:
        staging.write_text(text, encoding="utf-8")


def write_json(path: Path, document: object) -> None:
    write_text(path, json.dumps(document, indent=2) + "\n")


def list_files(folder: Path, suffixes: Collection[str] | None = None, *, recursive: bool = False) -> list[Path]:
    """The files in `folder` without hidden ones. Given `suffixes`, only those that end so, in any letter case."""
    return sorted(
        path
        for path in folder.glob("**/*" if recursive else "*")
        if (suffixes is None or path.suffix.lower() in suffixes) and not path.name.startswith(".") and path.is_file()
    )
