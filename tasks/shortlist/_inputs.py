"""Check the features and candidates that an estimator is given."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array, validate_data

from shortlist._blocks import Rows, SparseRows, collect, entry_rows, is_lazy, row_bytes, spans
from shortlist._errors import InputError
from shortlist._labels import LabelForm, encode_candidates

_FLOATS = (np.float64, np.float32)


def as_features(X: Any, name: str = "X", least_rows: int = 1) -> Rows:
    """Finite floats as a C-ordered array or a canonical CSR array. Lazy rows were checked when they were stored."""
    if is_lazy(X):
        return X
    if not (type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype in _FLOATS and X.flags.c_contiguous):
        try:
            X = check_array(
                X, accept_sparse="csr", dtype=_FLOATS, order="C", ensure_all_finite=False, ensure_min_samples=least_rows
            )
        except ValueError as error:
            raise InputError(f"{name} must be a matrix of numbers, rows x features: {error}") from None
    if sparse.issparse(X):
        X = sparse.csr_array(X)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    _require_finite(X, name)
    return X


def _require_finite(X: Any, name: str) -> None:
    values = X.data if sparse.issparse(X) else X.ravel()
    if np.isfinite(values.min(initial=0)) and np.isfinite(values.max(initial=0)):
        return
    first = int(np.argmin(np.isfinite(values)))
    row, column = (entry_rows(X)[first], X.indices[first]) if sparse.issparse(X) else divmod(first, X.shape[1])
    what = "NaN" if np.isnan(values[first]) else "infinity"
    raise InputError(
        f"{name} contains {what} in row {row}, column {column}. "
        "Fill it in first, for example with scikit-learn's SimpleImputer in a Pipeline."
    )


def check_features(estimator: Any, X: Any, *, fitting: bool) -> Rows:
    """`as_features`, also recording or checking the number and names of the features as scikit-learn does."""
    checked = as_features(X)
    if hasattr(X, "columns") or hasattr(estimator, "feature_names_in_"):
        try:
            validate_data(estimator, X if hasattr(X, "columns") else checked, reset=fitting, skip_check_array=True)
        except ValueError as error:
            raise InputError(str(error)) from None
    elif fitting:
        estimator.n_features_in_ = checked.shape[1]
    elif checked.shape[1] != estimator.n_features_in_:
        raise InputError(
            f"X has {checked.shape[1]} features, but {type(estimator).__name__} is expecting "
            f"{estimator.n_features_in_} features as input."
        )
    return checked


def check_candidates(estimator: Any, y: Any, n_rows: int, *, allow_empty_rows: bool) -> tuple[Rows, LabelForm]:
    Y, form = encode_candidates(y)
    if Y.shape[0] != n_rows:
        hint = " y looks transposed: it must be rows x labels." if Y.shape[1] == n_rows else ""
        raise InputError(f"X has {n_rows} rows, but y has {Y.shape[0]}.{hint}")
    if not allow_empty_rows:
        found = collect("check-candidates", _empty_rows, spans(n_rows, row_bytes(Y)), Y)
        if count := sum(count for count, _ in found):
            first = next(first for count, first in found if count)
            raise InputError(
                f"{type(estimator).__name__} needs a candidate for every row, but row {first} has none"
                f"{f' (nor have {count - 1} more)' if count > 1 else ''}. Leave such rows out of the training data."
            )
    if Y.shape[1] == 0:
        raise InputError("y holds no label at all.")
    return Y, form


def _empty_rows(span: slice, Y: SparseRows) -> tuple[int, int]:
    empty = np.diff(Y[span].indptr) == 0
    return int(empty.sum()), span.start + int(empty.argmax())
