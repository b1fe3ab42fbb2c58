"""Small data sets that the tests make for themselves."""

import numpy as np

from shortlist import noise


def partial_label_data(n=120, d=6, q=4, seed=0, p=0.6, r=1):
    """Long-tailed blobs: features, candidates and true classes."""
    rng = np.random.default_rng(seed)
    shares = 0.6 ** np.arange(q)
    y = np.r_[np.arange(q), rng.choice(q, size=n - q, p=shares / shares.sum())]
    X = 3 * rng.normal(size=(q, d))[y] + rng.normal(size=(n, d))
    return X, noise.partial_labels(y, p, r, random_state=seed), y


def multi_label_data(n=120, d=6, q=5, seed=0, r=1):
    """Features, candidates and true labels that depend on the features."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    scores = X @ rng.normal(size=(d, q))
    truth = ((scores > 2) | (scores == scores.max(axis=1, keepdims=True))).astype(int)
    return X, noise.false_labels(truth, r, random_state=seed), truth
