"""A learner's belief in each label, from 0 to 1, by what it declares that its scores mean."""

from typing import Any

import numpy as np
from scipy.special import expit, softmax

from shortlist._blocks import DenseRows, Rows, map_rows
from shortlist._metric_table import MULTI


def label_confidence(learner: Any, task: str, X: Rows) -> DenseRows:
    """Probabilities where the learner has them, or else its scores, brought between 0 and 1 in the same order."""
    if hasattr(learner, "predict_proba"):
        return learner.predict_proba(X)
    are_margins = getattr(learner, "_scores_are", "margins") == "margins"
    return map_rows(_from_margins if are_margins else _from_votes, learner.decision_function(X), args=(task,))


def _from_margins(scores: np.ndarray, task: str) -> np.ndarray:
    return expit(scores) if task == MULTI else softmax(scores, axis=1)


def _from_votes(scores: np.ndarray, task: str) -> np.ndarray:
    if task == MULTI:
        return scores.clip(0, 1)
    votes = scores - scores.min(axis=1, keepdims=True, initial=0)
    totals = votes.sum(axis=1, keepdims=True)
    return np.divide(votes, totals, out=np.full_like(votes, 1 / scores.shape[1]), where=totals > 0)
