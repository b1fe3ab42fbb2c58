"""Rows with all that is known about them, in memory or lazy."""

from dataclasses import dataclass, replace

import numpy as np

from shortlist._blocks import Rows, SparseRows, collect, compute, fixed_spans, is_lazy, row_bytes, scatter, take_rows
from shortlist_pipeline._store import Store


@dataclass(frozen=True, eq=False)
class Examples:
    X: Rows | None
    Y: SparseRows  # the candidates, as CSR of float ones
    truth: SparseRows | None
    known: Rows | None  # whether each row's truth is known, if not all are
    rows: np.ndarray  # each one's row in the store
    groups: np.ndarray | None

    @classmethod
    def from_store(cls, store: Store, n_rows: int) -> "Examples":
        """A view of the store's first rows."""
        X, Y, truth, known = [
            part if part is None or n_rows == store.n_rows else take_rows(part, range(n_rows))
            for part in (store.X, store.candidates, store.truth, store.truth_known)
        ]
        groups = None if store.groups is None else np.unique(store.groups[:n_rows], return_inverse=True)[1]
        return cls(X, Y, truth, known, np.arange(n_rows), groups)

    def __len__(self) -> int:
        return len(self.rows)

    def loaded(self) -> "Examples":
        return replace(self, X=compute(self.X), Y=compute(self.Y), truth=compute(self.truth), known=compute(self.known))

    def take(self, index: np.ndarray) -> "Examples":
        placed = scatter(index) if is_lazy(self.Y) else index
        X, Y, truth, known = [
            None if part is None else take_rows(part, placed) for part in (self.X, self.Y, self.truth, self.known)
        ]
        groups = None if self.groups is None else self.groups[index]
        return Examples(X, Y, truth, known, self.rows[index], groups)

    def with_candidates(self) -> "Examples":
        """Without the rows that have none, from which a partial-label method cannot learn."""
        blank = np.concatenate(collect("find-blank-rows", _blank, fixed_spans(len(self), row_bytes(self.Y)), self.Y))
        return self.take(np.delete(np.arange(len(self)), blank)) if len(blank) else self


def _blank(span: slice, Y: SparseRows) -> np.ndarray:
    return span.start + np.flatnonzero(np.diff(Y[span].indptr) == 0)
