import json

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import shortlist
from shortlist import PLKNN, PartialLabelClassifier, metrics, noise
from support.generated import partial_label_data


def blobs(n, d=4, q=5, spread=1.2, seed=0):
    rng = np.random.default_rng(seed)
    shares = 0.6 ** np.arange(q)
    y = rng.choice(q, size=n, p=shares / shares.sum())
    return spread * rng.normal(size=(q, d))[y] + rng.normal(size=(n, d)), y


@pytest.fixture(scope="module")
def overlapping():
    X, y = blobs(3500)
    Y = noise.partial_labels(y[:500], 0.7, 2, random_state=0)
    return PartialLabelClassifier().fit(X[:500], Y), X, Y, y


def test_comes_near_a_well_specified_model_that_knows_the_truth(overlapping):
    _, X, Y, y = overlapping
    model = PartialLabelClassifier(tilt=0).fit(X[:500], Y)
    oracle = LogisticRegression().fit(X[:500], y[:500]).score(X[500:], y[500:])
    assert model.score(X[500:], y[500:]) > max(oracle - 0.04, PLKNN().fit(X[:500], Y).score(X[500:], y[500:]))


def test_probabilities_are_calibrated(overlapping):
    model, X, _, y = overlapping
    probabilities = model.predict_proba(X[500:])
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    confidence, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == y[500:]
    assert np.abs(np.bincount((10 * confidence).astype(int), confidence - right)).sum() / len(right) < 0.06


def test_confidence_is_worth_sorting_by_and_single_candidates_are_firm(overlapping):
    model, _, Y, y = overlapping
    several, confidence = Y.sum(axis=1) > 1, model.label_distributions_.max(axis=1)
    right = (model.transduction_ == y[:500])[several][np.argsort(confidence[several])]
    assert right[-100:].mean() > 0.95 and right[:100].mean() < 0.8
    np.testing.assert_allclose(confidence[~several], 1)


def test_tells_what_it_chose(overlapping):
    chosen = overlapping[0].chosen_
    assert json.loads(json.dumps(chosen)) == chosen
    assert chosen["scaling"] in ("robust", "minmax") and chosen["landmarks"] == 500


def test_the_units_of_features_do_not_matter():
    X, Y, _ = partial_label_data()
    odd = X * 10.0 ** np.arange(-6, 12, 3) + 1e3
    found, expected = (PartialLabelClassifier().fit(rows, Y).predict_proba(rows) for rows in (odd, X))
    np.testing.assert_allclose(found, expected, atol=0.01)


def test_irrelevant_features_lose_their_weight():
    X, y = blobs(800, d=2, q=3, spread=3, seed=1)
    X = np.c_[X, np.random.default_rng(2).normal(size=(800, 40))]
    model = PartialLabelClassifier().fit(X[:300], noise.partial_labels(y[:300], 0.5, 1, random_state=0))
    assert model.feature_weights_[:2].max() > 5 * np.median(model.feature_weights_)
    assert (
        model.score(X[300:], y[300:])
        > LogisticRegression().fit(X[:300, :2], y[:300]).score(X[300:, :2], y[300:]) - 0.04
    )


def test_learns_a_chequerboard():
    X = np.random.default_rng(0).uniform(0, 4, (900, 2))
    y = X.astype(int).sum(axis=1) % 2
    model = PartialLabelClassifier().fit(X[:500], y[:500])
    assert model.score(X[500:], y[500:]) > 0.88


def test_tilt_trades_towards_the_rare_classes(overlapping):
    _, X, Y, y = overlapping
    recalls = [
        metrics.macro_recall(y[500:], PartialLabelClassifier(tilt=tilt).fit(X[:300], Y[:300]).predict(X[500:]))
        for tilt in (0, 0.6)
    ]
    assert recalls[1] > recalls[0] + 0.01


def test_fifty_rows_a_class_of_one_and_a_label_that_is_never_a_candidate():
    X, Y, y = partial_label_data(n=49, q=3)
    X, Y = np.r_[X, np.full((1, 6), 12)], np.block([[Y, np.zeros((49, 2))], [np.array([0, 0, 0, 1, 0])]])
    model = PartialLabelClassifier().fit(X, Y)
    assert np.mean(model.transduction_[:49] == y) > 0.9 and model.transduction_[49] == 3
    assert model.predict(X[49:] + 0.1).tolist() == [3] and not model.predict_proba(X)[:, 4].any()


def test_five_hundred_labels():
    rng = np.random.default_rng(0)
    centers, y = 3 * rng.normal(size=(500, 30)), np.arange(1000) % 500
    Y = noise.partial_labels(y, 0.3, 1, random_state=0)
    model = PartialLabelClassifier().fit(centers[y] + rng.normal(size=(1000, 30)), Y)
    assert np.mean(model.transduction_ == y) > 0.95
    assert np.mean(model.predict(centers + rng.normal(size=(500, 30))) == np.arange(500)) > 0.9


def test_wide_sparse_rows_stay_sparse_whatever_their_container():
    rng = np.random.default_rng(0)
    y = np.arange(300) % 4
    words = np.c_[10 * y[:, None] + rng.integers(10, size=(300, 4)), rng.integers(3000, size=(300, 8))]
    X = sparse.csr_array((np.ones(words.size), (np.repeat(np.arange(300), 12), words.ravel())), shape=(300, 3000))
    Y = noise.partial_labels(y[:200], 0.7, 1, random_state=0)
    model = PartialLabelClassifier().fit(X[:200], Y)
    assert model.chosen_["kernel"] == "gaussian" and model.score(X[200:], y[200:]) > 0.95
    from_dense = PartialLabelClassifier().fit(X[:200].toarray(), Y)
    np.testing.assert_allclose(from_dense.predict_proba(X[200:].toarray()), model.predict_proba(X[200:]), atol=1e-4)


def test_the_seed_draws_the_landmarks_and_none_is_zero():
    X, Y, _ = partial_label_data()
    unset, zero, one = (
        PartialLabelClassifier(n_landmarks=20, random_state=seed).fit(X, Y).predict_proba(X) for seed in (None, 0, 1)
    )
    assert np.array_equal(unset, zero) and not np.array_equal(zero, one)


def test_recovers_most_labels_of_unscaled_birdsong(shared_data):
    data = shortlist.read(shared_data / "partial-label/birdsong.mat")
    model = PartialLabelClassifier().fit(data.X, data.candidates)
    assert np.mean(model.transduction_ == data.truth.argmax(axis=1)) > 0.87
