"""Data frames: pandas', and any other that converts to Arrow."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from shortlist._readers import limits
from shortlist._readers.header import distinct_names
from shortlist._readers.table import Batch, OpenRequest, Table, damage_reported
from shortlist._readers.values import plain_type

_SOURCE = "The data frame"
_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)


def tables(frame: Any, request: OpenRequest) -> list[Table]:
    with damage_reported(_SOURCE, "a table"):
        if not isinstance(frame, pd.DataFrame):
            frame = pa.table(frame).to_pandas()
        is_sparse = [_is_sparse(dtype) for dtype in frame.dtypes]
        cells = {at: _column(frame.iloc[:, at]) for at in range(frame.shape[1]) if not is_sparse[at]}
        block = sparse.csr_array(frame.loc[:, is_sparse].sparse.to_coo()) if any(is_sparse) else None
        names, notes = distinct_names(_SOURCE, [" ".join(str(name).split()) for name in frame.columns])
        has_ids = frame.index.name is not None and str(frame.index.name) not in names
        if has_ids:
            cells[len(names)] = _column(frame.index.to_series())
            names.append(str(frame.index.name))
    whole = Batch(np.arange(len(frame)), cells, block)
    step = max(limits.PIECE_BYTES * len(frame) // (sum(column.nbytes for column in cells.values()) + 1), 1)

    def batches(wanted: Collection[int] | None) -> Iterator[Batch]:
        return (whole[start : start + step] for start in range(0, len(whole), step))

    return [
        Table(
            _SOURCE,
            names,
            batches,
            {position: column.type for position, column in cells.items()},
            block_dtype=np.dtype(np.float64) if block is None else block.dtype,
            is_sparse=block is not None,
            categorical={at for at, dtype in enumerate(frame.dtypes) if isinstance(dtype, pd.CategoricalDtype)},
            unit="row",
            n_extra=int(has_ids),
            marked={"id": [len(names) - 1]} if has_ids else {},
            notes=notes,
        )
    ]


def _is_sparse(dtype: Any) -> bool:
    return isinstance(dtype, pd.SparseDtype) and dtype.subtype.kind in "biuf" and dtype.fill_value == 0


def _column(series: pd.Series) -> pa.Array:
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    try:
        column = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):  # values of several types
        known = [None if value is None or value is pd.NA or _is_nan(value) else value for value in series]
        if any(isinstance(value, _COLLECTIONS) for value in known):
            column = pa.array([_as_list(value) for value in known], pa.list_(pa.string()))
        else:
            column = pa.array([None if value is None else str(value) for value in known], pa.string())
    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    if pa.types.is_list(column.type) and any(isinstance(value, str) for value in series):  # Arrow spells text out
        column = pa.array([None if _is_nan(value) else _as_list(value) for value in series], pa.list_(pa.string()))
    return column.cast(plain_type(column.type))


def _is_nan(value: Any) -> bool:
    return isinstance(value, float) and np.isnan(value)


def _as_list(value: Any) -> list[str] | None:
    return None if value is None else [str(item) for item in (value if isinstance(value, _COLLECTIONS) else [value])]
