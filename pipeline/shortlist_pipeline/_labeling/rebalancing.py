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
from shortlist._metric_table import SINGLE
from shortlist._readers import LIMITS
from shortlist._toolkit import Preparation
from shortlist_pipeline._engines.placement import oversampled_growth
from shortlist_pipeline._labeling.fitting import training_part
from shortlist_pipeline._labeling.label_table import label_cells, row_names
from shortlist_pipeline._labeling.options import Options
from shortlist_pipeline._labeling.workspace import Workspace, in_one_task
from shortlist_pipeline._messages import counted, log
from shortlist_pipeline._outputs.tables import REBALANCED_COLUMNS, SUFFIXES, check_table_target, suffix_of
from shortlist_pipeline._store import Location, write_store
from shortlist_pipeline._store.writing import check_target
from shortlist_pipeline._training.examples import DESCRIPTION, Examples
from shortlist_pipeline._training.methods import find_sampler, make_sampler
from shortlist_pipeline._training.training import blank_rows, prepare


@dataclass(frozen=True, eq=False)
class _Part:
    """The given rows or the new ones."""

    data: Examples
    is_new: bool
    origin: Rows


def _check_target(out: Location, force: bool) -> None:
    if suffix_of(out) in SUFFIXES:
        check_table_target(out, force)
    elif suffix_of(out) in ("", ".zarr"):
        check_target(out, force)
    else:
        raise InputError(f"{out}: end the name in .zarr for a store, or in .csv or .parquet for a table.")


def rebalance(source: Any, *, keep_table: bool = False, **given: Any) -> tuple[str, pa.Table | None]:
    """A line for the user, and the table if it is to be kept. With `out` it is written, or else a store is."""
    options = Options.of(given, "sampling", "set", "scale", "seed", "neighbors")
    workspace = Workspace(source, options, _check_target)
    method, out = options.with_settings(find_sampler(options.sampling)), workspace.out
    sampler = make_sampler(method, seed=options.seed, neighbors=options.neighbors)
    store, table = None if out is None or suffix_of(out) in SUFFIXES else out, None
    with workspace:
        data = training_part(workspace.open(oversampled_growth))
        if data.has_several_true_labels():
            raise InputError(f"{data.source}: some rows have several true labels, and the samplers need one per row.")
        if not store and data.X.shape[1] + 6 > LIMITS["columns"]:
            raise InputError(f"{data.X.shape[1]:,} features are too many for a table. Give --out a name in .zarr.")
        if store:
            workspace.require_access(writable=Location(store.url.rpartition("/")[0] or "/"))
        parts = (_Part(data, False, scatter(np.arange(len(data)))), _new_rows(data, sampler, options.scale))
        if store:
            in_one_task("write-store", _write_store, store, parts, options.force, options.chunk_rows)
        else:
            table = workspace.deliver(_tables(parts), keep_table)
    return f"Added {counted(parts[1].origin.shape[0], 'new row')} to {counted(len(data), 'given row')}.", table


def _new_rows(data: Examples, sampler: Any, scale: str) -> _Part:
    used = np.flatnonzero(~blank_rows(data, SINGLE))
    if len(used) < len(data):
        log.info("Kept, but used for nothing: %s (no candidate).", counted(len(data) - len(used), "blank row"))
    rows = prepare(data, SINGLE, scale).replenished(sampler)
    new = range(len(used), rows.X.shape[0])
    X, Y, origin = take_rows(rows.X, new), take_rows(rows.Y, new), take_rows(rows.sampler.origin_, new)
    if scale != "none" and len(new):
        X = map_rows(_in_own_units, X, reorder("own-units", data.take(used).X, origin), args=(rows.preparation,))
    added = Examples(data.source, X, Y, **{name: getattr(data, name) for name in DESCRIPTION})
    return _Part(added, True, scatter(used[compute(origin)]))


def _in_own_units(new: Block, sources: Block, preparation: Preparation) -> Block:
    """Each row's step from its source is scaled back, so what a new row shares with its source stays exact."""
    filled = Preparation(preparation.fill).apply(sources)[:]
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
            piece = block.rows
            if given.truth is not None:
                piece["truth_known"] = block.has_truth()
            if part.is_new and block.ids is not None:
                piece["ids"] = np.array([f"{name}#{row}" for row, name in enumerate(piece["ids"], start)], dtype=object)
            yield piece | {"origin": part.origin, "is_new": np.full(len(block), part.is_new)}

    description = {name: getattr(given, name) for name in DESCRIPTION}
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
        sources = row_names(None, part.origin[:]) if block.ids is None else row_names(block.ids, slice(None))
        columns |= zip(REBALANCED_COLUMNS, (pa.array(np.full(len(block), part.is_new)), sources), strict=True)
        values = [pa.array(column, from_pandas=True) for column in to_dense(block.X).T]
        yield pa.table([*values, *columns.values()], names=[*features, *columns])
