"""Choose the scaling, the kernel's width, the features' weights and the number of landmarks on a bounded sample."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import lapack

from shortlist._blocks import Block
from shortlist._recommended.kernel import fit_kernel, gaussian
from shortlist._recommended.scalings import AnyScaling, RobustScaling, scalings_to_try

PILOT_ROWS = 1000
RIDGES = 10.0 ** np.arange(-2.5, 2.25, 0.5)

_TRIAL_ROWS = 600
_NARROWER_WIDTHS = (1 / 3, 1 / 9)
_SHARE_OF_ERROR, _SHARE_OF_EXPLAINED = 0.15, 0.5
_MOST_RELEVANCE_STEPS = 3
_RELEVANCE_EVIDENCE = 1.0  # standard errors
_LEAST_ROWS_FOR_RELEVANCE = 40
_GRADIENT_TARGETS = 16


@dataclass(frozen=True, eq=False)
class Geometry:
    """What the pilot chose."""

    scaling: AnyScaling
    width: float
    relevance: np.ndarray  # a weight for each feature, of mean square 1
    relevance_steps: int
    freedom: float  # the effective degrees of freedom that all the rows are expected to support


class KernelScore(NamedTuple):
    errors: np.ndarray  # each row's squared leave-one-out error
    ridge: float
    freedom: float


def choose_geometry(sample: Block, targets: sparse.csr_array, n_rows: int) -> Geometry:
    """The geometry in which `targets` are best predicted. `sample` is some of the `n_rows`, in random order."""
    T = _compressed(targets)
    head, head_targets = sample[:_TRIAL_ROWS], T[:_TRIAL_ROWS]
    variation = float(np.square(head_targets - head_targets.mean(axis=0)).sum())
    trials = [(try_kernel(scaling.apply(head), head_targets, 1.0), scaling) for scaling in scalings_to_try(sample)]
    best, scaling = min(trials, key=lambda pair: np.float32(pair[0].errors.sum()))  # the first if only rounding differs
    if isinstance(trials[0][1], RobustScaling) and not _clearly_better(best, trials[0][0], variation):
        best, scaling = trials[0]
    scaled, width = scaling.apply(sample), 1.0
    for narrower in _NARROWER_WIDTHS:
        trial = try_kernel(scaled[:_TRIAL_ROWS], head_targets, narrower)
        if not _clearly_better(trial, best, variation):
            break
        best, width = trial, narrower
    steps = 0 if scaling.sparse else _useful_relevance_steps(scaled, T, width, best.ridge)
    relevance = np.ones(sample.shape[1])
    for _ in range(steps):
        relevance = reweigh(scaled, T, relevance, width, best.ridge)
    return Geometry(scaling, width, relevance, steps, best.freedom * np.sqrt(n_rows / head.shape[0]))


def _clearly_better(trial: KernelScore, default: KernelScore, variation: float) -> bool:
    """Whether the gain is both significant and large, against the error or against what the default explains.

    A small gain may come from copying the false candidates of near duplicates, and then does harm.
    """
    gains, error = default.errors - trial.errors, default.errors.sum()
    large = min(_SHARE_OF_ERROR * error, _SHARE_OF_EXPLAINED * (variation - error))
    return bool(gains.sum() > max(large, _standard_errors(gains, 2), 1e-6 * variation))


def _standard_errors(gains: np.ndarray, count: float) -> float:
    return float(count * np.sqrt(len(gains)) * gains.std())


def _compressed(targets: sparse.csr_array) -> np.ndarray:
    """The centred targets on their principal axes, largest first: squared errors stay, and columns are at most rows."""
    used = targets[:, np.unique(targets.indices)]
    if used.shape[1] <= used.shape[0]:
        centered = used.toarray() - used.sum(axis=0) / used.shape[0]
        return centered @ np.linalg.eigh(centered.T @ centered)[1][:, ::-1]
    values, vectors = np.linalg.eigh(_double_centered((used @ used.T).toarray()))
    return (vectors * np.sqrt(np.maximum(values, 0)))[:, ::-1]


def _double_centered(K: np.ndarray) -> np.ndarray:
    means = K.mean(axis=0)
    return K - means - means[:, None] + means.mean()


def try_kernel(scaled: Block, T: np.ndarray, width: float) -> KernelScore:
    """Exact kernel ridge regression with an intercept, at the one of `RIDGES` with the least leave-one-out error."""
    n = len(T)
    if n < 3:
        return KernelScore(np.zeros(n), 1.0, 1.0)
    values, vectors = linalg.eigh(_double_centered(fit_kernel(scaled, width)(scaled)), driver="evd")
    values, centered = np.maximum(values, 0), T - T.mean(axis=0)
    moments, squares = vectors.T @ centered, vectors**2
    trials = []
    for ridge in RIDGES:
        kept = values / (values + ridge)
        residuals = (centered - vectors @ (kept[:, None] * moments)) / (1 - 1 / n - squares @ kept)[:, None]
        trials.append(KernelScore(np.square(residuals).sum(axis=1), float(ridge), float(kept.sum())))
    return min(trials, key=lambda trial: trial.errors.sum())


def _errors_at(scaled: np.ndarray, T: np.ndarray, relevance: np.ndarray, width: float, ridge: float) -> np.ndarray:
    """Each row's squared leave-one-out error at one ridge, which needs no eigendecomposition."""
    K = fit_kernel(scaled, width, relevance)(scaled) + 1  # the constant stands for an intercept
    root = lapack.dtrtri(linalg.cholesky(K + ridge * np.eye(len(K)), lower=True), lower=True)[0]
    return np.square(root.T @ (root @ T)).sum(axis=1) / np.square(root).sum(axis=0) ** 2


