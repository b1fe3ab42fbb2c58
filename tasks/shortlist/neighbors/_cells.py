"""Approximate search at a cost near linear in rows.

Centres are found by k-means on a sample. Each row joins the cells of its three nearest centres, each cell is searched
as one task, and a row's lists are merged. New rows visit the same cells. All of it follows from the data and the seed.
"""

import warnings
from dataclasses import dataclass
from math import ceil

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from shortlist._blocks import (
    BLOCK_BYTES,
    Block,
    Buckets,
    Mail,
    Rows,
    bucket,
    build,
    collect,
    exchange,
    fixed_spans,
    reorder,
    row_bytes,
    spans,
    to_dense,
    whole,
)
from shortlist._blocks.engine import Parcel
from shortlist._blocks.rows import runs
from shortlist._random import below, derive_seed, sample_rows
from shortlist.neighbors._descent import descend
from shortlist.neighbors._distances import NOT_FOUND, Neighbors, keep_nearest, without_self
from shortlist.neighbors._exact import nearest, scan

CELLS_PER_ROW = 3
MOST_CELL_ROWS = 2**15
_SAMPLE_PER_CELL = 48
_SPLITTING_ROUNDS = 6


@dataclass(frozen=True, eq=False)
class Cells:
    """Which rows are searched together. A cell that is still too large after splitting is dealt into parts."""

    centers: np.ndarray
    parts: np.ndarray  # for each centre
    members: Rows  # for each row, the parts that it belongs to

    @property
    def n_parts(self) -> int:
        return int(self.parts.sum())


def partition(X: Rows, seed: int) -> Cells:
    n = X.shape[0]
    capacity = int(min(MOST_CELL_ROWS, max(2 * BLOCK_BYTES / row_bytes(X), 2**10)))
    blocks = spans(n, row_bytes(X))
    if n <= capacity:
        centers = np.zeros((1, X.shape[1]), dtype=X.dtype)
    else:
        n_cells = ceil(2 * CELLS_PER_ROW * n / capacity)
        size = int(max(4 * n_cells, min(max(_SAMPLE_PER_CELL * n_cells, 2**12), 4 * BLOCK_BYTES / row_bytes(X))))
        sample = reorder("sample-rows", X, sample_rows(n, size, derive_seed(seed, "sample")))
        most = capacity * sample.shape[0] / n
        centers = whole(build("find-cells", _find_centers, [slice(0, 0)], sample, n_cells, most, seed, shared=True))
    nearest_centers = build("assign-cells", _nearest_centers, blocks, X, centers, shared=True)
    sizes = sum(collect("count-cells", _cell_sizes, fixed_spans(n, 32), nearest_centers, len(centers)))
    parts = np.maximum(np.ceil(sizes / (1.5 * capacity)), 1).astype(np.int64)
    return Cells(centers, parts, build("deal-cells", _deal, spans(n, 32), nearest_centers, parts, seed))


def _find_centers(_: slice, sample: Rows, n_cells: int, most: float, seed: int) -> np.ndarray:
    """k-means, after which a centre that would draw more than `most` of the sample is replaced by several."""
    sample = sample[:]
    centers = _k_means(sample, n_cells, seed)
    for _round in range(_SPLITTING_ROUNDS):
        joined = nearest(sample, centers, CELLS_PER_ROW)[0]
        loads = np.bincount(joined.ravel(), minlength=len(centers))
        own = np.bincount(joined[:, 0], minlength=len(centers))
        crowded = np.flatnonzero((loads > most) & (own > 1))
        if not len(crowded) or len(centers) > 4 * n_cells:
            break
        pieces = [
            _k_means(sample[np.flatnonzero(joined[:, 0] == cell)], ceil(loads[cell] / most), seed) for cell in crowded
        ]
        centers = np.vstack([np.delete(centers, crowded, axis=0), *pieces])
    return centers


def _k_means(rows: Block, n_centers: int, seed: int) -> np.ndarray:
    model = KMeans(min(n_centers, rows.shape[0]), init="random", n_init=1, max_iter=12, random_state=seed % 2**32)
    # One thread, because sums round differently with more. Copies of one row make fewer centres, which is harmless.
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return np.unique(model.fit(_with_int32_indices(rows)).cluster_centers_, axis=0)


def _with_int32_indices(rows: Block) -> Block:
    if isinstance(rows, np.ndarray):
        return rows
    return type(rows)((rows.data, rows.indices.astype(np.int32), rows.indptr.astype(np.int32)), shape=rows.shape)


