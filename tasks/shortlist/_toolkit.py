"""What the pipeline uses of the library's learners, numerics and metrics, beyond their public names."""

from shortlist._learners.base import DataShape, Learner, PartialLabelLearner
from shortlist._numerics.candidates import (
    best_candidate,
    normalized,
    on_candidates,
    one_hot,
    row_maxima,
    threshold_candidates,
)
from shortlist._preparation import Preparation, fit_preparation, summarize_features
from shortlist._random import derive_seed, shuffled_positions
from shortlist._registry import LEARNERS, estimator_class
from shortlist.metrics import _rows as row_metrics
from shortlist.neighbors._index import POOR_RECALL

__all__ = [
    "LEARNERS",
    "POOR_RECALL",
    "DataShape",
    "Learner",
    "PartialLabelLearner",
    "Preparation",
    "best_candidate",
    "derive_seed",
    "estimator_class",
    "fit_preparation",
    "normalized",
    "on_candidates",
    "one_hot",
    "row_maxima",
    "row_metrics",
    "shuffled_positions",
    "summarize_features",
    "threshold_candidates",
]