def reweigh(scaled: np.ndarray, T: np.ndarray, relevance: np.ndarray, width: float, ridge: float) -> np.ndarray:
    """Weights in proportion to the root mean square slope, along each feature, of a Gaussian ridge fit to `T`.

    This is the diagonal of the average gradient outer product, known from recursive feature machines.
    """
    rows = fit_kernel(scaled, width / 2, relevance).landmarks
    K = gaussian(rows, rows)
    leading = T[:, :_GRADIENT_TARGETS]
    duals = linalg.cho_solve(linalg.cho_factor(K + max(ridge, 0.1) * np.eye(len(K))), leading - leading.mean(axis=0))
    K, rows, squares = K.astype(np.float32), rows.astype(np.float32), np.zeros(len(relevance))
    for dual in duals.T.astype(np.float32):
        slopes = K @ (dual[:, None] * rows) - (K @ dual)[:, None] * rows
        squares += np.square(slopes).sum(axis=0, dtype=np.float64)
    squares *= relevance**2
    if not squares.any():
        return relevance
    squares += 0.01 * squares.mean()  # a feature that is constant in the sample may still matter outside it
    return np.sqrt(squares / squares.mean())


def _useful_relevance_steps(scaled: np.ndarray, T: np.ndarray, width: float, ridge: float) -> int:
    """How many steps of `reweigh` on one half of the rows lower the error on the other half."""
    if len(T) < _LEAST_ROWS_FOR_RELEVANCE or scaled.shape[1] == 1 or not T.any():
        return 0
    halves = [(scaled[first::2], T[first::2]) for first in (0, 1)]

    def errors(weights: list[np.ndarray]) -> np.ndarray:
        swapped = zip(halves, weights[::-1], strict=True)
        return np.concatenate([_errors_at(*half, other, width, ridge) for half, other in swapped])

    weights = [np.ones(scaled.shape[1])] * 2
    best = errors(weights)
    for step in range(_MOST_RELEVANCE_STEPS):
        weights = [reweigh(*half, own, width, ridge) for half, own in zip(halves, weights, strict=True)]
        trial = errors(weights)
        if (best - trial).sum() <= _standard_errors(best - trial, _RELEVANCE_EVIDENCE):
            return step
        best = trial
    return _MOST_RELEVANCE_STEPS
