"""Where a job runs: in this process on arrays, or on a cluster over a store."""

import os
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import pyarrow as pa

from shortlist import _readers
from shortlist._blocks import Engine, collect, use_engine
from shortlist._errors import InputError
from shortlist._toolkit import free_memory, memory_limit
from shortlist_pipeline._engines import placement
from shortlist_pipeline._labeling.options import Options
from shortlist_pipeline._messages import log
from shortlist_pipeline._outputs.places import output_location
from shortlist_pipeline._outputs.tables import write_table
from shortlist_pipeline._progress import report, reporting, tracked
from shortlist_pipeline._store import Location, ensure_store, is_store
from shortlist_pipeline._training.examples import Examples
from shortlist_pipeline._training.methods import is_blockwise

T = TypeVar("T")

_SURELY_LARGE = 8  # times the limit for data in memory: a file of that size is not worth a try


class Workspace(ExitStack):
    """Use it in a `with` statement, which holds the cluster if one is started. Lazy rows must be read inside.

    Making one checks the output, by `check_target`, against all that is read: `source`, the options' files and
    `other_inputs`.
    """

    def __init__(
        self, source: Any, options: Options, check_target: Callable[[Location, bool], Any], *other_inputs: Any
    ) -> None:
        super().__init__()
        self.source, self.options, self.client = source, options, options.client
        self.is_cluster_named = any(given is not None for given in (options.client, options.cluster, options.scheduler))
        self.out: Location | None = None
        if options.out is not None:
            inputs = (source, *other_inputs, *(options.reading.get(name) for name in ("test", "votes")))
            self.out = output_location(os.fspath(options.out), [path for given in inputs for path in paths_of(given)])
            check_target(self.out, options.force)
        nearby = (
            Location(self.out.url.rpartition("/")[0] or "/")
            if self.out
            else "."
            if self.is_cluster_named
            else tempfile.gettempdir()
        )
        self.folder = Location(options.scratch or nearby) / f".shortlist-{uuid.uuid4().hex[:12]}"

    def __enter__(self) -> Self:
        self.callback(self._remove_folder)
        self.enter_context(reporting())
        self.enter_context(use_engine(_ReportingEngine()))
        return self

    def _remove_folder(self) -> None:
        with suppress(OSError):
            self.folder.remove()

    def open(self, growth: Callable[[Examples], float] | None = None, **more: Any) -> Examples:
        """The source's rows: arrays if they are few and no cluster is named, else lazy under Dask.

        `growth` tells how many times as large the job will make the data. `more` adds to the reading options.
        """
        source, name, reading = self.source, name_of(self.source), self.options.reading | more

        def is_large(data: Examples) -> bool:
            memory = memory_limit()
            return placement.is_large(data) or placement.is_large(data, memory, growth(data) if growth else 1)

        if self.is_cluster_named:
            self._connect()  # before any work, since it may be out of reach
        stored = any(is_store(Location(path)) for path in paths_of(source))
        data = None if self.is_cluster_named or stored else _read_if_small(source, reading)
        if data is None or is_large(data):
            if not stored:
                log.info("Importing %s into a temporary store.", name)
            store = ensure_store(source, self.folder / "data", chunk_rows=self.options.chunk_rows, **reading)
            data = Examples.from_store(store, name)
            if self.is_cluster_named or is_large(data):
                self._start_engine(store.location)
            else:
                data = data.loaded()
        for note in data.notes:
            log.info("%s", note)
        return data

    def deliver(self, blocks: Iterable[pa.Table], keep: bool) -> pa.Table | None:
        """Write the table if there is an `out`, and return it too if the caller wants to `keep` it."""
        report("writing the table")
        blocks = list(blocks) if keep else blocks
        if self.out:
            write_table(self.out, blocks, self.options.force)
        return pa.concat_tables(blocks) if keep else None

    def require_fit(self, name: str, learner: Any, data: Examples) -> None:
        """Refuse a learner that needs all rows at once, if they would not fit where it is to run."""
        if is_blockwise(learner):
            return
        shape, memory = placement.data_shape(data), free_memory()
        if self.client is not None:
            placement.require_fit(name, learner, shape, placement.worker_memory(self.client))
        elif (need := placement.memory_need(learner, shape)) > memory:
            raise InputError(
                f"{name} needs about {need / 1e9:.2f} GB for the {shape.rows:,} rows of {data.source}, but "
                f"{memory / 1e9:.2f} GB are free. Choose a learner that runs block by block: auto, hale, plknn or ipal."
            )

    def require_access(self, *, readable: Location | None = None, writable: Location | None = None) -> None:
        """Refuse a place that the workers, if there are any, cannot reach."""
        if self.client is not None:
            from shortlist_pipeline._cluster import check_access

            check_access(self.client, readable=[readable] if readable else [], writable=writable)

    def _connect(self) -> None:
        from shortlist_pipeline._cluster import check_workers, choose_cluster, connect

        if self.client is None:
            self.client = self.enter_context(connect(choose_cluster(self.options.cluster, self.options.scheduler)))
        check_workers(self.client)

    def _start_engine(self, store: Location) -> None:
        from shortlist_pipeline._engines import DaskEngine

        if self.client is None:
            self._connect()
        try:
            self.require_access(readable=store, writable=self.folder)
        except InputError as error:
            error.add_note("--scratch names the place for working data, which is beside the output by default.")
            raise
        self.enter_context(DaskEngine(self.client, self.folder / "stages", self.options.chunk_rows))


class _ReportingEngine(Engine):
    """Works in this process, and tells how far it is."""

    def collect(self, name: str, function: Callable[..., T], items: Any, *args: Any) -> list[T]:
        return [function(item, *args) for item in tracked(name, items)]

    def map_blocks(self, name: str, function: Callable[..., Any], spans: Any, *args: Any, **hints: Any) -> Any:
        return super().map_blocks(name, function, tracked(name, spans), *args, **hints)  # type: ignore[arg-type]


def paths_of(source: Any) -> list[str]:
    """The paths and URLs in a source, of which a data frame has none."""
    items: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
    return [os.fspath(item) for item in items if isinstance(item, str | os.PathLike)]


def name_of(source: Any) -> str:
    return ", ".join(paths_of(source)) or "the data"


def in_one_task(name: str, function: Callable[..., T], *args: Any) -> T:
    """`function(*args)`, on a worker if there is a cluster. There it reads lazy rows by itself."""
    return collect(name, _call, [(function, args)])[0]


def _call(job: tuple[Callable[..., T], tuple[Any, ...]]) -> T:
    return job[0](*job[1])


def local_pieces(source: Any, reading: dict[str, Any]) -> Iterator[Examples] | None:
    """The source a piece at a time, unless it is a store or has to be downloaded first."""
    paths = [path for given in (source, reading.get("test"), reading.get("votes")) for path in paths_of(given)]
    if any("://" in path or is_store(Location(path)) for path in paths):
        return None
    return (
        part for piece in _readers.stream(source, **reading) for part in Examples.from_piece(piece, name_of(source))
    )


def _read_if_small(source: Any, reading: dict[str, Any]) -> Examples | None:
    size = sum(path.stat().st_size for path in map(Path, paths_of(source)) if path.is_file())
    stream = local_pieces(source, reading) if size <= _SURELY_LARGE * placement.LARGE_BYTES else None
    pieces: list[Examples] = []
    for piece in stream or ():
        pieces.append(piece)
        report("rows read", sum(map(len, pieces)))
        if sum(map(placement.data_bytes, pieces)) > placement.LARGE_BYTES:
            return None
    return Examples.joined(pieces) if pieces else None
