"""The recommended learner for rows of which exactly one candidate is true."""

from typing import Any

from shortlist._blocks import Rows, SparseRows, gather, map_rows
from shortlist._learners.base import PartialLabelLearner
from shortlist._numerics.candidates import normalized
from shortlist._parameters import NONE, number
from shortlist._recommended.calibration import best_tilt, calibrated, class_boosts, fit_class_curve
from shortlist._recommended.disambiguation import disambiguate
from shortlist._recommended.preparation import N_LANDMARKS, prepare_smoother
from shortlist._stored import stored


@stored("PartialLabelClassifier", regression="_regression", curve="_curve")
class PartialLabelClassifier(PartialLabelLearner):
    """A partial-label classifier with nothing to tune.

    Kernel ridge regression decides among each row's candidates by what the other rows predict for it. The scaling,
    the features' weights, the kernel's width, the ridge and the calibration are all chosen from the candidates.
    Time and memory are linear in the rows.

    Parameters
    ----------
    tilt : float, optional
        How far predictions lean towards rare classes: each label's output is divided by its share of the rows to this
        power. 0 does not lean. By default, the value up to 0.6 with the best estimated accuracy plus macro F-measure.
    n_landmarks : int, optional
        The rows that span the kernel. By default 512 to 2,048, as the data call for. Time grows with its square.
    random_state : int, optional
        Draws the landmarks and the samples that settings are chosen on. `None` is the same as 0.

    Attributes
    ----------
    classes_ : array of shape (n_labels,)
    label_distributions_ : matrix of shape (n_rows, n_labels)
        The probability that each candidate is the true one. Rows sum to 1.
    transduction_ : array of shape (n_rows,)
        Each training row's likeliest candidate.
    feature_weights_ : array of shape (n_features,)
        The weight of each scaled feature in the kernel; all 1 if weighting did not help.
    chosen_ : dict
        The settings that were chosen, as plain numbers and text.

    Examples
    --------
    >>> X = [[0], [1], [2], [7], [8], [9]]
    >>> y = [{"owl"}, {"owl", "wren"}, {"owl"}, {"wren"}, {"owl", "wren"}, {"wren"}]
    >>> model = PartialLabelClassifier().fit(X, y)
    >>> model.transduction_.tolist()
    ['owl', 'owl', 'owl', 'wren', 'wren', 'wren']
    >>> model.predict([[0.5], [8.5]]).tolist()
    ['owl', 'wren']
    """

    _blockwise = True
    _scores_are = "probabilities"
    _constraints = {"tilt": number(0, 1) | NONE, "n_landmarks": N_LANDMARKS}

    def __init__(self, *, tilt: float | None = None, n_landmarks: int | None = None, random_state: Any = None) -> None:
        self.tilt = tilt
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    def _fit(self, X: Rows, Y: SparseRows) -> Rows:
        even = map_rows(normalized, Y)
        smoother, self.feature_weights_, account = prepare_smoother(X, even, self.n_landmarks, self.random_state)
        confidence, settings = disambiguate(smoother, Y)
        moments = smoother.moments(confidence)
        ridge = smoother.best_ridge(moments, confidence)
        fit = smoother.fit(moments, ridge)
        outputs, n = smoother.probe_outputs(fit, confidence), X.shape[0]
        probe = gather(confidence, smoother.probe)
        tilt = best_tilt(outputs, probe, moments.mean, n) if self.tilt is None else float(self.tilt)
        self._curve = fit_class_curve(outputs, probe, class_boosts(moments.mean, tilt, n))
        self._regression = smoother.regression(fit)
        self.chosen_ = {**account, **settings, "ridge": ridge, "tilt": tilt}
        return confidence

    def _scores(self, X: Rows) -> Rows:
        return self._regression.predict(X, calibrated, self._curve)

    def predict_proba(self, X: Any) -> Any:
        """The probability of each label: an array of shape (n_rows, n_labels) whose rows sum to 1."""
        return self.decision_function(X)
