"""What a model says of each row: its label or labels, how sure it is, and what came next."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from shortlist._blocks import (
    Rows,
    SparseRows,
    entry_rows,
    map_blocks,
    map_rows,
    row_bytes,
    spans,
    to_dense,
    with_values,
)
from shortlist._metric_table import MULTI
from shortlist._toolkit import best_candidate, normalized, on_candidates, one_hot, row_maxima, threshold_candidates
from shortlist_pipeline._models import TableModel
from shortlist_pipeline._training.methods import in_form_for


class Verdicts(NamedTuple):
    chosen: Rows  # CSR of float ones
    confidence: Rows  # in the label, or in the weakest of several
    runner_up: Rows  # the likeliest label that was not chosen, or -1
    runner_up_confidence: Rows
    margin: Rows  # from 0, a toss-up, to 1


def among_candidates(model: TableModel, X: Rows, Y: SparseRows) -> Verdicts:
    """For the rows that the model was trained on, whose features are prepared already."""
    learner, chosen = model.learner, None
    if hasattr(learner, "label_distributions_"):
        confidence = learner.label_distributions_
        chosen = getattr(learner, "transduction_", None) if model.task == MULTI else None
    else:  # a user's own estimator
        confidence = _confidence(model, X)
    blocks = spans(Y.shape[0], 8 * row_bytes(Y))
    return Verdicts(*map_blocks("judge-candidates", _judge_candidates, blocks, confidence, chosen, Y, model.task))


def among_all_labels(model: TableModel, X: Rows, *, at_least_one: bool = False) -> Verdicts:
    """For new rows. Unless `at_least_one`, a multi-label learner may find that a row has no label."""
    X = model.prepare(X)
    confidence, chosen = _confidence(model, X), None
    if model.task == MULTI:
        chosen = model.learner.predict(in_form_for(model.learner, X)[0])
    blocks = spans(X.shape[0], 64 * len(model.label_names))
    return Verdicts(*map_blocks("judge-labels", _judge_labels, blocks, confidence, chosen, at_least_one))


def _confidence(model: TableModel, X: Rows) -> Rows:
    """Probabilities where the learner has them, or else its scores, brought between 0 and 1 in the same order."""
    learner = model.learner
    X = in_form_for(learner, X)[0]
    if hasattr(learner, "predict_proba"):
        return learner.predict_proba(X)
    are_votes = getattr(learner, "_scores_are", "margins") != "margins"
    return map_rows(_squashed, learner.decision_function(X), args=(are_votes, model.task))


def _squashed(scores: np.ndarray, are_votes: bool, task: str) -> np.ndarray:
    if task == MULTI:
        return scores.clip(0, 1) if are_votes else expit(scores)
    if not are_votes:
        return softmax(scores, axis=1)
    votes = scores - scores.min(axis=1, keepdims=True, initial=0)
    totals = votes.sum(axis=1, keepdims=True)
    return np.divide(votes, totals, out=np.full_like(votes, 1 / scores.shape[1]), where=totals > 0)


def _judge_candidates(span: slice, confidence: Rows, chosen: Rows | None, Y: SparseRows, task: str) -> tuple[Any, ...]:
    candidates = Y[span]
    P = on_candidates(confidence[span], candidates)
    if task != MULTI:
        return _judge(normalized(P), None)
    labels = threshold_candidates(P, 0.5) if chosen is None else chosen[span]
    *verdicts, margin = _judge(P, on_candidates(labels, candidates).data > 0)
    return *verdicts, np.where(np.diff(P.indptr) > 1, margin, 1)  # a single candidate is taken as settled


def _judge_labels(span: slice, confidence: Rows, chosen: Rows | None, at_least_one: bool) -> tuple[Any, ...]:
    values = confidence[span].astype(np.float64)
    if chosen is None:
        return _judge(sparse.csr_array(values), None)  # a label with no chance at all is no runner-up
    is_chosen = to_dense(chosen[span]) > 0
    if at_least_one:
        empty = np.flatnonzero(~is_chosen.any(axis=1))
        is_chosen[empty, values[empty].argmax(axis=1)] = True
    pattern = sparse.csr_array(is_chosen | (values > 0))
    return _judge(on_candidates(values, pattern), on_candidates(is_chosen, pattern).data > 0)


def _judge(P: sparse.csr_array, is_chosen: np.ndarray | None) -> tuple[Any, ...]:
    """The fields of `Verdicts`. `is_chosen` has a flag for each entry of P; without it, each row's best is chosen."""
    is_single = is_chosen is None
    if is_chosen is None:
        is_chosen = on_candidates(one_hot(best_candidate(P), P.shape[1]), P).data > 0
    chosen, others = _entries(P, is_chosen), _entries(P, ~is_chosen)
    has_other, second = np.diff(others.indptr) > 0, row_maxima(others)
    weakest = -row_maxima(with_values(chosen, -chosen.data))
    confidence = np.where(np.diff(chosen.indptr) > 0, weakest, 1 - second)
    # With several labels each is a choice of its own, and the one nearest to a half is the closest call.
    margin = confidence - second if is_single else 1 - row_maxima(with_values(P, 1 - np.abs(2 * P.data - 1)))
    runner_up = np.where(has_other, best_candidate(others), -1)
    return with_values(chosen, np.ones(chosen.nnz)), confidence, runner_up, np.where(has_other, second, np.nan), margin


def _entries(P: sparse.csr_array, keep: np.ndarray) -> sparse.csr_array:
    starts = np.r_[0, np.cumsum(np.bincount(entry_rows(P)[keep], minlength=P.shape[0]))]
    return sparse.csr_array((P.data[keep], P.indices[keep], starts), shape=P.shape)
