"""The interface that every algorithm is written against: functions on blocks of rows, and engines that map them.

An algorithm cuts its rows into `spans` and hands a block function to `build` or `collect`. The current engine runs
it: one block after another by default, or as Dask tasks over stored arrays. The algorithm cannot tell which.
"""

from shortlist._blocks.engine import (
    BLOCK_BYTES,
    Engine,
    Mail,
    build,
    collect,
    current_engine,
    each,
    exchange,
    fixed_spans,
    put,
    spans,
    use_engine,
)
from shortlist._blocks.reductions import column_sums, gather, transpose, whole
from shortlist._blocks.routing import Buckets, Link, bucket, link, reorder
from shortlist._blocks.rows import (
    Block,
    LazyRows,
    Rows,
    block_of,
    concatenate,
    entry_rows,
    is_lazy,
    is_sparse,
    row_bytes,
    to_dense,
    with_values,
)
from shortlist._blocks.views import Mapped, Stacked, Taken, map_rows, stack_rows, take_rows

__all__ = [
    "BLOCK_BYTES",
    "Block",
    "Buckets",
    "Engine",
    "LazyRows",
    "Link",
    "Mail",
    "Mapped",
    "Rows",
    "Stacked",
    "Taken",
    "block_of",
    "bucket",
    "build",
    "collect",
    "column_sums",
    "concatenate",
    "current_engine",
    "each",
    "entry_rows",
    "exchange",
    "fixed_spans",
    "gather",
    "is_lazy",
    "is_sparse",
    "link",
    "map_rows",
    "put",
    "reorder",
    "row_bytes",
    "spans",
    "stack_rows",
    "take_rows",
    "to_dense",
    "transpose",
    "use_engine",
    "whole",
    "with_values",
]
