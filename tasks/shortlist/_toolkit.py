"""What the pipeline uses of the library's learners, numerics and metrics, beyond their public names."""

# ruff: noqa: F401
from shortlist._inputs import as_features, as_floats
from shortlist._learners.base import DataShape, Learner, PartialLabelLearner
from shortlist._numerics.candidates import (
    best_candidate,
    normalized,
    on_candidates,
    one_hot,
    row_maxima,
    threshold_candidates,
)
from shortlist._numerics.scores import to_confidence
from shortlist._parameters import NEIGHBORS, NONE, integer, number, one_of
from shortlist._preparation import SCALES, Preparation, fit_preparation, summarize_features
from shortlist._random import derive_seed, shuffled_positions
from shortlist._registry import LEARNERS, VOTE_LEARNERS, estimator_class
from shortlist._resources import free_memory, memory_limit
from shortlist._short_lists import conformal_cutoff, fingerprints, named_lists, short_lists
from shortlist._stored import DECLARED, stored
from shortlist._votes.classifier import describe_sources
from shortlist._votes.votes import Votes
from shortlist.metrics import _rows as row_metrics
from shortlist.neighbors._folds import FoldSearch
from shortlist.neighbors._index import POOR_RECALL
