"""A data set whose rows are in memory or in a store, in one shape for both."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from scipy import sparse

from shortlist import Dataset
from shortlist._blocks import Rows, SparseRows, compute, concatenate, map_blocks, row_bytes, spans, take_rows
from shortlist_pipeline._store import Store

ROW_FIELDS = ("X", "candidates", "truth", "truth_known", "ids", "groups", "folds")


@dataclass(frozen=True, eq=False)
class Data:
    """The label matrices are CSR of float ones. The last `n_test` rows are the source's own test part."""

    source: str
    label_names: list[str]
    feature_names: list[str] | None
    schema: dict[str, Any] | None
    notes: list[str]
    X: Rows
    candidates: SparseRows
    truth: SparseRows | None = None
    truth_known: Rows | None = None  # None: wherever there is `truth`
    ids: Rows | None = None
    groups: Rows | None = None
    folds: Rows | None = None
    n_test: int = 0

    @property
    def n_rows(self) -> int:
        return self.X.shape[0]

    def take(self, index: np.ndarray | range) -> "Data":
        """The rows of a rising index."""
        return self if len(index) == self.n_rows else self._with_rows(lambda rows: take_rows(rows, index), n_test=0)

    def block(self, span: slice) -> "Data":
        """These rows, in memory."""
        n_test = max(span.stop - max(span.start, self.n_rows - self.n_test), 0)
        return self._with_rows(lambda rows: rows[span], n_test=n_test)

    def loaded(self) -> "Data":
        return self.block(slice(0, self.n_rows))

    def _with_rows(self, change: Callable[[Rows], Rows], n_test: int) -> "Data":
        changed = {name: change(rows) for name in ROW_FIELDS if (rows := getattr(self, name)) is not None}
        return replace(self, n_test=n_test, **changed)


def from_store(store: Store, source: str) -> Data:
    shared = {each.name: getattr(store, each.name) for each in fields(Data) if hasattr(store, each.name)}
    return Data(source, n_test=0 if store.is_test is None else int(store.is_test[:].sum()), **shared)


def from_piece(piece: Dataset, source: str) -> Iterator[Data]:
    """A piece of a reader's stream, and then its test part."""
    for part in filter(None, (piece, piece.test)):
        rows = {name: getattr(part, name) for name in ROW_FIELDS}
        for name in ("candidates", "truth"):
            rows[name] = None if rows[name] is None else sparse.csr_array(rows[name], dtype=np.float64)
        if n_rows := part.X.shape[0]:
            described = (piece.label_names, piece.feature_names, piece.schema, piece.notes)
            yield Data(source, *described, **rows, n_test=0 if part is piece else n_rows)


def joined(pieces: Sequence[Data]) -> Data:
    """Pieces in memory, one below the other. The training or the test rows may lack a truth that the others have."""
    if any(piece.truth is not None for piece in pieces):
        pieces = [_with_blank_truth(piece) if piece.truth is None else piece for piece in pieces]
    rows = {
        name: concatenate([getattr(piece, name) for piece in pieces])
        for name in ROW_FIELDS
        if getattr(pieces[0], name) is not None
    }
    return replace(pieces[-1], n_test=sum(piece.n_test for piece in pieces), **rows)


def _with_blank_truth(piece: Data) -> Data:
    return replace(piece, truth=sparse.csr_array(piece.candidates.shape), truth_known=np.zeros(piece.n_rows, bool))


def label_counts(labels: Rows) -> np.ndarray:
    """The number of labels in each row."""
    return compute(map_blocks("count-labels", _label_counts, spans(labels.shape[0], row_bytes(labels)), labels))


def _label_counts(span: slice, labels: Rows) -> np.ndarray:
    return np.diff(labels[span].indptr).astype(np.int32)


def has_truth(data: Data) -> np.ndarray:
    """Whether each row's true labels are known."""
    if data.truth is None or data.truth_known is None:
        return np.full(data.n_rows, data.truth is not None)
    return compute(data.truth_known)
