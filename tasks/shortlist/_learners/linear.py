"""What the baselines with linear scores share."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from shortlist._blocks import Rows, with_values
from shortlist._numerics.candidates import normalized, on_candidates, per_entry, row_maxima


class LinearScores:
    """Scores from `coef_` and `intercept_`."""

    coef_: np.ndarray
    intercept_: np.ndarray

    def _scores(self, X: Rows) -> np.ndarray:
        return X @ self.coef_.T + self.intercept_


def candidate_softmax(scores: np.ndarray, Y: sparse.csr_array) -> sparse.csr_array:
    """Confidences that order each row's candidates as `scores` does, and sum to 1."""
    own = on_candidates(scores, Y)
    return normalized(with_values(Y, np.exp(own.data - per_entry(row_maxima(own), own))))


def warn_unconverged(learner: Any, limit: str = "max_iter", remedy: str = "scale the features or lower C") -> None:
    warnings.warn(
        f"{type(learner).__name__} had not converged after {limit}={getattr(learner, limit)} iterations. "
        f"Raise {limit}, {remedy}.",
        ConvergenceWarning,
        stacklevel=4,
    )