def _nearest_centers(span: slice, X: Rows, centers: np.ndarray) -> np.ndarray:
    block = X[span]
    if len(centers) == 1:
        return np.zeros((block.shape[0], 1), dtype=np.int64)
    pieces = fixed_spans(block.shape[0], row_bytes(centers))
    return np.vstack([nearest(to_dense(block[piece]), centers, CELLS_PER_ROW)[0] for piece in pieces])


def _cell_sizes(span: slice, nearest_centers: Rows, n_cells: int) -> np.ndarray:
    return np.bincount(nearest_centers[span].ravel(), minlength=n_cells)


def _deal(span: slice, nearest_centers: Rows, parts: np.ndarray, seed: int) -> np.ndarray:
    cells = nearest_centers[span]
    rows = np.arange(span.start, span.stop)[:, None]
    return (np.cumsum(parts) - parts)[cells] + below(parts[cells], seed, rows, cells)


def _visit(span: slice, queries: Rows, centers: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """A new row visits the first part of each of its cells, whatever its place among the new rows."""
    return (np.cumsum(parts) - parts)[_nearest_centers(span, queries, centers)]


def search_rows(X: Rows, cells: Cells, k: int, seed: int) -> tuple[Rows, Rows]:
    blocks = spans(X.shape[0], max(row_bytes(X), 16 * CELLS_PER_ROW * k))
    rows = bucket("fill-cells", X, cells.members)
    found = exchange("pynndescent", _descend_cell, range(cells.n_parts), rows, k + 1, seed, blocks[0].stop)
    return build("merge-neighbors", _merge_own, blocks, found, X, k, shared=True)


def search_queries(queries: Rows, X: Rows, cells: Cells, k: int) -> tuple[Rows, Rows]:
    blocks = spans(queries.shape[0], max(row_bytes(queries), 16 * CELLS_PER_ROW * k))
    visits = build("assign-cells", _visit, blocks, queries, cells.centers, cells.parts)
    rows, visitors = bucket("fill-cells", X, cells.members), bucket("visit-cells", queries, visits)
    found = exchange("search-cells", _query_cell, range(cells.n_parts), rows, visitors, k, blocks[0].stop)
    return build("merge-neighbors", _merge, blocks, found, queries, X, k, shared=True)


def _descend_cell(part: int, rows: Buckets, k: int, seed: int, block_rows: int) -> dict[int, Parcel]:
    members, block = rows.read(part)
    return _address(members, members, descend(block, k, derive_seed(seed, "cell", part)), k, block_rows)


def _query_cell(part: int, rows: Buckets, visitors: Buckets, k: int, block_rows: int) -> dict[int, Parcel]:
    """A cell is small enough that measuring all of it costs less than a walk on pynndescent's graph."""
    askers, queries = visitors.read(part)
    if not len(askers):
        return {}
    members, block = rows.read(part)
    return _address(askers, members, nearest(queries, block, k), k, block_rows)


def _address(askers: np.ndarray, members: np.ndarray, found: Neighbors, k: int, block_rows: int) -> dict[int, Parcel]:
    """A cell's findings, in the numbering of all rows and k wide, for the blocks that the askers are in."""
    indices, distances = np.full((len(askers), k), NOT_FOUND), np.full((len(askers), k), np.inf)
    width = found[0].shape[1]
    indices[:, :width] = np.append(members, NOT_FOUND)[np.minimum(found[0], len(members))]
    distances[:, :width] = found[1]
    return {
        block * block_rows: (askers[stretch], indices[stretch], distances[stretch])
        for block, stretch in runs(askers // block_rows)
    }


def _merge(span: slice, found: Mail, queries: Rows, X: Rows, k: int) -> Neighbors:
    nothing = (np.zeros(0, dtype=np.int64), np.zeros((0, k), dtype=np.int64), np.zeros((0, k)))
    askers, indices, distances = found.joined(span.start) or nothing
    indices, distances = keep_nearest(askers - span.start, indices, distances, span.stop - span.start, k)
    short = np.flatnonzero(indices[:, -1] == NOT_FOUND)
    if len(short):  # outliers whose cells are tiny, or rows that pynndescent gave up on
        indices[short], distances[short] = scan(queries[span.start + short], X, k)
    return indices, distances


def _merge_own(span: slice, found: Mail, X: Rows, k: int) -> Neighbors:
    return without_self(_merge(span, found, X, X, k + 1), np.arange(span.start, span.stop))
