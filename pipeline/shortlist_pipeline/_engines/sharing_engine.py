"""Run block functions in this process, doing work that several fits ask for only once."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any

from shortlist._blocks import Engine, row_bytes
from shortlist_pipeline._engines.clock import working_seconds
from shortlist_pipeline._engines.keys import content_key
from shortlist_pipeline._engines.stages import Stage
from shortlist_pipeline._store import DamagedData, Location

_MEMORY_BYTES = 2**27
_MOST_RESULTS = 128
_WORTH_STORING_SECONDS = 0.015  # reading a result back takes about this long

_recent: OrderedDict[str, tuple[Any, float, float]] = OrderedDict()  # key -> result, seconds, bytes
_lock = threading.Lock()


class SharingEngine(Engine):
    """Remembers shared results by their inputs' content: in this process, and in `cache` for the others if given."""

    def __init__(self, cache: Location | None = None) -> None:
        super().__init__()
        self.cache = cache
        self.saved_seconds = 0.0

    def clock(self) -> float:
        """Runs on by what a shared result had cost, so that a fit's time does not depend on who came first."""
        return working_seconds() + self.saved_seconds

    def map_blocks(
        self, name: str, function: Callable[..., Any], spans: Sequence[slice], *args: Any, shared: bool = False
    ) -> Any:
        if not shared:
            return super().map_blocks(name, function, spans, *args)
        key = f"{name}-{content_key(function, spans, args)}"
        stage = Stage(self.cache / key, 0, 0) if self.cache else None
        with _lock:
            found = _recent[key][:2] if key in _recent else None
        if found := found or (_load(stage) if stage else None):
            result, seconds = found
            self.saved_seconds += seconds
        else:
            start = self.clock()
            result = super().map_blocks(name, function, spans, *args)
            seconds = self.clock() - start
            if stage and seconds > _WORTH_STORING_SECONDS:
                stage.finish([stage.write_block(slice(0, 0), result)], seconds)
        _remember(key, result, seconds)
        return result


def _load(stage: Stage) -> tuple[Any, float] | None:
    if found := stage.finished():
        stored, seconds = found
        try:
            return tuple(rows[:] for rows in stored) if isinstance(stored, tuple) else stored[:], seconds
        except DamagedData:
            pass  # it is computed and written again
    return None


def _remember(key: str, result: Any, seconds: float) -> None:
    size = sum(rows.shape[0] * row_bytes(rows) for rows in (result if isinstance(result, tuple) else (result,)))
    with _lock:
        _recent[key] = (result, seconds, size)
        _recent.move_to_end(key)
        while len(_recent) > _MOST_RESULTS or sum(entry[2] for entry in _recent.values()) > _MEMORY_BYTES:
            _recent.popitem(last=False)
