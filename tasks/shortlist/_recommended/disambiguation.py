"""Decide which one of each row's candidates is true, from what the other rows predict for it."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from shortlist._blocks import Rows, SparseRows, gather, map_rows, with_values
from shortlist._numerics.candidates import normalized
from shortlist._recommended.smoother import Smoother

ROUNDS = 10
EVEN_NOISE = 0.1  # the structure up to which false candidates count as evenly drawn; real sets have 0.4 and more

_EXTRA_SMOOTHING = 2.0  # similar rows often share false candidates, which makes the best ridge look too small
_LEAST_RIDGE = 0.03  # below this a row's prediction is little but its nearest neighbour's candidates
_FLOOR = 0.02  # about the noise in a prediction, below which its size says little
_DECISIVE = 1 / 3  # the mean highest output from which rows commit in full
_KEPT = 0.3  # of the old confidence in each round, so that two neighbours do not swap labels for ever
_EVEN_POWER = 0.5  # offsets the favour that committing does to frequent labels
_EVIDENCE = 1.5  # standard errors


class Disambiguated(NamedTuple):
    confidence: Rows  # sums to 1 over each row's candidates
    account: dict[str, float]  # for `chosen_`


def disambiguate(smoother: Smoother, Y: SparseRows, structure: float) -> Disambiguated:
    """`structure` is `noise_structure(Y)`.

    Where false candidates follow the true ones about, a frequent label is often a false one, and counts for less. But
    it may as well be the true one, with rare labels in its train. Rows with one candidate can tell: the correction
    is made in full if it clearly predicts them better, not at all if clearly worse, and otherwise by half.
    """
    even = map_rows(normalized, Y)
    first = smoother.moments(even)
    ridge = _EXTRA_SMOOTHING * max(smoother.best_ridge(first, even), _LEAST_RIDGE)
    exponent = commitment(smoother.probe_outputs(smoother.fit(first, ridge), even))

    def rounds(power: float) -> Disambiguated:
        P = even
        for done in range(ROUNDS):
            moments = smoother.moments(P) if done else first
            shares = (moments.mean + 1e-9) ** power
            P = smoother.update("disambiguate", _revised, smoother.fit(moments, ridge), P, exponent, shares)
        return Disambiguated(P, {"disambiguation_ridge": ridge, "commitment": exponent, "share_power": power})

    if structure <= EVEN_NOISE:
        return rounds(_EVEN_POWER)
    power, probe = round(min(_EVEN_POWER + structure, 1.0), 2), sparse.csr_array(gather(Y, smoother.probe))
    known = np.diff(probe.indptr) == 1
    if known.sum() <= _EVIDENCE**2:  # too few for any verdict
        return rounds(power / 2)

    def right(P: Rows) -> np.ndarray:
        outputs = smoother.probe_outputs(smoother.fit(smoother.moments(P), ridge), P)
        return outputs[known].argmax(axis=1) == probe[known].indices

    without, full = rounds(0.0), rounds(power)
    gains = right(full.confidence).astype(int) - right(without.confidence)
    if abs(gains.sum()) <= _EVIDENCE * np.sqrt(np.count_nonzero(gains)):
        return rounds(power / 2)
    return full if gains.sum() > 0 else without


def commitment(outputs: np.ndarray) -> float:
    """From 1 to 2, as a row's highest output grows: committing to weak predictions would only amplify their noise."""
    return float(np.clip(1 + outputs.max(axis=1).mean() / _DECISIVE, 1, 2))


def _revised(outputs: sparse.csr_array, P: sparse.csr_array, exponent: float, shares: np.ndarray) -> sparse.csr_array:
    """The exponent makes rows commit; the division keeps frequent labels from swallowing the rare."""
    support = (np.maximum(outputs.data, 0) + _FLOOR) ** exponent / shares[P.indices]
    return with_values(P, _KEPT * P.data + (1 - _KEPT) * normalized(with_values(P, support)).data)
