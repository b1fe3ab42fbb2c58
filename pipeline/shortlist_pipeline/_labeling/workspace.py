"""Where a job runs: in this process on arrays, or on a cluster over a store."""

import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import psutil

from shortlist import _readers
from shortlist._blocks import collect
from shortlist._errors import InputError
from shortlist_pipeline._engines import placement
from shortlist_pipeline._labeling.data import Data, from_piece, from_store, joined
from shortlist_pipeline._messages import log
from shortlist_pipeline._store import Location, ensure_store, import_data, is_store

T = TypeVar("T")

_SURELY_LARGE = 8  # times the limit for data in memory: a file of that size is not worth a try


class Workspace(ExitStack):
    """Use it in a `with` statement, which holds the cluster if one is started. Lazy rows must be read inside.

    A cluster's working data goes into a temporary folder in `scratch`, by default beside the output `out`.
    """

    def __init__(
        self,
        out: Location,
        *,
        cluster_file: str | None = None,
        scheduler: str | None = None,
        scratch: str | None = None,
        chunk_rows: int | None = None,
    ) -> None:
        super().__init__()
        self.out_folder = Location(out.url.rpartition("/")[0] or "/")
        self.folder = (Location(scratch) if scratch else self.out_folder) / f".shortlist-{uuid.uuid4().hex[:12]}"
        self.client: Any = None
        self._cluster, self.chunk_rows = (cluster_file, scheduler), chunk_rows

    def __enter__(self) -> Self:
        self.callback(self._remove_folder)
        return self

    def _remove_folder(self) -> None:
        with suppress(OSError):
            self.folder.remove()

    def open(self, source: str, reading: dict[str, Any], growth: Callable[[Data], float] | None = None) -> Data:
        """The rows of a file or a store: arrays if they are few and no cluster is named, else lazy under Dask.

        `growth` tells how many times as large the job will make the data.
        """
        is_named = self._cluster != (None, None)
        memory = psutil.virtual_memory().total

        def is_large(data: Data) -> bool:
            return placement.is_large(data) or placement.is_large(data, memory, growth(data) if growth else 1)

        if is_named:
            self._connect()  # before any work, since it may be out of reach
        location, stored = Location(source), is_store(Location(source))
        data = None if is_named or stored else _read_if_small(source, reading)
        if data is None or is_large(data):
            if stored:
                store = ensure_store(location, self.folder, **{k: v for k, v in reading.items() if k != "schema"})
            else:
                log.info("Importing %s into a temporary store.", source)
                store = import_data(source, self.folder / "data.zarr", chunk_rows=self.chunk_rows, **reading)
            data = from_store(store, source)
            if is_named or is_large(data):
                self._start_engine(store.location)
            else:
                data = data.loaded()
        for note in data.notes:
            log.info("%s", note)
        return data

    def require_fit(self, name: str, learner: Any, data: Data) -> None:
        """Refuse a learner that needs all rows at once, if they would not fit where it is to run."""
        if getattr(learner, "_blockwise", False):
            return
        shape = placement.data_shape(data)
        if self.client is not None:
            from shortlist_pipeline._sweep.placing import worker_memory

            placement.require_fit(name, learner, shape, worker_memory(self.client))
        elif (need := placement.memory_need(learner, shape)) > (free := psutil.virtual_memory().available):
            raise InputError(
                f"{name} needs about {need / 1e9:.2f} GB for the {shape.rows:,} rows of {data.source}, but "
                f"{free / 1e9:.2f} GB are free. Choose a learner that runs block by block: auto, hale, plknn or ipal."
            )

    def require_access(self, *, readable: Location | None = None, writable: Location | None = None) -> None:
        """Refuse a place that the workers, if there are any, cannot reach."""
        if self.client is not None:
            from shortlist_pipeline._cluster import check_access

            check_access(self.client, readable=[readable] if readable else [], writable=writable)

    def _connect(self) -> None:
        from shortlist_pipeline._cluster import check_workers, choose_cluster, connect

        if self.client is None:
            self.client = self.enter_context(connect(choose_cluster(*self._cluster)))
            check_workers(self.client)

    def _start_engine(self, store: Location) -> None:
        from shortlist_pipeline._engines import DaskEngine

        self._connect()
        try:
            self.require_access(readable=store, writable=self.folder)
        except InputError as error:
            error.add_note("--scratch names the place for working data, which is beside the output by default.")
            raise
        self.enter_context(DaskEngine(self.client, self.folder / "stages", self.chunk_rows))


def in_one_task(name: str, function: Callable[..., T], *args: Any) -> T:
    """`function(*args)`, on a worker if there is a cluster. There it reads lazy rows by itself."""
    return collect(name, _call, [(function, args)])[0]


def _call(job: tuple[Callable[..., T], tuple[Any, ...]]) -> T:
    return job[0](*job[1])


def _read_if_small(source: str, reading: dict[str, Any]) -> Data | None:
    location = Location(source)
    if not location.is_local:
        return None
    path = Path(location.url)
    if path.is_file() and path.stat().st_size > _SURELY_LARGE * placement.LARGE_BYTES:
        return None
    pieces: list[Data] = []
    for piece in _readers.stream(path if "://" in source else source, **reading):
        pieces += from_piece(piece, source)
        if sum(map(placement.data_bytes, pieces)) > placement.LARGE_BYTES:
            return None
    return joined(pieces)
