"""Slow, dense versions of the papers' equations, sharing no code with the product."""

import numpy as np
from scipy.optimize import nnls
from scipy.spatial.distance import cdist


def neighbors(X, k, queries=None):
    D = cdist(X if queries is None else queries, X)
    if queries is None:
        np.fill_diagonal(D, np.inf)
    indices = np.argsort(D, axis=1, kind="stable")[:, : min(k, len(X) - (queries is None))]
    return indices, np.take_along_axis(D, indices, axis=1)


def hale(X, S, k, affinity, rounds):
    """The published iteration on the u x u matrix K. Returns P and each round's change."""
    m, q = S.shape
    indices, distances = neighbors(X, k)
    A1 = np.zeros((m, m))
    for i in range(m):
        A1[i, indices[i]] = np.exp(-(distances[i] ** 2) / np.mean(distances[:, -1] ** 2))
    A1 = (A1 + A1.T) / 2
    A2 = np.eye(q) if affinity == "identity" else S.T @ S / m
    rows, labels = np.nonzero(S)
    K = A1[np.ix_(rows, rows)] * A2[np.ix_(labels, labels)]
    p, changes = 1 / S.sum(axis=1)[rows], []
    for _ in range(rounds):
        new = K @ p
        for i in np.unique(rows):
            own = rows == i
            new[own] = new[own] / new[own].max() if new[own].max() > 0 else p[own]
        K *= np.divide(new, p, out=np.zeros_like(p), where=p > 0)[:, None]
        changes.append(np.linalg.norm(new - p))
        p = new
    P = np.zeros((m, q))
    P[rows, labels] = p
    return P, changes


def convex_weights(x, rows):
    """Tries every support, solving the equality-constrained problem on each."""
    best, least = None, np.inf
    for mask in range(1, 2 ** len(rows)):
        support = [a for a in range(len(rows)) if mask >> a & 1]
        D = rows[support] - x
        system = np.block([[D @ D.T, np.ones((len(D), 1))], [np.ones(len(D)), 0]])
        w = np.linalg.lstsq(system, np.r_[np.zeros(len(D)), 1], rcond=None)[0][:-1]
        if w.min() >= -1e-12 and (error := np.linalg.norm(w @ D)) < least - 1e-12:
            best, least = np.zeros(len(rows)), error
            best[support] = w
    return best


def vote_weights(distances):
    if len(distances) == 1 or distances.sum() == 0:
        return np.ones(len(distances)) * (1 if len(distances) == 1 else 1 - 1 / len(distances))
    return 1 - distances / distances.sum()


def cimap_groups(X, B, k, least, constrained):
    m, q = B.shape
    indices, distances = neighbors(X, k)
    gamma = np.array(
        [
            sum(w * B[j] for w, j in zip(vote_weights(d), js, strict=True))
            for js, d in zip(indices, distances, strict=True)
        ]
    )
    groups = (np.where(B > 0, gamma, -1) if constrained else gamma).argmax(axis=1)
    for j in np.flatnonzero(B.any(axis=0)):
        for i in sorted(range(m), key=lambda i: (-gamma[i, j], i)):
            sizes = np.bincount(groups, minlength=q)
            if sizes[j] >= least:
                break
            if groups[i] != j and sizes[groups[i]] > least and (B[i, j] or not constrained):
                groups[i] = j
    return gamma, groups


def ipal(X, Y, X_new, k, alpha):
    """The confidences after class-mass normalisation, and the scores of new rows."""
    X, X_new = (A / np.linalg.norm(A, axis=1, keepdims=True) for A in (X, X_new))
    G = np.zeros((len(X), len(X)))
    for i, js in enumerate(neighbors(X, k)[0]):
        w = nnls(X[js].T, X[i])[0]
        G[i, js] = w / w.sum() if w.sum() else 0
    P = P0 = Y / Y.sum(axis=1, keepdims=True)
    for _ in range(100):
        new = (alpha * G @ P + (1 - alpha) * P0) * Y
        new /= new.sum(axis=1, keepdims=True)
        change, P = np.linalg.norm(new - P), new
        if change < 1e-4:
            break
    P = P * P0.sum(axis=0) / P.sum(axis=0)
    labels, scores = P.argmax(axis=1), []
    for x, js in zip(X_new, neighbors(X, k, X_new)[0], strict=True):
        w = nnls(X[js].T, x)[0]
        scores.append([-np.linalg.norm(x - (w * (labels[js] == c)) @ X[js]) for c in range(Y.shape[1])])
    return P, np.array(scores)
