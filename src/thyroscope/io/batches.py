"""Running one job over many files, in order, on all cores, past the bad ones."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from thyroscope.io.errors import InputError

_WORKERS = min(os.process_cpu_count() or 1, 8)


def in_parallel[Item, Result](job: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, in threads, and never more than a few results ahead of the reader."""
    with ThreadPoolExecutor(_WORKERS) as pool:
        pending: deque[Future[Result]] = deque()
        try:
            for item in items:
                pending.append(pool.submit(job, item))
                if len(pending) > 2 * _WORKERS:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def past_errors[Item, Result](job: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result | InputError]:
    """Like `in_parallel`, but a bad item gives its error in place of a result."""
    return in_parallel(partial(attempt, job), items)


def attempt[Item, Result](job: Callable[[Item], Result], item: Item) -> Result | InputError:
    try:
        return job(item)
    except InputError as error:
        return InputError(str(error))  # without the traceback, which would keep the item's pixels alive
