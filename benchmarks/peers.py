"""What a practitioner would write in place of the recommended learner. Each gives the labels of new rows."""

from typing import Any

import lightgbm
import numpy as np
from scipy.special import softmax
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge

import shortlist


def even(candidates: np.ndarray) -> np.ndarray:
    return candidates / candidates.sum(axis=1, keepdims=True)


def ridge(X: Any, candidates: np.ndarray, X_new: Any) -> np.ndarray:
    """Ridge regression on targets spread evenly over the candidates."""
    return Ridge().fit(X, even(candidates)).predict(X_new).argmax(axis=1)


def boosting(X: Any, candidates: np.ndarray, X_new: Any) -> np.ndarray:
    """LightGBM on the likelihood of the candidate sets, stopped on an eighth of the rows."""
    held = np.random.default_rng(0).random(len(candidates)) < 1 / 8

    def objective(scores: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
        p = softmax(scores, axis=1)
        return p - even(p * candidates[~held]), 2 * p * (1 - p)

    def loss(scores: np.ndarray, _: Any) -> tuple[str, float, bool]:
        return "loss", -np.log((softmax(scores, axis=1) * candidates[held]).sum(axis=1)).mean(), False

    settings = {"objective": objective, "num_class": candidates.shape[1], "learning_rate": 0.15}
    train = lightgbm.Dataset(X[~held])
    booster = lightgbm.train(
        settings | {"metric": "none", "num_threads": 1, "verbosity": -1},
        train,
        300,
        valid_sets=[train.create_valid(X[held])],
        feval=loss,
        callbacks=[lightgbm.early_stopping(10, verbose=False)],
    )
    return np.argmax(booster.predict(X_new), axis=1)


def extra_trees(X: Any, candidates: np.ndarray, X_new: Any) -> np.ndarray:
    """Three rounds of disambiguation by out-of-bag predictions."""
    forest = ExtraTreesRegressor(100, max_features=0.33, bootstrap=True, oob_score=True, random_state=0)
    targets = even(candidates)
    for _ in range(3):
        targets = even((forest.fit(X, targets).oob_prediction_ + 1e-3) * candidates)
    return forest.set_params(bootstrap=False, oob_score=False).fit(X, targets).predict(X_new).argmax(axis=1)


def proden(X: Any, candidates: np.ndarray, X_new: Any) -> np.ndarray:
    return shortlist.PRODEN(max_iter=20).fit(X, candidates).predict(X_new)
