"""Iterate confidences over a graph, a block of rows at a time. The loop and its stopping rule live here alone."""

from collections.abc import Callable
from math import sqrt
from typing import Any

import numpy as np
from numba import njit
from scipy import sparse

from shortlist._blocks import (
    BLOCK_BYTES,
    Link,
    Rows,
    block_of,
    build,
    column_sums,
    is_lazy,
    link,
    map_rows,
    row_bytes,
    spans,
    with_values,
)
from shortlist._numerics.candidates import normalized
from shortlist._numerics.products import edge_matrix, masked_product


def iterate(
    name: str, step: Callable[..., np.ndarray], edges: Rows, P: Rows, *args: Any, max_iter: int, tol: float
) -> tuple[Rows, list[float]]:
    """Repeat `step` until P moves by less than `tol`. Returns the last P and the norm of each round's change.

    `step(edges, neighbors, own, *args)` gives the new values of a block of P, from the block's edges, the rows
    of P that they point to, and the block itself.
    """
    n = P.shape[0]
    blocks = [slice(0, n)]  # in memory a round makes nothing larger than P, so cutting would only copy
    if is_lazy(P) or is_lazy(edges):
        # A block holds its edges and a row of P for each, but never more than all of P.
        fetched = row_bytes(P) * row_bytes(edges) / 12 if n * row_bytes(P) > BLOCK_BYTES else 0
        blocks = spans(n, row_bytes(edges) + row_bytes(P) + fetched)
        P = build(f"{name}-start", _stored, blocks, P)
    changes: list[float] = []
    while len(changes) < max_iter and not (changes and changes[-1] < tol):
        P, moved = build(f"{name}-round", _round, blocks, step, link(name, edges, P, blocks), *args)
        changes.append(sqrt(column_sums(moved)))
    return P, changes


def _stored(span: slice, P: Rows) -> sparse.csr_array:
    return P[span]


def _round(
    span: slice, step: Callable[..., np.ndarray], graph: Link, *args: Any
) -> tuple[sparse.csr_array, np.ndarray]:
    edges, neighbors = graph.read(span)
    own = block_of(graph.source, span)
    values = step(edges, neighbors, own, *args)
    return with_values(own, values), _squared_changes(own.indptr, own.data, values)


@njit(cache=True, nogil=True)
def _squared_changes(starts: np.ndarray, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    changes = np.zeros(len(starts) - 1)
    for row in range(len(changes)):
        for entry in range(starts[row], starts[row + 1]):
            changes[row] += (new[entry] - old[entry]) ** 2
    return changes


def propagate(
    indices: Rows, weights: Rows, Y: Rows, alpha: float, *, max_iter: int, tol: float, spread: bool = True
) -> tuple[Rows, list[float]]:
    """IPAL's label propagation along weighted edges, ending with class-mass normalisation.

    Each row starts from its candidates, which share a confidence of 1 if `spread` and otherwise have 1 each.
    """
    n = Y.shape[0]
    edges = build("propagation-graph", _edges, spans(n, 32 * indices.shape[1]), indices, weights, n)
    start = map_rows(normalized, Y) if spread else Y
    P, changes = iterate("propagation", _propagation_step, edges, start, alpha, spread, max_iter=max_iter, tol=tol)
    before, after = column_sums(start), column_sums(P)
    return map_rows(_scale_columns, P, args=(before / np.where(after > 0, after, 1),)), changes


def _edges(span: slice, indices: Rows, weights: Rows, n: int) -> sparse.csr_array:
    edges = edge_matrix(indices[span], weights[span], n).copy()
    edges.eliminate_zeros()
    return edges


def _propagation_step(
    edges: sparse.csr_array, neighbors: sparse.csr_array, own: sparse.csr_array, alpha: float, spread: bool
) -> np.ndarray:
    # A row with one candidate ends at 1 whatever its neighbours say.
    return _mix(own.indptr, masked_product(edges, neighbors, own, least_entries=2), alpha, spread)


@njit(cache=True, nogil=True)
def _mix(starts: np.ndarray, votes: np.ndarray, alpha: float, spread: bool) -> np.ndarray:
    for row in range(len(starts) - 1):
        first, last = starts[row], starts[row + 1]
        prior = (1 - alpha) / (max(last - first, 1) if spread else 1)
        total = 0.0
        for entry in range(first, last):
            votes[entry] = alpha * votes[entry] + prior
            total += votes[entry]
        for entry in range(first, last):
            votes[entry] /= total
    return votes


def _scale_columns(P: sparse.csr_array, factors: np.ndarray) -> sparse.csr_array:
    return with_values(P, P.data * factors[P.indices])
