"""A partial-label learner of one's own. A sweep needs only `fit` and `decision_function`."""

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import euclidean_distances


class Centroids(BaseEstimator):
    """Each label has a centre. In each round, every row moves to the nearest centre among its candidates."""

    def __init__(self, rounds=5):
        self.rounds = rounds

    def fit(self, X, y):
        """`y` is a rows x labels matrix with a 1 for each candidate."""
        weights = y / y.sum(axis=1, keepdims=True)
        for _ in range(self.rounds + 1):
            self.centres_ = weights.T @ X / np.maximum(weights.sum(axis=0), 1e-12)[:, None]
            self.transduction_ = np.where(y > 0, self.decision_function(X), -np.inf).argmax(axis=1)
            weights = np.eye(y.shape[1])[self.transduction_]
        return self

    def decision_function(self, X):
        """Rows x labels, larger meaning likelier."""
        return -euclidean_distances(X, self.centres_)
