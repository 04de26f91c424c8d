"""Many small matrix products are far slower when threads share each one, above all on a busy computer."""

from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits


@contextmanager
def one_blas_thread() -> Iterator[None]:
    with threadpool_limits(1, "blas"):
        yield
