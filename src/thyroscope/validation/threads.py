"""Many small matrix products are far slower when threads share each one, above all on a busy computer."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's, so code that starts threads sets it around them."""
    with _controller().limit(limits=1, user_api="blas"):
        yield
