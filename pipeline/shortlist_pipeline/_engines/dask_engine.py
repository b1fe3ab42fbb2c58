"""Run block functions as Dask tasks, one stage after another.

A task gets addresses, reads its block from the store and writes its result there; no task waits for another, and no
data lives on a worker. So a lost worker costs only the tasks it was running, a finished stage is found again by its
key after a restart, and damaged derived data is made again from its recipe.
"""

import threading
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self, TypeVar

from shortlist._blocks import Engine, Rows, Shard, Shuffled, fixed_spans, is_lazy, row_bytes, use_engine
from shortlist_pipeline._engines.keys import content_key, leaves
from shortlist_pipeline._engines.shuffle import StoredShuffle
from shortlist_pipeline._engines.stages import Stage
from shortlist_pipeline._store import DamagedData, Location

if TYPE_CHECKING:
    from distributed import Client

T = TypeVar("T")

_SIDE_BY_SIDE = 8
_MOST_REPAIRS = 64
_MOST_KEPT_BYTES = 2**30  # of a finished fit's stages that no other fit is known to want


class EngineStopped(Exception):
    """The engine was told to stop."""


class _Job:
    """A stage's work as one object, which Dask sends as it is instead of searching it for keys."""

    def __init__(self, function: Callable[..., Any], items: Sequence[Any], args: tuple[Any, ...], output: Any) -> None:
        self.function, self.items, self.args, self.output = function, items, args, output

    def __call__(self, number: int) -> Any:
        result = self.function(self.items[number], *self.args)
        if isinstance(self.output, Stage):
            return self.output.write_block(self.items[number], result)
        return self.output.send(number, result) if isinstance(self.output, StoredShuffle) else result


@dataclass
class _Recipe:
    """How something stored is made."""

    make: Callable[[], Any]
    location: Location
    keep: bool
    made: bool = False
    nbytes: float = 0
    lock: Any = field(default_factory=threading.RLock)


class DaskEngine(Engine):
    """Use it in a `with` statement, which makes it this thread's engine and clears up afterwards.

    Lazy rows that it returned must be read before then. `cache` must be within the workers' reach.
    """

    def __init__(self, client: "Client", cache: Location, block_rows: int | None = None) -> None:
        super().__init__(block_rows)
        self.client, self.cache = client, cache
        self._shuffle_folder = cache / "shuffles" / uuid.uuid4().hex
        self._recipes: dict[str, _Recipe] = {}
        self._shuffles: dict[str, StoredShuffle] = {}
        self._running: dict[str, list[Any]] = {}
        self._cancelled = threading.Event()

    def __enter__(self) -> Self:
        self._scope = use_engine(self)
        self._scope.__enter__()
        return self

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        self._scope.__exit__(kind, error, traceback)
        passing = [recipe for recipe in self._recipes.values() if recipe.nbytes and not recipe.keep]
        # After a failure everything stays, so that the next attempt resumes.
        bulky = error is None and sum(recipe.nbytes for recipe in passing) > _MOST_KEPT_BYTES
        for location in (self._shuffle_folder, *(recipe.location for recipe in passing if bulky)):
            with suppress(OSError):  # a cancelled task may still be writing there
                location.remove()

    def cancel(self) -> None:
        """From any thread: make the present and all later stages raise `EngineStopped`."""
        self._cancelled.set()
        for futures in list(self._running.values()):
            self.client.cancel(futures)

    def collect(self, name: str, function: Callable[..., T], items: Sequence[Any], *args: Any) -> list[T]:
        return self._run(name, _Job(function, items, args, None))

    def map_blocks(
        self, name: str, function: Callable[..., Any], spans: Sequence[slice], *args: Any, shared: bool = False
    ) -> Any:
        stage = Stage.over(self.cache / f"{name}-{content_key(function, spans, args)}", spans)
        job = _Job(function, spans, args, stage)
        return self._stored(stage, lambda: stage.finish(self._run(name, job)), keep=shared)

    def scatter(self, rows: Rows) -> Rows:
        if is_lazy(rows):
            return rows
        spans = fixed_spans(rows.shape[0], row_bytes(rows))
        stage = Stage.over(self.cache / f"given-{content_key(rows)}", spans)
        return self._stored(stage, lambda: stage.finish([stage.write_block(span, rows[span]) for span in spans]), False)

    def shuffle(
        self,
        name: str,
        function: Callable[..., dict[int, Shard]],
        items: Sequence[Any],
        *args: Any,
        reused: bool = False,
    ) -> Shuffled:
        key = f"{name}-{content_key(function, items, args)}"
        shuffled = self._shuffles.setdefault(key, StoredShuffle(self._shuffle_folder / key, key))
        job = _Job(function, items, args, shuffled)
        self._recipes.setdefault(
            key, _Recipe(lambda: shuffled.deliver(self._run(name, job)), shuffled.location, reused)
        )
        return shuffled

    def run_concurrently(self, function: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
        def on_this_engine(item: Any) -> T:
            with use_engine(self):
                return function(item)

        pool = ThreadPoolExecutor(_SIDE_BY_SIDE)
        try:
            return list(pool.map(on_this_engine, items))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def repair(self, damage: DamagedData) -> bool:
        """Make damaged derived data again. False if it is source data, or was not made through this engine."""
        recipe = self._recipes.get(damage.stage or "")
        if recipe is not None:
            with recipe.lock:
                recipe.make()
                recipe.made = True
        return recipe is not None

    def _stored(self, stage: Stage, make: Callable[[], Any], keep: bool) -> Any:
        recipe = self._recipes.setdefault(stage.location.name, _Recipe(make, stage.location, keep))
        with recipe.lock:
            found = stage.finished()
            result = found[0] if found else make()
        outputs = result if isinstance(result, tuple) else (result,)
        recipe.nbytes = sum(rows.shape[0] * rows.row_bytes for rows in outputs)
        return result

    def _run(self, name: str, job: _Job) -> list[Any]:
        needed = [self._recipes[leaf.key] for leaf in leaves(job.args) if isinstance(leaf, StoredShuffle)]
        for recipe in needed:
            with recipe.lock:
                if not recipe.made:
                    recipe.make()
                    recipe.made = True
        for repairs in range(_MOST_REPAIRS + 1):
            try:
                results = self._submit(name, job)
                break
            except DamagedData as damage:
                if repairs == _MOST_REPAIRS or not self.repair(damage):
                    raise
        for recipe in needed:
            if not recipe.keep:
                recipe.made = False
                recipe.location.remove()
        return results

    def _submit(self, name: str, job: _Job) -> list[Any]:
        from distributed import as_completed  # only here, so that commands on small files start without Dask

        batch = uuid.uuid4().hex
        numbers = range(len(job.items))
        futures = self._running[batch] = self.client.map(job, numbers, key=[(f"{name}-{batch}", n) for n in numbers])
        try:
            if not self._cancelled.is_set():
                for future in as_completed(futures, loop=self.client.loop):
                    if future.status != "finished" and not self._cancelled.is_set():
                        future.result()
            if self._cancelled.is_set():
                raise EngineStopped(name)
            return self.client.gather(futures)
        finally:
            for future in self._running.pop(batch):
                future.release()
