"""Parquet, a few thousand rows at a time however large its row groups are."""

from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from shortlist._readers import limits
from shortlist._readers.header import distinct_names
from shortlist._readers.table import Batch, Request, Table, damage_reported
from shortlist._readers.values import plain_type


def tables(path: Path, request: Request) -> list[Table]:
    with damage_reported(path, "Parquet"), _open(path) as file:
        schema, metadata = file.schema_arrow, file.metadata
        limits.check_limit(path, len(schema), "columns")
        limits.check_limit(path, metadata.num_rows, "rows")
        # pandas stores a data frame's index as further columns.
        index = [name for name in (schema.pandas_metadata or {}).get("index_columns", []) if name in schema.names]
        stored = [name for name in schema.names if name not in index] + index
        step = max(limits.PIECE_BYTES // _row_bytes(metadata), 1)
    names, notes = distinct_names(str(path), [" ".join(name.split()) for name in stored])
    types = {position: plain_type(schema.field(name).type) for position, name in enumerate(stored)}

    def batches(wanted: Collection[int] | None) -> Iterator[Batch]:
        positions = list(types) if wanted is None else sorted(wanted)
        start = 0
        with damage_reported(path, "Parquet"), _open(path) as file:
            for rows in file.iter_batches(step, columns=[stored[at] for at in positions], use_threads=False):
                rows.validate(full=True)
                cells = {at: rows.column(stored[at]).cast(types[at]) for at in positions}
                yield Batch(np.arange(start, start + len(rows)), cells)
                start += len(rows)

    is_named = len(index) == 1 and not index[0].startswith("__")
    marked = {"id": [len(names) - 1]} if is_named else {}
    return [Table(str(path), names, batches, dict(types), unit="row", n_extra=len(index), marked=marked, notes=notes)]


def _open(path: Path) -> pq.ParquetFile:
    # Without a buffer, Arrow reads each column of a row group whole.
    return pq.ParquetFile(path, buffer_size=2**16, pre_buffer=False, page_checksum_verification=True)


def _row_bytes(metadata: pq.FileMetaData) -> int:
    """The most that a row takes on average in any row group, judged by the first few."""
    sizes = [8]
    for group in map(metadata.row_group, range(min(metadata.num_row_groups, 5))):
        columns = [group.column(at) for at in range(group.num_columns)]
        size = sum(
            max(column.total_uncompressed_size, column.num_values * (4 if column.physical_type == "FLOAT" else 8))
            for column in columns
        )
        sizes.append(size // max(group.num_rows, 1))
    return max(sizes)
