"""A clock for timing fits, which stands still while numba compiles or loads a kernel."""

import threading
import time
from typing import Any

from numba.core import event


class _Pauses(threading.local):
    depth = 0
    since = seconds = 0.0


_pauses = _Pauses()


class _Compiling(event.Listener):
    def on_start(self, event: Any) -> None:
        if not _pauses.depth:
            _pauses.since = time.perf_counter()
        _pauses.depth += 1

    def on_end(self, event: Any) -> None:
        if _pauses.depth == 1:
            _pauses.seconds += time.perf_counter() - _pauses.since
        _pauses.depth = max(_pauses.depth - 1, 0)


event.register("numba:compiler_lock", _Compiling())


def working_seconds() -> float:
    return time.perf_counter() - _pauses.seconds
