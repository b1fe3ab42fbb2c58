"""The recommended sampler: add rows with one firm label each to the small classes."""

from typing import Any

import numpy as np

from shortlist._blocks import Rows, build, map_rows, put, row_bytes, spans, whole
from shortlist._numerics.candidates import best_candidate, normalized, one_hot, row_maxima
from shortlist._random import as_seed
from shortlist._recommended.disambiguation import disambiguate
from shortlist._recommended.preparation import prepare_smoother
from shortlist._samplers.base import NewRows, Sampler
from shortlist._samplers.replenish import replenish

_PARTNERS = 5


class CandidateBalancer(Sampler):
    """Rebalance partial-label data, with nothing to tune."""

    def __init__(self, random_state: Any = None, *, neighbors: str = "auto") -> None:
        self.random_state = random_state
        self.neighbors = neighbors

    def _assign(self, X: Rows, Y: Rows) -> tuple[Rows, np.ndarray]:
        even = map_rows(normalized, Y)
        smoother, _, account = prepare_smoother(X, even, None, self.random_state)
        confidence, ridge = disambiguate(smoother, even)
        self.chosen_ = {**account, "disambiguation_ridge": ridge}
        return confidence, _per_row("balancer-groups", best_candidate, confidence)

    def _target_sizes(self, sizes: np.ndarray) -> np.ndarray:
        return np.rint(np.sqrt(sizes * float(sizes.max()))).astype(np.int64)

    def _replenish(self, X: Rows, Y: Rows, confidence: Rows, groups: np.ndarray, counts: np.ndarray) -> NewRows:
        labels = build("balancer-labels", _firm_labels, spans(len(groups), 32), put(groups), Y.shape[1])
        return replenish(
            X,
            labels,
            groups,
            counts,
            sampling="smote",
            n_neighbors=_PARTNERS,
            neighbors=self.neighbors,
            seed=as_seed(self.random_state),
            weights=_per_row("balancer-weights", row_maxima, confidence),
        )


def _per_row(name: str, function: Any, confidence: Rows) -> np.ndarray:
    blocks = spans(confidence.shape[0], 4 * row_bytes(confidence))
    return np.array(whole(build(name, _applied, blocks, function, confidence)))


def _applied(span: slice, function: Any, confidence: Rows) -> np.ndarray:
    return function(confidence[span])


def _firm_labels(span: slice, groups: Rows, n_labels: int) -> Rows:
    return one_hot(groups[span], n_labels)
