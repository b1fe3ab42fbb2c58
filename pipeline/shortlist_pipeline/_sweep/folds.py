"""From a store to one unit's training and test rows: folds, noise, scaling and replenishment."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from shortlist._blocks import Rows, SparseRows, compute, is_lazy
from shortlist._metric_table import SINGLE
from shortlist._readers import MAX_DENSE_LABELS
from shortlist._toolkit import derive_seed, fit_preparation, shuffled_positions
from shortlist.model_selection import assign_folds
from shortlist.noise import false_labels, partial_labels
from shortlist_pipeline._store import Store
from shortlist_pipeline._sweep.examples import Examples
from shortlist_pipeline._sweep.methods import Method, make_sampler
from shortlist_pipeline._sweep.spec import Noise
from shortlist_pipeline._sweep.work import Protocol, Source, Split, Unit

_NOISES_KEPT = 32


class Folds:
    """Remembers what it made last, which the next units are likely to need."""

    def __init__(self, protocol: Protocol, *, in_memory: bool) -> None:
        self._protocol, self._in_memory = protocol, in_memory
        self._data = lru_cache(1)(self._read)
        self._candidates = lru_cache(_NOISES_KEPT)(self._add_noise)
        self._scaled = lru_cache(1)(self._divide_and_scale)
        self._leaked = lru_cache(1)(self._replenish_all)

    def divide(self, unit: Unit) -> tuple[Examples, Examples]:
        """The training and test rows, scaled, with the unit's candidates."""
        source = unit.split.source
        if unit.leaking:
            data = self._leaked(source, unit.noise, unit.sampler)
            train, test = map(data.take, self._rows_of(unit.split, data))
            return train, test
        labels = replace(self._data(source), X=None, Y=self._candidates(source, unit.noise))
        train, test = (replace(labels.take(index), X=X) for index, X in self._scaled(unit.split))
        return train, test

    def _read(self, source: Source) -> Examples:
        data = Examples.from_store(source.store, source.n_rows)
        return data.loaded() if self._in_memory else data

    def _add_noise(self, source: Source, noise: Noise) -> Rows:
        data = self._data(source)
        if noise.r is None:
            return data.Y
        seed = derive_seed(self._protocol.seed, "noise", source.name, noise.label)
        if source.task == SINGLE:
            noisy = partial_labels(data.truth, 1.0 if noise.p is None else noise.p, noise.r, noise.epsilon, seed)
        else:
            noisy = false_labels(data.truth, noise.r, seed)
        return noisy if is_lazy(noisy) else noisy.astype(np.float64)

    def _divide_and_scale(self, split: Split) -> list[tuple[np.ndarray, Rows]]:
        data = self._data(split.source)
        train, test = self._rows_of(split, data)
        X_train = data.take(train).X
        preparation = fit_preparation(X_train, split.source.scale)
        return [(train, preparation.apply(X_train)), (test, preparation.apply(data.take(test).X))]

    def _rows_of(self, split: Split, data: Examples) -> tuple[np.ndarray, np.ndarray]:
        source, seed = split.source, self._protocol.seed
        if source.split in ("random", "grouped"):
            folds = assign_folds(len(data), source.folds, groups=data.groups, seed=seed, repeat=split.repeat)
        else:
            folds = given_folds(source.store)[data.rows]
        train, test = np.flatnonzero(folds != split.fold), np.flatnonzero(folds == split.fold)
        if split.train_share is not None:  # one order for all shares, so that a larger one only adds rows
            order = shuffled_positions(train, len(data), derive_seed(seed, "share", split.repeat, split.fold))
            train = np.sort(train[np.argsort(order)[: max(1, round(split.train_share * len(data)))]])
        return train, test

    def _replenish_all(self, source: Source, noise: Noise, method: Method) -> Examples:
        """The unsound protocol: scale and over-sample before the split. A new row gets its source's truth."""
        data = replace(self._data(source), Y=self._candidates(source, noise)).with_candidates()
        X = fit_preparation(data.X, source.scale).apply(data.X)
        seed = derive_seed(self._protocol.seed, "sampler", source.name, noise.label, method.name)
        sampler = make_sampler(method, seed=seed, neighbors=self._protocol.neighbors)
        X, Y = sampler.fit_resample(*in_form_for(sampler, X, data.Y))
        return replace(replace(data, X=None).take(compute(sampler.origin_)), X=X, Y=Y)


def given_folds(store: Store) -> np.ndarray:
    """Each row's test fold by the source's own word. A row that is never tested has -1."""
    if store.is_test is not None:
        return np.where(compute(store.is_test), 0, -1)
    names, folds = np.unique(compute(store.folds), return_inverse=True)
    try:
        return np.argsort(np.argsort(names.astype(float), kind="stable"))[folds]  # so that 10 comes after 9
    except ValueError:
        return folds


def in_form_for(estimator: Any, X: Rows, Y: SparseRows | None = None) -> tuple[Rows, Any]:
    """A user's estimator gets copies, which it may change, and candidates as `read` gives them."""
    if is_lazy(X) or is_ours(estimator):
        return X, Y
    if Y is not None and hasattr(Y, "toarray"):
        Y = Y.astype(np.int32).toarray() if Y.shape[1] <= MAX_DENSE_LABELS else Y.astype(np.int32)
    return X.copy(), Y


def is_ours(estimator: Any) -> bool:
    return type(estimator).__module__.startswith("shortlist.")
