"""From a store to one unit's training and test rows: folds, noise, scaling and replenishment."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from shortlist._blocks import Rows, SparseRows, compute, take_rows
from shortlist._metric_table import SINGLE
from shortlist._toolkit import derive_seed, shuffled_positions
from shortlist.model_selection import assign_folds
from shortlist_pipeline._sweep.plan.sources import given_folds
from shortlist_pipeline._sweep.plan.units import Protocol, Source, Split, Unit
from shortlist_pipeline._sweep.spec.keys import Noise
from shortlist_pipeline._sweep.worker.noise import noisy_candidates
from shortlist_pipeline._training.examples import Examples
from shortlist_pipeline._training.methods import Method, make_sampler
from shortlist_pipeline._training.training import PreparedFeatures, TrainingSet, prepare

_NOISES_KEPT = 32


class Folds:
    """Remembers what it made last, which the next units are likely to need."""

    def __init__(self, protocol: Protocol, *, in_memory: bool) -> None:
        self._protocol, self._in_memory = protocol, in_memory
        self._data = lru_cache(1)(self._read)
        self._noisy = lru_cache(_NOISES_KEPT)(self._add_noise)
        self._features = lru_cache(1)(self._divide_features)
        self._leaked = lru_cache(1)(self._replenish_all)

    def divide(self, unit: Unit) -> tuple[TrainingSet, Examples]:
        """The training and test rows, prepared by the former's figures, with the unit's candidates."""
        source = unit.split.source
        if unit.leaking:
            data = self._leaked(source, unit.noise, unit.sampler)
            train, test = map(data.take, self._rows_of(unit.split, data))
            return TrainingSet.of(train, source.task), test
        data = replace(self._data(source), candidates=self._noisy(source, unit.noise))
        parts, prepared = self._features(unit.split)
        train, test = (data.take(index, X=X) for index, X in parts)
        rows = prepare(train, source.task, source.scale, prepared)
        return rows, replace(test, X=rows.prepared(test.X))

    def _read(self, source: Source) -> Examples:
        store = source.store
        data = replace(Examples.from_store(store, source.name), ids=None, groups=None, folds=None)
        groups = None if store.groups is None else np.unique(store.groups[: source.n_rows], return_inverse=True)[1]
        data = data.take(range(source.n_rows), groups=groups, numbers=np.arange(source.n_rows))
        return data.loaded() if self._in_memory else data

    def _add_noise(self, source: Source, noise: Noise) -> SparseRows:
        seed = derive_seed(self._protocol.seed, "noise", source.name, noise.label)
        return noisy_candidates(self._data(source), source.task, noise, seed)

    def _divide_features(self, split: Split) -> tuple[list[tuple[np.ndarray, Rows]], PreparedFeatures]:
        data = self._data(split.source)
        return [(index, take_rows(data.X, index)) for index in self._rows_of(split, data)], {}

    def _rows_of(self, split: Split, data: Examples) -> tuple[np.ndarray, np.ndarray]:
        source, seed = split.source, self._protocol.seed
        if source.split in ("random", "grouped"):
            folds = assign_folds(len(data), source.folds, groups=data.groups, seed=seed, repeat=split.repeat)
        else:
            folds = given_folds(source.store)[np.asarray(data.numbers)]
        train, test = np.flatnonzero(folds != split.fold), np.flatnonzero(folds == split.fold)
        if split.train_share is not None:  # one order for all shares, so that a larger one only adds rows
            order = shuffled_positions(train, len(data), derive_seed(seed, "share", split.repeat, split.fold))
            train = np.sort(train[np.argsort(order)[: max(1, round(split.train_share * len(data)))]])
        return train, test

    def _replenish_all(self, source: Source, noise: Noise, method: Method) -> Examples:
        """The unsound protocol: scale and over-sample before the split. A new row gets its source's truth."""
        data = replace(self._data(source), candidates=self._noisy(source, noise))
        seed = derive_seed(self._protocol.seed, "sampler", source.name, noise.label, method.name)
        sampler = make_sampler(method, seed=seed, neighbors=self._protocol.neighbors)
        rows = prepare(data, SINGLE, source.scale).replenished(sampler)
        return rows.given.take(compute(rows.sampler.origin_), X=rows.X, candidates=rows.Y)
