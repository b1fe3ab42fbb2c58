"""A learner together with what turns a table's columns into its features, and its columns into label names."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_array

from shortlist import _readers
from shortlist._blocks import Rows, concatenate, is_lazy, map_rows
from shortlist._errors import InputError
from shortlist._metric_table import MULTI
from shortlist._toolkit import Preparation


@dataclass(frozen=True, eq=False, repr=False)
class TableModel:
    """What `shortlist fit` trains. Its methods fill missing values and scale as the training did.

    They take a data frame or a file's path, whose columns are matched by name, or a matrix of the features as
    `shortlist.read` encodes them.

    Attributes
    ----------
    learner : estimator
        The fitted learner. Its own `classes_` are column numbers.
    task : {"partial-label", "partial-multi-label"}
    label_names, feature_names : list of str
    classes_ : array of shape (n_labels,)
        The label names.
    """

    learner: Any
    task: str
    label_names: list[str]
    feature_names: list[str] | None
    schema: dict[str, Any] | None
    preparation: Preparation | None

    def __repr__(self) -> str:
        return f"TableModel({self.learner!r}, {self.task}, {len(self.label_names)} labels)"

    @property
    def classes_(self) -> np.ndarray:
        return np.array(self.label_names)

    def decision_function(self, X: Any) -> Any:
        """Score every label for each row: an array of shape (n_rows, n_labels), larger meaning likelier."""
        return self.learner.decision_function(self.prepare(X))

    @available_if(lambda model: hasattr(model.learner, "predict_proba"))
    def predict_proba(self, X: Any) -> Any:
        """The learner's probabilities: an array of shape (n_rows, n_labels)."""
        return self.learner.predict_proba(self.prepare(X))

    def predict(self, X: Any) -> Any:
        """A label's name for each row, or for multi-label data a 0/1 array with the columns of `classes_`."""
        if self.task == MULTI:
            return self.learner.predict(self.prepare(X))
        return map_rows(_top_names, self.decision_function(X), args=(self.classes_,))

    def prepare(self, X: Any) -> Rows:
        """The features as the learner takes them."""
        if self.schema and (hasattr(X, "columns") or isinstance(X, str | os.PathLike)):
            data = _readers.read(X, schema=self.schema)
            X = data.X if data.test is None else concatenate([data.X, data.test.X])
        elif not is_lazy(X):
            X = _as_matrix(X)
        n_features = self.learner.n_features_in_ if self.preparation is None else len(self.preparation.fill)
        if X.shape[1] != n_features:
            raise InputError(
                f"X has {X.shape[1]} features, but the model has {n_features}. "
                "Pass a data frame, whose columns are matched by name and encoded."
            )
        return X if self.preparation is None else self.preparation.apply(X)


def _as_matrix(X: Any) -> Rows:
    try:
        X = check_array(X, accept_sparse="csr", dtype=(np.float64, np.float32), ensure_all_finite="allow-nan")
    except ValueError as error:
        raise InputError(f"X must be a data frame, a path or a matrix of numbers: {error}") from None
    return sparse.csr_array(X) if sparse.issparse(X) else X


def _top_names(scores: np.ndarray, names: np.ndarray) -> np.ndarray:
    return names[scores.argmax(axis=1)]
