"""`rebalance`: the given rows, unchanged, and then a sampler's new ones, each marked with the row that it came from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from shortlist._blocks import (
    Block,
    Rows,
    compute,
    entry_rows,
    fixed_spans,
    map_rows,
    reorder,
    row_bytes,
    scatter,
    take_rows,
    to_dense,
    with_values,
)
from shortlist._errors import InputError
from shortlist._readers import LIMITS
from shortlist._toolkit import Preparation, fit_preparation
from shortlist_pipeline._engines.placement import oversampled_growth
from shortlist_pipeline._labeling.data import ROW_FIELDS, Data, has_truth
from shortlist_pipeline._labeling.label_table import label_cells, row_names
from shortlist_pipeline._labeling.training import blank_rows, has_several_true_labels, training_part
from shortlist_pipeline._labeling.workspace import Workspace, in_one_task
from shortlist_pipeline._messages import counted, log
from shortlist_pipeline._outputs.tables import REBALANCED_COLUMNS, SUFFIXES, check_table_target, suffix_of, write_table
from shortlist_pipeline._store import Location, write_store
from shortlist_pipeline._store.writing import check_target


@dataclass(frozen=True, eq=False)
class _Part:
    """The given rows or the new ones."""

    data: Data
    is_new: bool
    origin: Rows


def check_rebalance_target(out: Location, force: bool) -> None:
    if suffix_of(out) in SUFFIXES:
        check_table_target(out, force)
    elif suffix_of(out) in ("", ".zarr"):
        check_target(out, force)
    else:
        raise InputError(f"{out}: end the name in .zarr for a store, or in .csv or .parquet for a table.")


def rebalance(
    source: str, reading: dict[str, Any], sampler: Any, scale: str, out: Location, force: bool, workspace: Workspace
) -> str:
    """Write the store or the table. Returns a line for the user."""
    data, is_table = training_part(workspace.open(source, reading, oversampled_growth)), suffix_of(out) in SUFFIXES
    if has_several_true_labels(data):
        raise InputError(f"{source}: some rows have several true labels, and the samplers need data with one per row.")
    if is_table and data.X.shape[1] + 6 > LIMITS["columns"]:
        raise InputError(f"{out}: {data.X.shape[1]:,} features are too many for a table. End the name in .zarr.")
    if not is_table:
        workspace.require_access(writable=workspace.out_folder)
    parts = (_Part(data, False, scatter(np.arange(data.n_rows))), _new_rows(data, sampler, scale))
    if is_table:
        write_table(out, _tables(parts), force)
    else:
        in_one_task("write-store", _write_store, out, parts, force, workspace.chunk_rows)
    return f"Added {counted(parts[1].origin.shape[0], 'new row')} to {counted(data.n_rows, 'given row')}."


def _new_rows(data: Data, sampler: Any, scale: str) -> _Part:
    used = np.flatnonzero(~blank_rows(data))
    if len(used) < data.n_rows:
        log.info("Kept, but used for nothing: %s (no candidate).", counted(data.n_rows - len(used), "blank row"))
    given = data.take(used)
    preparation = fit_preparation(given.X, scale)
    X, Y = sampler.fit_resample(preparation.apply(given.X), given.candidates)
    new = range(given.n_rows, X.shape[0])
    X, Y, origin = take_rows(X, new), take_rows(Y, new), take_rows(sampler.origin_, new)
    if scale != "none" and len(new):
        X = map_rows(_in_own_units, X, reorder("own-units", given.X, origin), args=(preparation,))
    rows = Data(data.source, data.label_names, data.feature_names, data.schema, data.notes, X, Y)
    return _Part(rows, True, scatter(used[compute(origin)]))


def _in_own_units(new: Block, sources: Block, preparation: Preparation) -> Block:
    """Each row's step from its source is scaled back, so what a new row shares with its source stays exact."""
    filled = Preparation(preparation.fill).apply(sources)
    step = new - preparation.apply(sources)
    if preparation.factor is None:  # rows were scaled to unit length
        lengths = np.sqrt((filled * filled).sum(axis=1))
        sizes = lengths[entry_rows(step)] if sparse.issparse(step) else lengths[:, None]
    else:
        sizes = 1 / (preparation.factor[step.indices] if sparse.issparse(step) else preparation.factor)
    sizes = sizes.astype(step.dtype)
    return filled + (with_values(step, step.data * sizes) if sparse.issparse(step) else step * sizes)


def _blocks(parts: tuple[_Part, _Part], bytes_per_row: float) -> Iterator[tuple[int, _Part]]:
    """Each block, after the number of its first row. A new row has its source's id, group and fold, and no truth."""
    given, start = parts[0].data, 0
    names = {name: rows[:] for name in ("ids", "groups", "folds") if (rows := getattr(given, name)) is not None}
    for part in parts:
        n_rows = part.origin.shape[0]
        for span in fixed_spans(n_rows, bytes_per_row) if n_rows else ():
            origin = part.origin[span]
            block = replace(part.data.block(span), **{name: values[origin] for name, values in names.items()})
            yield start, _Part(block, part.is_new, origin)
            start += len(origin)


def _write_store(out: Location, parts: tuple[_Part, _Part], force: bool, chunk_rows: int | None) -> None:
    given = parts[0].data

    def pieces() -> Iterator[dict[str, Block]]:
        for start, part in _blocks(parts, row_bytes(given.X) + row_bytes(given.candidates)):
            block = part.data
            piece = {name: rows for name in ROW_FIELDS if (rows := getattr(block, name)) is not None}
            if given.truth is not None:
                piece["truth_known"] = has_truth(block)
            if part.is_new and block.ids is not None:
                piece["ids"] = np.array([f"{name}#{row}" for row, name in enumerate(block.ids, start)], dtype=object)
            yield piece | {"origin": part.origin, "is_new": np.full(block.n_rows, part.is_new)}

    description = {name: getattr(given, name) for name in ("label_names", "feature_names", "schema", "notes")}
    write_store(out, pieces(), description, chunk_rows=chunk_rows, force=force)


def _tables(parts: tuple[_Part, _Part]) -> Iterator[pa.Table]:
    given = parts[0].data
    features = given.feature_names or [f"x{at}" for at in range(given.X.shape[1])]
    for _, part in _blocks(parts, 32 * len(features) + 16 * row_bytes(given.candidates)):
        block = part.data
        columns = {"candidates": label_cells(block.candidates, given.label_names)}
        if given.truth is not None:
            truth = sparse.csr_array(block.candidates.shape) if block.truth is None else block.truth
            columns["truth"] = label_cells(truth, given.label_names)
        for name, rows in (("shortlist_group", block.groups), ("shortlist_fold", block.folds)):
            if rows is not None:
                columns[name] = row_names(rows, slice(None))
        sources = row_names(None, part.origin) if block.ids is None else row_names(block.ids, slice(None))
        columns |= zip(REBALANCED_COLUMNS, (pa.array(np.full(block.n_rows, part.is_new)), sources), strict=True)
        values = [pa.array(column, from_pandas=True) for column in to_dense(block.X).T]
        yield pa.table([*values, *columns.values()], names=[*features, *columns])
