import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, StandardScaler

from shortlist._preparation import fit_preparation

SCALERS = {"none": "passthrough", "minmax": MinMaxScaler(), "standard": StandardScaler(), "unit": Normalizer()}


@pytest.fixture
def X():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 6)) * [1, 100, 0.01, 0, 1, 0] + [0, 5, 0, 0.1, 1e6, 0]
    X[rng.random(X.shape) < 0.05] = np.nan
    X[::2, 0] = 0
    return X


@pytest.mark.parametrize("scale", SCALERS)
def test_equals_scikit_learn_in_one_block_or_many(X, scale, monkeypatch):
    expected = make_pipeline(SimpleImputer(), SCALERS[scale]).fit(X[:250]).transform(X)
    np.testing.assert_allclose(fit_preparation(X[:250], scale).apply(X), expected, atol=1e-7)
    monkeypatch.setattr("shortlist._blocks.engine.BLOCK_BYTES", 1000)
    np.testing.assert_allclose(fit_preparation(X[:250], scale).apply(X), expected, atol=1e-7)


@pytest.mark.parametrize("scale", SCALERS)
def test_sparse_rows_stay_sparse_with_the_same_distances(X, scale):
    rows = sparse.csr_array(X)
    prepared = fit_preparation(rows, scale).apply(rows)
    assert prepared.nnz == rows.nnz
    np.testing.assert_allclose(pdist(prepared.toarray()), pdist(fit_preparation(X, scale).apply(X)), atol=1e-7)


def test_minmax_has_scikit_learns_bits_so_that_ties_fall_alike():
    X = np.random.default_rng(0).integers(50, size=(200, 5)) / 7
    np.testing.assert_array_equal(fit_preparation(X, "minmax").apply(X), MinMaxScaler().fit_transform(X))


def test_a_feature_that_is_always_missing_becomes_zero():
    X = np.array([[np.nan, 1], [np.nan, 3]], dtype=np.float32)
    prepared = fit_preparation(X, "minmax").apply(X)
    assert prepared.tolist() == [[0, 0], [0, 1]] and prepared.dtype == np.float32
