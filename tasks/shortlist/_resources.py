"""What an estimator may take of the machine: how much memory, and how many BLAS threads."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, which must be loaded before we look for it)
from threadpoolctl import ThreadpoolController

from shortlist._blocks import BLOCK_BYTES, Rows, row_bytes
from shortlist._errors import InputError
from shortlist._memory import memory_limit

# Below this, products are so short that threads mostly wait for each other, above all on a busy machine.
THREADS_FROM_ROWS = 2**13

_limiting = Lock()  # if two threads set the limit, the later would put back the earlier's and leave it for good


def require_memory(need: float, what: str, remedy: str) -> None:
    """Refuse work that would hold more bytes than this process may ever have."""
    if need > BLOCK_BYTES and need > (allowance := memory_limit()):
        raise InputError(
            f"{what} needs about {need / 1e9:,.2f} GB, but this process may use {allowance / 1e9:,.2f} GB. {remedy}"
        )


@contextmanager
def threads_for(X: Rows) -> Iterator[None]:
    """Keep BLAS to one thread for work on few rows. Otherwise the user's setting stands."""
    is_small = X.shape[0] < THREADS_FROM_ROWS and X.shape[0] * row_bytes(X) <= BLOCK_BYTES
    with ExitStack() as stack:
        if is_small and _limiting.acquire(blocking=False):
            stack.callback(_limiting.release)
            stack.enter_context(_blas().limit(limits=1))
        yield


@cache
def _blas() -> ThreadpoolController:
    """Finding the libraries takes longer than a small prediction."""
    return ThreadpoolController().select(user_api="blas")
