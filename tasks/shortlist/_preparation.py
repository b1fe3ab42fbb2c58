"""Fill missing values and scale features, by figures taken from the training rows alone."""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from shortlist._blocks import (
    Block,
    Rows,
    collect,
    entry_rows,
    fixed_spans,
    is_csr,
    is_sparse,
    map_rows,
    row_bytes,
    with_values,
)
from shortlist._parameters import one_of
from shortlist._stored import stored

SCALES = ("none", "minmax", "standard", "unit")


@stored("preparation", "fill", "center", "factor", "offset", "unit")
@dataclass(frozen=True, eq=False)
class Preparation:
    """x -> ((x, or `fill` where it is missing) - `center`) * `factor` + `offset`, then to unit length if `unit`."""

    fill: np.ndarray
    center: np.ndarray | None = None
    factor: np.ndarray | None = None
    offset: np.ndarray | None = None
    unit: bool = False

    def apply(self, X: Rows) -> Rows:
        return map_rows(_prepare, X, args=(self,))


class FeatureSummary(NamedTuple):
    """For each feature, over the values that are not missing."""

    known: np.ndarray
    mean: np.ndarray
    squares: np.ndarray  # the sum of squared distances from the mean
    least: np.ndarray
    most: np.ndarray


def summarize_features(X: Rows) -> FeatureSummary:
    return reduce(_combine, collect("feature-summary", _summarize, fixed_spans(X.shape[0], row_bytes(X)), X))


def fit_preparation(X: Rows, scale: str = "none") -> Preparation:
    """A missing value becomes its feature's mean. A constant feature is not scaled.

    Sparse features are scaled but not shifted, which keeps them sparse and gives the same distances.
    """
    one_of(*SCALES).check("scale", scale)
    summary = summarize_features(X)
    if scale in ("none", "unit"):
        return Preparation(summary.mean, unit=scale == "unit")
    varies, shift = summary.most > summary.least, not is_sparse(X)
    if scale == "minmax":
        factor = 1 / np.where(varies, summary.most - summary.least, 1)
        offset = -np.where(summary.known > 0, summary.least, 0) * factor
        return Preparation(summary.mean, factor=factor, offset=offset if shift else None)
    spread = np.sqrt(summary.squares / X.shape[0])
    return Preparation(summary.mean, summary.mean if shift else None, 1 / np.where(varies & (spread > 0), spread, 1))


def _summarize(span: slice, X: Rows) -> FeatureSummary:
    block = X[span]
    n, d = block.shape
    if is_csr(block):
        present = ~np.isnan(block.data)
        columns, values = block.indices[present], block.data[present].astype(np.float64)
        zeros = n - np.bincount(block.indices, minlength=d)
        known = zeros + np.bincount(columns, minlength=d)
        mean = np.bincount(columns, values, minlength=d) / np.maximum(known, 1)
        squares = np.bincount(columns, (values - mean[columns]) ** 2, minlength=d) + zeros * mean**2
        least, most = np.where(zeros > 0, 0, np.inf), np.where(zeros > 0, 0, -np.inf)
        np.minimum.at(least, columns, values)
        np.maximum.at(most, columns, values)
        return FeatureSummary(known, mean, squares, least, most)
    missing = np.isnan(block)
    centered = block.astype(np.float64)
    centered[missing] = 0
    known = n - missing.sum(axis=0)
    mean = centered.sum(axis=0) / np.maximum(known, 1)
    centered -= mean
    centered[missing] = 0
    least, most = np.fmin.reduce(block, axis=0, initial=np.inf), np.fmax.reduce(block, axis=0, initial=-np.inf)
    squares = np.einsum("ij,ij->j", centered, centered)
    return FeatureSummary(known, mean, squares, least.astype(np.float64), most.astype(np.float64))


def _combine(a: FeatureSummary, b: FeatureSummary) -> FeatureSummary:
    """Chan, Golub and LeVeque's update, which stays accurate under a large common offset."""
    known = a.known + b.known
    gap, share = b.mean - a.mean, b.known / np.maximum(known, 1)
    squares = a.squares + b.squares + gap**2 * a.known * share
    return FeatureSummary(
        known, a.mean + gap * share, squares, np.minimum(a.least, b.least), np.maximum(a.most, b.most)
    )


def _prepare(block: Block, preparation: Preparation) -> Block:
    if is_csr(block) and (preparation.center is not None or preparation.offset is not None):
        block = block.toarray()
    is_sparse = is_csr(block)
    values, columns = (block.data, block.indices) if is_sparse else (block, slice(None))
    if np.isnan(values.min(initial=0)):
        values = np.where(np.isnan(values), preparation.fill[columns].astype(values.dtype), values)
    steps = ((np.subtract, preparation.center), (np.multiply, preparation.factor), (np.add, preparation.offset))
    for operation, figures in steps:
        if figures is not None:
            values = operation(values, figures[columns].astype(values.dtype))
    block = with_values(block, values) if is_sparse else values
    return unit_rows(block) if preparation.unit else block


def unit_rows(block: Block) -> Block:
    """Each row divided by its length. A row of zeros stays."""
    # Squares are added in the order of the features, so that dense and sparse rows get the same bits.
    if is_csr(block):
        rows = entry_rows(block)
        lengths = np.sqrt(np.bincount(rows, block.data.astype(np.float64) ** 2, minlength=block.shape[0]))
        return with_values(block, block.data / np.where(lengths > 0, lengths, 1).astype(block.dtype)[rows])
    lengths = np.empty(len(block))
    for span in fixed_spans(len(block), 64 * block.shape[1]):
        lengths[span] = np.sqrt(np.square(block[span], dtype=np.float64).cumsum(axis=1)[:, -1])
    return block / np.where(lengths > 0, lengths, 1).astype(block.dtype)[:, None]
