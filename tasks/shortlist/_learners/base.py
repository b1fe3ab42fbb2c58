"""What all learners share: checking the input, naming the labels and handing results back in the caller's form."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from shortlist._blocks import Block, Rows, SparseRows, is_lazy, map_rows, to_dense
from shortlist._errors import InputError
from shortlist._inputs import check_candidates, check_features
from shortlist._labels import encode_candidates
from shortlist._numerics.candidates import best_candidate, on_candidates, threshold_candidates
from shortlist._parameters import Constraint, check_parameters
from shortlist.metrics import covering_rate


class DataShape(NamedTuple):
    """The size of a training set, for estimates of memory."""

    rows: int
    features: int
    labels: int
    feature_bytes: float  # all of X as it is held, dense or sparse
    candidates: float  # the number of ones in Y


class Learner(ClassifierMixin, BaseEstimator, ABC):
    """A learner writes `_fit` and `_scores`, and declares its parameters' `_constraints`."""

    _task: ClassVar[str]
    _constraints: ClassVar[dict[str, Constraint]] = {}
    _blockwise: ClassVar[bool] = False  # whether `_fit` and `_scores` take lazy rows
    _takes_votes: ClassVar[bool] = False  # whether `fit` takes who said what, in place of candidates
    # Votes are weights of evidence whose scale means something: shares of a row, or for several labels 0 to 1 each.
    _scores_are: ClassVar[Literal["probabilities", "votes", "margins"]] = "margins"

    @abstractmethod
    def _fit(self, X: Rows, Y: SparseRows) -> Rows:
        """Learn from features (an array or CSR) and candidates (CSR of float ones), which must stay unchanged.

        Returns the confidence in each row's candidates, dense or sparse. What lies outside them is ignored.
        """

    @abstractmethod
    def _scores(self, X: Rows) -> Rows:
        """A dense rows x labels matrix, larger meaning likelier."""

    @abstractmethod
    def _transduction(self, confidence: Rows) -> Rows:
        """What is chosen for each training row, from its confidences on the candidates' pattern."""

    def _memory_need(self, shape: DataShape) -> float:
        """Bytes that a fit holds at its peak when it has all rows at once."""
        return 3 * shape.feature_bytes + 4 * 8 * shape.rows * shape.labels

    def _check_parameters(self) -> None:
        check_parameters(self, self._constraints)

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from rows and their candidates.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_features)
        y : matrix of shape (n_rows, n_labels), sequence of sets, or vector
            The candidates, in any form that `candidate_matrix` takes.
        """
        self._check_parameters()
        X = self._accept(check_features(self, X, fitting=True))
        Y, form = check_candidates(self, y, X.shape[0], allow_empty_rows=self._task != "partial-label")
        self.classes_ = form.classes
        confidence = map_rows(on_candidates, self._fit(X, Y), Y)
        chosen = self._transduction(confidence)
        self.label_distributions_ = form.like_matrix(confidence)
        self.transduction_ = form.like_matrix(chosen) if len(chosen.shape) == 2 else chosen
        return self

    def decision_function(self, X: Any) -> Any:
        """Score every label for each row: an array of shape (n_rows, n_labels), larger meaning likelier."""
        return self._scores(self._new_rows(X))

    def score(self, X: Any, y: Any, sample_weight: None = None) -> float:
        """The covering rate: the share of rows whose top label is a candidate. For ordinary labels, accuracy."""
        if sample_weight is not None:
            raise InputError("The covering rate takes no sample_weight.")
        scores = self.decision_function(X)
        Y, form = encode_candidates(y)
        if form.kind in ("sets", "vector") or hasattr(y, "columns"):
            Y = _in_columns(Y, form.classes, self.classes_)
        return covering_rate(Y, scores)

    def _new_rows(self, X: Any) -> Rows:
        if not hasattr(self, "classes_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._accept(check_features(self, X, fitting=False))

    def _accept(self, X: Rows) -> Rows:
        if is_lazy(X) and not self._blockwise:
            raise InputError(f"{type(self).__name__} needs all its rows in memory at once.")
        return X

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.multi_label = True
        return tags


def _in_columns(Y: sparse.csr_array, names: np.ndarray, classes: np.ndarray) -> sparse.csr_array:
    """Y with the columns `classes`. A label that training never saw cannot be predicted, so it is dropped."""
    columns = {name: column for column, name in enumerate(classes.tolist())}
    pairs = [(old, columns[name]) for old, name in enumerate(names.tolist()) if name in columns]
    if not pairs and len(names) == len(classes) and classes.tolist() == list(range(len(classes))):
        return Y  # fitted on a bare matrix, so position is all there is to go by
    old, new = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
    return Y @ sparse.csr_array((np.ones(len(old)), (old, new)), shape=(len(names), len(classes)))


class PartialLabelLearner(Learner):
    """One of each row's candidates is true."""

    _task = "partial-label"

    def _transduction(self, confidence: Rows) -> Rows:
        return map_rows(_best_names, confidence, args=(self.classes_,))

    def predict(self, X: Any) -> Any:
        """The likeliest of `classes_` for each row; the first of them on a tie."""
        return map_rows(_top_names, self.decision_function(X), args=(self.classes_,))


def _best_names(confidence: sparse.csr_array, classes: np.ndarray) -> np.ndarray:
    return classes[best_candidate(confidence)]


def _top_names(scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
    return classes[scores.argmax(axis=1)]


class MultiLabelLearner(Learner):
    """Any number of each row's candidates are true. A learner also writes `_label_sets`."""

    _task = "partial-multi-label"

    @abstractmethod
    def _label_sets(self, X: Rows) -> Rows:
        """A rows x labels matrix that is non-zero for the predicted labels."""

    def _transduction(self, confidence: Rows) -> Rows:
        """The candidates with a confidence of one half or more, and always the best."""
        return map_rows(threshold_candidates, confidence, args=(0.5,))

    def predict(self, X: Any) -> Any:
        """A 0/1 array of shape (n_rows, n_labels), with the columns of `classes_`."""
        return map_rows(_as_indicators, self._label_sets(self._new_rows(X)))


def _as_indicators(block: Block) -> np.ndarray:
    return (to_dense(block) != 0).astype(np.int32)
