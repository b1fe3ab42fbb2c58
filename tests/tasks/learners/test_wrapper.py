import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from shortlist import InputError, PartialLabelWrapper
from support.generated import partial_label_data

X, Y, y = partial_label_data(n=200, q=4, p=0.8)
CLASSIFIERS = [
    make_pipeline(StandardScaler(), LogisticRegression()),
    DecisionTreeClassifier(random_state=0),  # which learns its targets by heart
    KNeighborsClassifier(),  # which takes no weights
]


@pytest.mark.parametrize("classifier", CLASSIFIERS, ids=["pipeline", "tree", "neighbours"])
def test_it_finds_the_true_labels_and_leaves_ordinary_ones_to_the_classifier(classifier):
    ambiguous = Y.sum(axis=1) > 1
    assert np.mean((PartialLabelWrapper(classifier).fit(X, Y).transduction_ == y)[ambiguous]) > 0.85
    with_a_gap = np.insert(np.eye(4)[y], 1, 0, axis=1)
    expected = np.insert(clone(classifier).fit(X, y).predict_proba(X + 1), 1, 0, axis=1)
    np.testing.assert_allclose(PartialLabelWrapper(classifier).fit(X, with_a_gap).predict_proba(X + 1), expected)


def test_a_round_weights_each_candidate_and_judges_a_row_without_it():
    def fitted(P, without=-1):
        rows, labels = np.nonzero(P * (np.arange(20) != without)[:, None])
        return LogisticRegression().fit(X[rows], labels, sample_weight=P[rows, labels])

    even = Y[:20] / Y[:20].sum(axis=1, keepdims=True)
    P = Y[:20] * np.vstack([fitted(even, row).predict_proba(X[[row]]) for row in range(20)])
    model = PartialLabelWrapper(make_pipeline(LogisticRegression()), max_iter=1, cv=20).fit(X[:20], Y[:20])
    np.testing.assert_allclose(model.label_distributions_, P / P.sum(axis=1, keepdims=True), atol=1e-6)
    np.testing.assert_allclose(model.predict_proba(X), fitted(model.label_distributions_).predict_proba(X), atol=0.02)


@pytest.mark.parametrize("estimator", [LinearSVC(), LogisticRegression])
def test_it_needs_a_classifier_with_probabilities(estimator):
    with pytest.raises(InputError, match="a classifier with predict_proba"):
        PartialLabelWrapper(estimator).fit(X, Y)
