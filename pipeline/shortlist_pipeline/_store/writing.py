"""Write a data set from a stream of pieces, holding one chunk at a time. The manifest comes last."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from shortlist._blocks import Block, row_bytes, rows_per_block, to_dense
from shortlist._errors import InputError
from shortlist._readers import MAX_DENSE_LABELS
from shortlist_pipeline._store.arrays import METADATA, StoredArray, StoredCSR, index_type, read_attributes, write_group
from shortlist_pipeline._store.dataset import (
    ARRAYS,
    DESCRIPTION,
    FORMAT,
    FORMAT_VERSION,
    LABEL_ARRAYS,
    NAMED_ARRAYS,
    UNFINISHED,
    Store,
    open_store,
)
from shortlist_pipeline._store.location import Location
from shortlist_pipeline._store.manifests import seal

_REPLACEMENT = ".shortlist-replacement"


class _Appender:
    """One array that grows by rows."""

    def __init__(self, location: Location, like: np.ndarray, chunk_rows: int) -> None:
        kind = "string" if like.dtype.kind in "OUT" else like.dtype.name
        self.array = StoredArray(location, (0, *like.shape[1:]), kind, chunk_rows)
        self.digest = hashlib.sha256(f"{kind} {like.shape[1:]}".encode())
        self._pending: list[np.ndarray] = []
        self._n_pending = 0

    def append(self, block: np.ndarray) -> None:
        block = np.ascontiguousarray(block, dtype=self.array.dtype)
        if self.array.type == "string":
            self.digest.update("".join(map(json.dumps, block.flat)).encode())
        elif block.size:
            self.digest.update(block.data)
        self._pending.append(block)
        self._n_pending += len(block)
        if self._n_pending >= self.array.chunk_rows:
            self._flush(self._n_pending - self._n_pending % self.array.chunk_rows)

    def _flush(self, n_rows: int) -> None:
        rows = self._pending[0] if len(self._pending) == 1 else np.concatenate(self._pending)
        start = self.array.shape[0]
        self.array = replace(self.array, size=(start + n_rows, *self.array.size[1:]))
        self.array.write(start, rows[:n_rows])
        self._n_pending -= n_rows
        self._pending = [rows[n_rows:]] if self._n_pending else []

    def close(self) -> StoredArray:
        if not self.array.shape[0]:  # zarr pads a chunk to its full size
            self.array = replace(self.array, chunk_rows=max(self._n_pending, 1))
        if self._pending:
            self._flush(self._n_pending)
        self.array.write_metadata()
        return self.array


class _DenseWriter:
    def __init__(self, location: Location, like: np.ndarray, chunk_rows: int, labels: bool) -> None:
        self._labels, self._entries = labels, 0
        self._rows = _Appender(location, like.astype(np.int8) if labels else like, chunk_rows)

    def append(self, block: Block) -> None:
        block = to_dense(block.astype(np.int8) if self._labels else block)
        self._entries += int(np.count_nonzero(block)) if self._labels else 0
        self._rows.append(block)

    def blank(self, n_rows: int) -> Block:
        array = self._rows.array
        return np.full((n_rows, *array.shape[1:]), "" if array.type == "string" else 0, dtype=array.dtype)

    def close(self) -> dict[str, Any]:
        array = self._rows.close()
        layout = {"shape": array.shape, "type": array.type, "chunk_rows": array.chunk_rows}
        return layout | {"digest": self._rows.digest.hexdigest()} | ({"entries": self._entries} if self._labels else {})


class _SparseWriter:
    def __init__(self, location: Location, like: Block, chunk_rows: int, labels: bool) -> None:
        self._location, self._n_columns, self._entries = location, like.shape[1], 0
        entry_chunk = int(np.clip(chunk_rows * row_bytes(like) / 12, 2**10, 2**20))
        self._indptr = _Appender(location / "indptr", np.zeros(0, np.int64), chunk_rows)
        self._indptr.append(np.zeros(1, np.int64))
        self._indices = _Appender(location / "indices", np.zeros(0, index_type(like.shape[1])), entry_chunk)
        self._data = None if labels else _Appender(location / "data", np.zeros(0, like.dtype), entry_chunk)

    def append(self, block: Block) -> None:
        block = sparse.csr_array(block, copy=True)
        block.sum_duplicates()
        block.eliminate_zeros()
        self._indptr.append(self._entries + block.indptr[1:].astype(np.int64))
        self._indices.append(block.indices)
        if self._data:
            self._data.append(block.data)
        self._entries += block.nnz

    def blank(self, n_rows: int) -> Block:
        return sparse.csr_array((n_rows, self._n_columns))

    def close(self) -> dict[str, Any]:
        data = self._data.close() if self._data else None
        matrix = StoredCSR(self._indptr.close(), self._indices.close(), data, self._n_columns)
        write_group(self._location, {"encoding": "csr", "shape": matrix.shape})
        parts = [part.digest.hexdigest() for part in (self._indptr, self._indices, self._data) if part]
        return {
            "shape": matrix.shape,
            "type": data.type if data else None,
            "chunk_rows": matrix.indptr.chunk_rows,
            "entries": self._entries,
            "entry_chunk": matrix.indices.chunk_rows,
            "digest": _digest([self._n_columns, parts]),
        }


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def check_target(target: Location, force: bool) -> bool:
    """Refuse a place where writing would destroy something. Tells whether a finished store is to be replaced."""
    finished = (read_attributes(target) or {}).get("format") == FORMAT
    if finished and not force:
        raise InputError(f"{target}: this data set exists already. Pass --force to replace it.")
    names = [name for name in target.names() if not name.endswith(".partial")]
    if not finished and (target.is_file() or (names and UNFINISHED not in names)):
        raise InputError(
            f"{target}: this exists and is not a shortlist data set, so it is left alone. Choose another name."
        )
    return finished


def write_store(
    target: Location,
    pieces: Iterable[Mapping[str, Block]],
    description: Mapping[str, Any],
    *,
    chunk_rows: int | None = None,
    force: bool = False,
) -> Store:
    """Write a data set. One that is there already stays whole until the new one is.

    Each piece maps names of `ARRAYS` to the next rows; an array that a piece lacks is zero or empty there.
    `description` has the keys of `DESCRIPTION`, and the names of any `NAMED_ARRAYS`; it is read after the last piece.
    """
    if chunk_rows is not None and chunk_rows < 1:
        raise InputError(f"chunk_rows must be at least 1, not {chunk_rows}.")
    replacing = check_target(target, force)
    place = target / _REPLACEMENT if replacing else target
    (place / UNFINISHED).write_bytes(b"")
    _clear(place)
    try:
        _write(place, pieces, description, chunk_rows)
    except BaseException:
        _clear(place)
        (place / UNFINISHED).remove()
        if not place.names():
            place.remove()
        raise
    if replacing:
        (target / UNFINISHED).write_bytes(b"")
        _clear(target)
        for name in (*(name for name in place.names() if name in ARRAYS), METADATA):
            (place / name).move_to(target / name)
    (target / _REPLACEMENT).remove()
    (target / UNFINISHED).remove()
    return open_store(target)


def _clear(place: Location) -> None:
    """Remove what belongs to a data set, and nothing that a user has put beside it."""
    present = place.names()
    for name in (METADATA, *ARRAYS):
        if name in present:
            (place / name).remove()


def _write(
    place: Location, pieces: Iterable[Mapping[str, Block]], description: Mapping[str, Any], chunk_rows: int | None
) -> None:
    writers: dict[str, _DenseWriter | _SparseWriter] = {}
    n_rows = n_known = 0
    for piece in pieces:
        if not (size := piece["X"].shape[0]):
            continue
        chunk_rows = chunk_rows or rows_per_block(row_bytes(piece["X"]))
        for name in piece.keys() - writers.keys():
            writers[name] = _writer(place, name, piece[name], chunk_rows)
            for start in range(0, n_rows, chunk_rows):
                writers[name].append(writers[name].blank(min(chunk_rows, n_rows - start)))
        for name, writer in writers.items():
            writer.append(piece[name] if name in piece else writer.blank(size))
        n_rows += size
        n_known += int(np.sum(piece.get("truth_known", 0)))
    if not writers:
        raise InputError(f"{place}: there are no rows to store.")
    arrays = {name: writers[name].close() for name in ARRAYS if name in writers}
    if n_known == n_rows:
        del arrays["truth_known"]
        (place / "truth_known").remove()
    names = {attribute: description[attribute] for name, attribute in NAMED_ARRAYS.items() if name in arrays}
    digests = {name: array["digest"] for name, array in arrays.items()}
    attributes = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION if names else 1,
        **{name: description[name] for name in DESCRIPTION},
        **names,
        "chunk_rows": chunk_rows,
        "digest": _digest([description["label_names"], digests | names]),
        "arrays": arrays,
    }
    attributes = json.loads(json.dumps(attributes))  # as it will be read, so that the checksum agrees
    write_group(place, attributes | {"checksum": seal(attributes)})


def _writer(place: Location, name: str, like: Block, chunk_rows: int) -> _DenseWriter | _SparseWriter:
    labels = name in LABEL_ARRAYS
    if labels and like.shape[1] > MAX_DENSE_LABELS:
        return _SparseWriter(place / name, sparse.csr_array(like), chunk_rows, labels)
    if sparse.issparse(like) and not labels:
        return _SparseWriter(place / name, like, chunk_rows, labels)
    return _DenseWriter(place / name, to_dense(like[0:0]), chunk_rows, labels)
