"""A long job as steps that run here or on a Dask cluster. Each is saved as it ends, so a rerun takes only the rest."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from pydantic import JsonValue, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from thyroscope.io.batches import attempt, in_parallel
from thyroscope.io.cluster import on_cluster
from thyroscope.io.documents import Document
from thyroscope.io.errors import InputError
from thyroscope.io.files import stamp
from thyroscope.io.progress import Progress, silent
from thyroscope.version import __version__

_ENDING = ".step.json"
_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


@dataclass(frozen=True)
class Step[Result]:
    basis: object
    """All that the result rests on. Its `repr` names the saved step."""
    work: Callable[[], Result]
    """It may be sent to another machine, so its paths are absolute, and anything large in it is `Shared`."""
    outputs: Sequence[Path] = ()
    """The files that it may write. If one has gone or changed, the step is taken again."""


class SavedStep(Document):
    description = "a saved step"
    format: str = "thyroscope-step"
    format_version: int = 1

    outputs: list[str]
    result: JsonValue


def step_name(basis: object) -> str:
    return hashlib.sha256(repr((__version__, basis)).encode()).hexdigest()[:24]


def steps_beside(out: Path) -> Path:
    out = out.resolve()
    return out.with_name(f"{out.name}.steps")


def discard_steps(folder: Path) -> None:
    for path in folder.glob(f"*{_ENDING}"):
        path.unlink()
    with suppress(OSError):
        folder.rmdir()


def take_steps[Result](
    steps: Sequence[Step[Result]],
    kind: type[Result],
    *,
    folder: Path | None,
    cluster: str | None = None,
    in_threads: bool = False,
    past_errors: bool = False,
    progress: Progress = silent,
    doing: str = "",
) -> list[Any]:
    """Each step's result, in order. With `past_errors`, a step with bad input gives its error, and is not saved.

    `folder` holds the saved steps. `cluster` is a Dask scheduler's address, and `in_threads` is for a run without one.
    """
    folder = folder and folder.absolute()
    paths = [folder and folder / f"{step_name(step.basis)}{_ENDING}" for step in steps]
    results: list[Any] = [_saved(step, kind, path) for step, path in zip(steps, paths, strict=True)]
    missing = [index for index, result in enumerate(results) if result is None]
    jobs = [partial(attempt, partial(_take, steps[index], kind), paths[index]) for index in missing]
    ended: Iterable[tuple[int, object]]
    if cluster and jobs:
        ended = on_cluster(cluster, jobs, shared_folder=folder)
    else:
        ended = enumerate((in_parallel if in_threads else map)(lambda job: job(), jobs))
    for place, result in progress(ended, len(jobs), doing):
        if isinstance(result, InputError) and not past_errors:
            raise result
        results[missing[place]] = result
    return results


def _take[Result](step: Step[Result], kind: type[Result], path: Path | None) -> Result:
    if (result := _saved(step, kind, path)) is None:  # a worker may have saved it just before it died
        result = step.work()
        if path:
            SavedStep(outputs=[*map(stamp, step.outputs)], result=to_jsonable_python(result)).write(path)
    return result


def _saved[Result](step: Step[Result], kind: type[Result], path: Path | None) -> Result | None:
    """A damaged one is simply taken again."""
    with suppress(InputError, ValidationError):
        if path and path.exists() and (saved := SavedStep.read(path)).outputs == [*map(stamp, step.outputs)]:
            result: Result = _adapter(kind).validate_python(saved.result)
            return result
    return None
