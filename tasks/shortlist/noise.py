"""Add false candidates to true labels, as the papers' experiments do.

A row's draws depend on the seed, its number and the data's size, so noise can be made for any block on its own.
"""

from typing import Any

import numpy as np
from scipy import sparse

from shortlist._blocks import Rows, SparseRows, entry_rows, is_lazy, map_blocks, row_bytes, spans
from shortlist._errors import InputError
from shortlist._labels import encode_candidates
from shortlist._parameters import NONE, integer, number
from shortlist._random import as_seed, below, derive_seed, shuffled_positions, uniform

__all__ = ["false_labels", "partial_labels"]


def partial_labels(y: Any, p: float, r: int, epsilon: float | None = None, random_state: Any = None) -> Any:
    """Make partial-label candidates from true classes (Cour, Sapp and Taskar, JMLR 2011).

    Parameters
    ----------
    y : vector of shape (n_rows,), or 0/1 matrix with one label per row
    p : float
        Exactly round(p * n_rows) rows, drawn at random, get false labels.
    r : int
        How many distinct false labels each of them gets, drawn uniformly.
    epsilon : float, optional
        With r = 1, each class has one designated other class, drawn once. A row's false label is that one with
        probability `epsilon`, and otherwise one of the rest.
    random_state : int, optional

    Returns
    -------
    0/1 matrix of shape (n_rows, n_classes)
        Its columns are the sorted classes, or those of `y`. It is sparse if `y` was.

    Examples
    --------
    >>> partial_labels(["a", "b", "c", "a"], p=0.5, r=1, random_state=0).sum().item()
    6
    """
    number(0, 1).check("p", p)
    integer(0).check("r", r)
    (number(0, 1) | NONE).check("epsilon", epsilon)
    Y, form = encode_candidates(y)
    n, n_classes = Y.shape
    if r >= n_classes:
        raise InputError(f"r = {r} false labels need at least {r + 1} classes, but there are {n_classes}.")
    if epsilon is not None and r != 1:
        raise InputError(f"epsilon chooses one false label per row, so it needs r = 1, not r = {r}.")
    blocks = spans(n, row_bytes(Y) + 64 * r)
    noisy = map_blocks("noise", _partial_block, blocks, Y, round(p * n), r, epsilon, as_seed(random_state))
    return noisy if is_lazy(noisy) else form.like_matrix(noisy.astype(np.int32))


def false_labels(Y: Any, r: int, random_state: Any = None) -> Any:
    """Add to each row of a multi-label matrix `r` of its absent labels, or all of them if it has fewer.

    Parameters
    ----------
    Y : 0/1 matrix of shape (n_rows, n_labels), or one set of labels per row
    r : int
    random_state : int, optional

    Returns
    -------
    0/1 matrix of shape (n_rows, n_labels)
        Sparse if `Y` was.

    Examples
    --------
    >>> false_labels([[1, 0, 0, 0], [1, 1, 1, 0]], r=2, random_state=0).sum(axis=1).tolist()
    [3, 4]
    """
    integer(0).check("r", r)
    Y, form = encode_candidates(Y)
    r = min(r, Y.shape[1])
    noisy = map_blocks("noise", _false_block, spans(Y.shape[0], row_bytes(Y) + 64 * r), Y, r, as_seed(random_state))
    return noisy if is_lazy(noisy) else form.like_matrix(noisy.astype(np.int32))


def _partial_block(span: slice, truth: SparseRows, n_noisy: int, r: int, epsilon: float | None, seed: int) -> Rows:
    Y, rows = truth[span], np.arange(span.start, span.stop)
    for row in np.flatnonzero(np.diff(Y.indptr) != 1)[:1]:
        raise InputError(
            f"Partial-label noise needs exactly one true label per row, but row {rows[row]} has {Y[[row]].nnz}. "
            "For multi-label data, give r alone (false_labels)."
        )
    noisy = shuffled_positions(rows, truth.shape[0], derive_seed(seed, "rows")) < n_noisy
    if epsilon is None:
        return _add_absent(Y, rows, noisy, r, seed)
    classes = np.arange(Y.shape[1])
    partners = (classes + 1 + below(len(classes) - 1, derive_seed(seed, "partner"), classes)) % len(classes)
    with_partner = _with_labels(Y, np.flatnonzero(noisy), partners[Y.indices[noisy]])
    # With two classes the partner is the only other one.
    elsewhere = noisy & (uniform(derive_seed(seed, "coin"), rows) >= epsilon) & (len(classes) > 2)
    unwanted = _with_labels(Y, np.flatnonzero(elsewhere), partners[Y.indices[elsewhere]]) - Y
    return _add_absent(with_partner, rows, elsewhere, 1, seed) - unwanted


def _false_block(span: slice, truth: SparseRows, r: int, seed: int) -> Rows:
    rows = np.arange(span.start, span.stop)
    return _add_absent(truth[span], rows, np.ones(len(rows), dtype=bool), r, seed)


def _add_absent(Y: sparse.csr_array, rows: np.ndarray, chosen: np.ndarray, r: int, seed: int) -> sparse.csr_array:
    """Give the chosen rows r more labels, one draw at a time, without ever holding rows x labels."""
    for draw in range(r):
        absent = Y.shape[1] - np.diff(Y.indptr)
        ranks = below(absent, derive_seed(seed, "label"), rows, draw)
        # The absent label of a given rank lies beyond each present one that has at most that many absent before it.
        owners = entry_rows(Y)
        absent_before = Y.indices - (np.arange(Y.nnz) - Y.indptr[owners])
        labels = ranks + np.bincount(owners[absent_before <= ranks[owners]], minlength=len(rows))
        growing = np.flatnonzero(chosen & (absent > 0))
        Y = _with_labels(Y, growing, labels[growing])
    return Y


def _with_labels(Y: sparse.csr_array, rows: np.ndarray, labels: np.ndarray) -> sparse.csr_array:
    return Y + sparse.csr_array((np.ones(len(rows)), (rows, labels)), shape=Y.shape)
