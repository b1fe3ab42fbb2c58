"""Parquet, a few thousand rows at a time however large its row groups are."""

import tempfile
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from shortlist._readers import limits
from shortlist._readers.header import distinct_names
from shortlist._readers.table import Batch, OpenRequest, Table, damage_reported
from shortlist._readers.values import plain_type

_COLUMNS_AT_ONCE = 32


def tables(path: Path, request: OpenRequest) -> list[Table]:
    with damage_reported(path, "Parquet"), _open(path) as file:
        schema, metadata = file.schema_arrow, file.metadata
        limits.check_limit(path, len(schema), "columns")
        limits.check_limit(path, metadata.num_rows, "rows")
        # pandas stores a data frame's index as further columns.
        index = [name for name in (schema.pandas_metadata or {}).get("index_columns", []) if name in schema.names]
        stored = [name for name in schema.names if name not in index] + index
        step = max(limits.PIECE_BYTES // _row_bytes(file), 1)
    names, notes = distinct_names(str(path), [" ".join(name.split()) for name in stored])
    types = {position: plain_type(schema.field(name).type) for position, name in enumerate(stored)}

    def batches(wanted: Collection[int] | None) -> Iterator[Batch]:
        positions = list(types) if wanted is None else sorted(wanted)
        start = 0
        with damage_reported(path, "Parquet"), _open(path) as file:
            for columns in _columns(file, {stored[at]: types[at] for at in positions}, step):
                yield Batch(
                    np.arange(start, start := start + len(columns[0])), dict(zip(positions, columns, strict=True))
                )

    is_named = len(index) == 1 and not index[0].startswith("__")
    marked = {"id": [len(names) - 1]} if is_named else {}
    table = Table(str(path), names, batches, dict(types), unit="row", n_extra=len(index), marked=marked, notes=notes)
    described = (schema.pandas_metadata or {}).get("columns", [])
    categorical = {column.get("field_name") for column in described if column.get("pandas_type") == "categorical"}
    table.categorical = {position for position, name in enumerate(stored) if name in categorical}
    return [table]


def _open(path: Path) -> pq.ParquetFile:
    # Without a buffer, Arrow reads each column of a row group whole.
    return pq.ParquetFile(path, buffer_size=2**16, pre_buffer=False, page_checksum_verification=True)


def _columns(file: pq.ParquetFile, types: dict[str, pa.DataType], step: int) -> Iterator[list[pa.Array]]:
    """Some rows of the columns at a time."""
    groups = range(file.num_row_groups)
    sizes = [file.metadata.row_group(group).total_byte_size for group in groups]
    if len(types) <= _COLUMNS_AT_ONCE or max(sizes, default=0) <= 4 * limits.PIECE_BYTES:
        yield from (rows.columns for rows in _decoded(file, types, step, groups))
        return
    # Arrow holds a few megabytes of pages for each open column, so wide row groups go through a scratch file.
    names = list(types)
    bundles = [
        {name: types[name] for name in names[first : first + _COLUMNS_AT_ONCE]}
        for first in range(0, len(names), _COLUMNS_AT_ONCE)
    ]
    for group in groups:
        with tempfile.TemporaryFile() as scratch:
            places = [
                [(scratch.tell(), scratch.write(rows.serialize())) for rows in _decoded(file, bundle, step, [group])]
                for bundle in bundles
            ]
            for band in zip(*places, strict=True):
                columns = []
                for bundle, (offset, size) in zip(bundles, band, strict=True):
                    scratch.seek(offset)
                    columns += pa.ipc.read_record_batch(pa.py_buffer(scratch.read(size)), pa.schema(bundle)).columns
                yield columns


def _decoded(
    file: pq.ParquetFile, types: dict[str, pa.DataType], step: int, groups: Iterable[int]
) -> Iterator[pa.RecordBatch]:
    for rows in file.iter_batches(step, row_groups=list(groups), columns=list(types), use_threads=False):
        rows.validate(full=True)
        yield pa.record_batch([rows.column(name).cast(kind) for name, kind in types.items()], names=list(types))


def _row_bytes(file: pq.ParquetFile) -> int:
    """What a row takes once decoded. The columns' own metadata would tell, but Arrow aborts if that is damaged."""
    schema, groups = file.schema_arrow, map(file.metadata.row_group, range(file.num_row_groups))
    varying = [field.name for field in schema if not pa.types.is_primitive(field.type)]
    size = sum(field.type.bit_width // 8 for field in schema if pa.types.is_primitive(field.type))
    for first in range(0, len(varying), _COLUMNS_AT_ONCE):
        for rows in islice(
            file.iter_batches(256, columns=varying[first : first + _COLUMNS_AT_ONCE], use_threads=False), 1
        ):
            size += rows.nbytes // max(len(rows), 1)
    return max(64, size, *(group.total_byte_size // max(group.num_rows, 1) for group in groups))
