"""Let a task reuse the memory that it frees.

Dask's nanny tells glibc to hand freed memory back to the system at once. Every new array of over 128 KB then costs page
faults, which makes small fits take half as long again.
"""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # mallopt's parameters
_DEFAULT_MMAP_BYTES = 2**17
_MOST_MMAP_BYTES = 2**25  # glibc raises the threshold this far by itself, unless told otherwise


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Suspend the nanny's setting. Afterwards it holds again, and what was kept is handed back."""
    trim, glibc = os.environ.get("MALLOC_TRIM_THRESHOLD_", ""), _glibc()
    if glibc is None or not trim.isdecimal() or "MALLOC_MMAP_THRESHOLD_" in os.environ:
        yield
        return
    glibc.mallopt(_MMAP_THRESHOLD, _MOST_MMAP_BYTES)
    glibc.mallopt(_TRIM_THRESHOLD, 4 * _MOST_MMAP_BYTES)
    try:
        yield
    finally:
        glibc.mallopt(_MMAP_THRESHOLD, _DEFAULT_MMAP_BYTES)
        glibc.mallopt(_TRIM_THRESHOLD, min(int(trim), 2**31 - 1))
        glibc.malloc_trim(0)
