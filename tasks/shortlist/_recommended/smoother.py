"""Kernel ridge regression on landmarks, block by block, with every row's leave-one-out prediction in closed form.

The kernel's values are rotated once into features U whose Gram matrix is diagonal. After that a fit to any targets,
with any ridge, is one product U'P, and a row's leverage is a weighted sum of its squared features. All blocks are cut
by the data's shape alone, so that float32 rounds alike on every engine.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import blas

from shortlist._blocks import Block, Rows, SparseRows, fixed_spans, gather, map_blocks
from shortlist._random import sample_rows
from shortlist._recommended.kernel import Kernel
from shortlist._recommended.pilot import RIDGES
from shortlist._recommended.scalings import AnyScaling
from shortlist._recommended.totals import total
from shortlist._stored import stored

_JITTER = 1e-4  # on the landmarks' kernel matrix; it must exceed float32's rounding
_PROBE_ROWS = 4096
_PROBE_CELLS = 2**20


@stored("regression", "scaling", "kernel", "coefficients", "intercept")
@dataclass(frozen=True, eq=False)
class Regression:
    """The fitted function: all that prediction needs."""

    scaling: AnyScaling
    kernel: Kernel
    coefficients: np.ndarray  # landmarks x labels
    intercept: np.ndarray

    def predict(self, X: Rows, finish: Callable[[np.ndarray, Any], np.ndarray], settings: Any) -> Rows:
        """`finish(outputs, settings)` for each block of rows."""
        blocks = fixed_spans(X.shape[0], _working_bytes(self.scaling, self.kernel, len(self.intercept)))
        return map_blocks("recommended-predict", _predict, blocks, X, self, finish, settings)


def _predict(span: slice, X: Rows, model: Regression, finish: Callable[..., np.ndarray], settings: Any) -> np.ndarray:
    return finish(model.kernel(model.scaling.apply(X[span])) @ model.coefficients + model.intercept, settings)


def _working_bytes(scaling: AnyScaling, kernel: Kernel, n_labels: int) -> int:
    n_landmarks, n_features = kernel.landmarks.shape
    return 8 * (n_landmarks + 2 * n_labels + (0 if scaling.sparse else 2 * n_features))


@dataclass(frozen=True, eq=False)
class Moments:
    """U'P and the mean of P: all that a fit needs to know of its targets P."""

    products: np.ndarray
    mean: np.ndarray


@dataclass(frozen=True, eq=False)
class RidgeFit:
    """A ridge fit in terms of the rotated features."""

    weights: np.ndarray
    mean: np.ndarray
    shrinkage: np.ndarray  # 1 / (eigenvalue + ridge)
    n_rows: int

    def left_out(self, U: np.ndarray, P: sparse.csr_array) -> np.ndarray:
        """For training rows with targets P, what the fit would predict for each had that row been left out."""
        if self.n_rows == 1:
            return P.toarray()
        leverage = np.einsum("ij,ij,j->i", U, U, self.shrinkage, dtype=np.float32)[:, None] + 1 / self.n_rows
        leverage = np.minimum(leverage.astype(np.float64), 1 - 1e-4)
        return (U @ self.weights + self.mean - leverage * P.toarray()) / (1 - leverage)


class Smoother:
    """The training rows' rotated features, and a bounded sample of them (the probe) on which settings are compared."""

    def __init__(self, X: Rows, scaling: AnyScaling, kernel: Kernel, own: np.ndarray, n_labels: int, seed: int) -> None:
        """`own` is the kernel among the landmarks."""
        self.scaling, self.kernel, self.n_rows = scaling, kernel, X.shape[0]
        blocks = fixed_spans(self.n_rows, _working_bytes(scaling, kernel, 0))
        guess = own.mean(axis=0)
        gram, sums = total("kernel-gram", _gram, blocks, own.nbytes, X, scaling, kernel, guess)
        gram -= np.outer(sums, sums / self.n_rows)
        values, self.basis = linalg.eigh(gram, own + _JITTER * np.eye(len(own)), overwrite_a=True, overwrite_b=True)
        self.eigenvalues, self.center = np.maximum(values, 0), guess + sums / self.n_rows
        rotation = self.basis.astype(np.float32)
        self.features = map_blocks("kernel-features", _rotated, blocks, X, scaling, kernel, self.center, rotation)
        self.blocks = fixed_spans(self.n_rows, 4 * len(own) + 32 * n_labels)
        self.probe = sample_rows(self.n_rows, max(min(_PROBE_ROWS, _PROBE_CELLS // n_labels), 256), seed)
        self._probe_features = gather(self.features, self.probe)

    def moments(self, P: SparseRows) -> Moments:
        size = 8 * len(self.center) * P.shape[1]
        products, sums = total("target-moments", _moments, self.blocks, size, self.features, P)
        return Moments(products, sums / self.n_rows)

    def fit(self, moments: Moments, ridge: float) -> RidgeFit:
        shrinkage = 1 / (self.eigenvalues + ridge)
        weights = (shrinkage[:, None] * moments.products).astype(np.float32)
        return RidgeFit(weights, moments.mean, shrinkage.astype(np.float32), self.n_rows)

    def probe_outputs(self, fit: RidgeFit, P: SparseRows) -> np.ndarray:
        """The probe rows' leave-one-out predictions."""
        return fit.left_out(self._probe_features, gather(P, self.probe))

    def best_ridge(self, moments: Moments, P: SparseRows) -> float:
        """The one of `RIDGES` with the least leave-one-out squared error on the probe; the smallest on a tie."""
        targets = gather(P, self.probe)
        dense = targets.toarray()
        errors = [
            np.square(self.fit(moments, ridge).left_out(self._probe_features, targets) - dense).sum()
            for ridge in RIDGES
        ]
        return float(RIDGES[np.argmin(errors)])

    def update(
        self, name: str, rule: Callable[..., sparse.csr_array], fit: RidgeFit, P: SparseRows, *args: Any
    ) -> Rows:
        """`rule(leave-one-out predictions, P, *args)` for each block of rows."""
        return map_blocks(name, _updated, self.blocks, self.features, P, fit, rule, *args)

    def regression(self, fit: RidgeFit) -> Regression:
        coefficients = self.basis @ fit.weights
        return Regression(self.scaling, self.kernel, coefficients, fit.mean - self.center @ coefficients)


def _gram(span: slice, X: Rows, scaling: AnyScaling, kernel: Kernel, guess: np.ndarray) -> tuple[np.ndarray, ...]:
    """The lower triangle of K'K, and K's column sums, about a guess of its mean."""
    K = kernel(scaling.apply(X[span]), np.float32) - guess
    return blas.dsyrk(1.0, K.T, lower=True), K.sum(axis=0)


def _rotated(
    span: slice, X: Rows, scaling: AnyScaling, kernel: Kernel, center: np.ndarray, rotation: np.ndarray
) -> np.ndarray:
    K = kernel(scaling.apply(X[span]), np.float32)
    K -= center.astype(np.float32)
    return K @ rotation


def _moments(span: slice, features: Rows, P: SparseRows) -> tuple[np.ndarray, np.ndarray]:
    block = P[span]
    return (block.T.astype(np.float32) @ features[span]).T.astype(np.float64), block.sum(axis=0)


def _updated(
    span: slice, features: Rows, P: SparseRows, fit: RidgeFit, rule: Callable[..., Block], *args: Any
) -> Block:
    block = P[span]
    return rule(fit.left_out(features[span], block), block, *args)
