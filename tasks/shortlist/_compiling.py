"""How our loops are compiled."""

from functools import partial

from numba import njit

compiled = partial(njit, cache=True, nogil=True)
