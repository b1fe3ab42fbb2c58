"""Decide which one of each row's candidates is true, from what the other rows predict for it."""

import numpy as np
from scipy import sparse

from shortlist._blocks import Rows, entry_rows, with_values
from shortlist._numerics.candidates import normalized
from shortlist._recommended.smoother import Smoother

ROUNDS = 10
EXTRA_SMOOTHING = 2.0  # false candidates are often shared by similar rows, which makes the best ridge look too small
PRIOR_POWER = 1.0

_LEAST_RIDGE = 0.03
_FLOOR = 0.02  # about the noise in a prediction, below which its size says little
_KEPT = 0.3  # of the old confidence in each round


def disambiguate(smoother: Smoother, P: Rows) -> tuple[Rows, float]:
    """Confidences that sum to 1 over each row's candidates, starting from P, and the ridge that was used."""
    moments = smoother.moments(P)
    ridge = EXTRA_SMOOTHING * max(smoother.best_ridge(moments, P), _LEAST_RIDGE)
    for done in range(ROUNDS):
        moments = smoother.moments(P) if done else moments
        shares = (moments.mean + 1e-9) ** PRIOR_POWER
        P = smoother.update("disambiguate", _revised, smoother.fit(moments, ridge), P, shares)
    return P, ridge


def _revised(outputs: np.ndarray, P: sparse.csr_array, shares: np.ndarray) -> sparse.csr_array:
    """Squaring makes rows commit; dividing by a label's share keeps frequent labels from swallowing the rare."""
    support = np.square(np.maximum(outputs[entry_rows(P), P.indices], 0) + _FLOOR) / shares[P.indices]
    return with_values(P, _KEPT * P.data + (1 - _KEPT) * normalized(with_values(P, support)).data)
