"""Decide which one of each row's candidates is true, from what the other rows predict for it."""

import numpy as np
from scipy import sparse

from shortlist._blocks import Rows, SparseRows, map_rows, with_values
from shortlist._numerics.candidates import normalized, on_candidates
from shortlist._recommended.pairs import noise_structure
from shortlist._recommended.smoother import Smoother

ROUNDS = 10

_EXTRA_SMOOTHING = 2.0  # similar rows often share false candidates, which makes the best ridge look too small
_LEAST_RIDGE = 0.03
_FLOOR = 0.02  # about the noise in a prediction, below which its size says little
_DECISIVE = 1 / 3
_KEPT = 0.3  # of the old confidence in each round


def disambiguate(smoother: Smoother, Y: SparseRows) -> tuple[Rows, dict[str, float]]:
    """Confidences that sum to 1 over each row's candidates, and an account for `chosen_`."""
    P, power = map_rows(normalized, Y), share_power(Y)
    moments = smoother.moments(P)
    ridge = _EXTRA_SMOOTHING * max(smoother.best_ridge(moments, P), _LEAST_RIDGE)
    exponent = commitment(smoother.probe_outputs(smoother.fit(moments, ridge), P))
    for done in range(ROUNDS):
        moments = smoother.moments(P) if done else moments
        shares = (moments.mean + 1e-9) ** power
        P = smoother.update("disambiguate", _revised, smoother.fit(moments, ridge), P, exponent, shares)
    return P, {"disambiguation_ridge": ridge, "commitment": exponent, "share_power": power}


def commitment(outputs: np.ndarray) -> float:
    """From 1 to 2, as a row's highest output grows: committing to weak predictions would only amplify their noise."""
    return float(np.clip(1 + outputs.max(axis=1).mean() / _DECISIVE, 1, 2))


def share_power(Y: SparseRows) -> float:
    """Where false candidates follow the true ones about, a frequent label is often a false one, and counts for less."""
    return min(0.5 + noise_structure(Y), 1.0)


def _revised(outputs: np.ndarray, P: sparse.csr_array, exponent: float, shares: np.ndarray) -> sparse.csr_array:
    """The exponent makes rows commit; the division keeps frequent labels from swallowing the rare."""
    support = (np.maximum(on_candidates(outputs, P).data, 0) + _FLOOR) ** exponent / shares[P.indices]
    return with_values(P, _KEPT * P.data + (1 - _KEPT) * normalized(with_values(P, support)).data)
