"""What a competent user would write from the papers, with vectorised NumPy, SciPy and scikit-learn."""

import numpy as np
from scipy import sparse
from scipy.optimize import minimize, nnls
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize


def neighbor_vote(distances: np.ndarray, indices: np.ndarray, Y: np.ndarray) -> np.ndarray:
    weights = 1 - distances / np.maximum(distances.sum(axis=1, keepdims=True), 1e-300)
    return np.einsum("ik,ikq->iq", weights, Y[indices])


def cimap(X: np.ndarray, Y: np.ndarray, sampling: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    confidence = neighbor_vote(*NearestNeighbors(n_neighbors=5).fit(X).kneighbors(), Y)
    groups = confidence.argmax(axis=1)
    sizes = np.bincount(groups, minlength=Y.shape[1])
    for label in np.flatnonzero(sizes < 5):
        for row in np.argsort(-confidence[:, label], kind="stable"):
            if sizes[label] == 5:
                break
            if sizes[groups[row]] > 5:
                sizes[groups[row]], sizes[label], groups[row] = sizes[groups[row]] - 1, sizes[label] + 1, label
    features, candidates = [X], [Y]
    for label in np.flatnonzero((sizes > 0) & (sizes < sizes.max())):
        members = np.flatnonzero(groups == label)
        drawn = rng.integers(len(members), size=sizes.max() - len(members))
        x, y = X[members[drawn]], Y[members[drawn]]
        if sampling != "ros" and (k := min(5, len(members) - 1)):
            near = NearestNeighbors(n_neighbors=k).fit(X[members]).kneighbors(return_distance=False)
            partners = members[near[drawn, rng.integers(k, size=len(drawn))]]
            step = rng.random(x.shape) * (X[partners] - x)
            x = x + step
            if sampling == "pos":
                mixed = y + step.sum(axis=1, keepdims=True) * (Y[partners] - y) > 0
                y = np.where(mixed.any(axis=1, keepdims=True), mixed, y)
        features.append(x)
        candidates.append(y)
    return np.vstack(features), np.vstack(candidates)


def plknn(X: np.ndarray, Y: np.ndarray, X_test: np.ndarray) -> np.ndarray:
    return neighbor_vote(*NearestNeighbors(n_neighbors=10).fit(X).kneighbors(X_test), Y)


def _with_constant(X: np.ndarray, mean: np.ndarray) -> np.ndarray:
    return np.column_stack([X - mean, np.ones(len(X))])


def plsvm(X: np.ndarray, Y: np.ndarray, X_test: np.ndarray) -> np.ndarray:
    """Pegasos, with the product's penalty and as many mini-batches of the same size."""
    rng, penalty, Z = np.random.default_rng(0), 1e-4 * X.var(axis=0).sum(), _with_constant(X, X.mean(axis=0))
    W = 0.01 * rng.normal(size=(Y.shape[1], Z.shape[1]))
    for step in range(1, 501):
        batch = rng.integers(len(Z), size=min(256, len(Z)))
        scores, own = Z[batch] @ W.T, Y[batch] > 0
        inside, outside = np.where(own, scores, -np.inf), np.where(own, -np.inf, scores)
        short = np.flatnonzero(inside.max(axis=1) - outside.max(axis=1) < 1)
        pull = np.zeros_like(scores)
        pull[short, inside.argmax(axis=1)[short]], pull[short, outside.argmax(axis=1)[short]] = 1, -1
        W = (1 - 1 / step) * W + pull.T @ Z[batch] / (penalty * step * len(batch))
        W /= max(1, np.linalg.norm(W) * penalty**0.5)
    return _with_constant(X_test, X.mean(axis=0)) @ W.T


def clpl(X: np.ndarray, Y: np.ndarray, X_test: np.ndarray) -> np.ndarray:
    """L-BFGS on the matrix form, with the product's cost, tolerance and whitening."""
    cost, Z = 10 / X.var(axis=0).sum(), _with_constant(X, X.mean(axis=0))
    values, vectors = np.linalg.eigh(Z.T @ Z)
    scales = (1 / cost + 2 * np.maximum(values, 0)) ** -0.5
    whitening = vectors * scales
    Z, shares, others = Z @ whitening, Y / Y.sum(axis=1, keepdims=True), 1.0 - Y

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(Y.shape[1], -1)
        scores, penalty = Z @ weights.T, weights * scales**2 / cost
        short, over = np.maximum(1 - np.einsum("iq,iq->i", shares, scores), 0), np.maximum(1 + scores, 0) * others
        gradient = penalty + 2 * (over - shares * short[:, None]).T @ Z
        return np.vdot(weights, penalty) / 2 + short @ short + np.vdot(over, over), gradient.ravel()

    start = np.zeros(Y.shape[1] * Z.shape[1])
    weights = minimize(objective, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-8, "maxiter": 1000}).x
    return _with_constant(X_test, X.mean(axis=0)) @ whitening @ weights.reshape(Y.shape[1], -1).T


def ipal(X: np.ndarray, Y: np.ndarray, X_test: np.ndarray) -> np.ndarray:
    X, X_test = normalize(X), normalize(X_test)
    search = NearestNeighbors(n_neighbors=10).fit(X)

    def rebuild(rows: np.ndarray, indices: np.ndarray) -> np.ndarray:
        return np.array([nnls(X[near].T, x, maxiter=300)[0] for x, near in zip(rows, indices, strict=True)])

    indices = search.kneighbors(return_distance=False)
    weights = normalize(rebuild(X, indices), "l1").ravel()
    graph = sparse.csr_array((weights, indices.ravel(), 10 * np.arange(len(X) + 1)), shape=(len(X), len(X)))
    P = start = Y / Y.sum(axis=1, keepdims=True)
    for _ in range(100):
        new = (0.95 * (graph @ P) + 0.05 * start) * Y
        new /= new.sum(axis=1, keepdims=True)
        change, P = np.linalg.norm(new - P), new
        if change < 1e-4:
            break
    labels = (P * start.sum(axis=0) / np.maximum(P.sum(axis=0), 1e-300)).argmax(axis=1)
    indices = search.kneighbors(X_test, return_distance=False)
    by_label = np.eye(Y.shape[1])[labels[indices]] * rebuild(X_test, indices)[:, :, None]
    return -np.linalg.norm(X_test[:, None] - by_label.transpose(0, 2, 1) @ X[indices], axis=2)


LEARNERS = {"plknn": plknn, "plsvm": plsvm, "clpl": clpl, "ipal": ipal}
