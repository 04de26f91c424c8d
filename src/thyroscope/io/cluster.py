"""Jobs on a Dask cluster whose workers have the same thyroscope, and see the same files at the same paths."""

import secrets
import socket
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from thyroscope.io.errors import InputError, ThyroscopeError, require_extra
from thyroscope.version import __version__

_CONNECT_S = 10
_making = threading.Lock()


class ClusterError(ThyroscopeError):
    """The cluster could not be reached, or could not do the work."""


class Shared[Value]:
    """Something large, such as a model. It is never sent: each worker makes its own, once for the whole run."""

    def __init__(self, make: Callable[[], Value], here: Value) -> None:
        self._make, self._run, self._made = make, secrets.token_hex(), [here]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_made": []}

    @property
    def value(self) -> Value:
        with _making:
            made = self._made or _made_for(self._run)
            if not made:
                made.append(self._make())
            return made[0]


@lru_cache(2)
def _made_for(run: str) -> list[Any]:
    return []


def on_cluster[Value](
    address: str, jobs: Sequence[Callable[[], Value]], *, shared_folder: Path | None
) -> Iterator[tuple[int, Value | InputError]]:
    """Each job's place and result, as they end. Dask gives a lost worker's jobs to another."""
    require_extra("cluster", "distributed")
    import distributed

    with ExitStack() as stack:
        try:
            client = stack.enter_context(distributed.Client(address, timeout=_CONNECT_S, set_as_default=False))
        except (OSError, ValueError, RuntimeError) as error:
            raise ClusterError(
                f"No Dask scheduler answers at {address} ({error}). Give its address, as in tcp://127.0.0.1:8786."
            ) from error
        mark = None
        if shared_folder:
            shared_folder.mkdir(parents=True, exist_ok=True)
            mark = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=".", dir=shared_folder)))
        futures = client.map(partial(_on_worker, __version__, mark), jobs, pure=False, key="thyroscope")
        places = {future.key: place for place, future in enumerate(futures)}
        for ended in distributed.as_completed(futures, loop=client.loop).batches():
            try:
                for future in ended:
                    if isinstance(future.exception(), distributed.KilledWorker):
                        yield (
                            places[future.key],
                            InputError("it killed each worker that tried it. Give them more memory."),
                        )
                ended = [each for each in ended if not isinstance(each.exception(), distributed.KilledWorker)]
                yield from zip([places[each.key] for each in ended], client.gather(ended), strict=True)
            except ThyroscopeError:
                raise
            except Exception as error:  # whatever was raised there, or a lost connection
                raise ClusterError(
                    f"The cluster failed ({error!r}). Check that it is running, and that its scheduler and workers "
                    f"have thyroscope {__version__}. The same command then goes on from the finished steps."
                ) from error


def _on_worker[Value](version: str, mark: Path | None, job: Callable[[], Value]) -> Value:
    if version != __version__:
        raise ClusterError(f"The worker on {socket.gethostname()} has thyroscope {__version__}. Install {version}.")
    if mark and not mark.exists():
        raise ClusterError(
            f"The worker on {socket.gethostname()} does not see {mark.parent}. "
            "Put the inputs and the output on a disk that every machine has at the same path."
        )
    return job()
