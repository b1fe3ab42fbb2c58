"""The recommended learner for rows of which one or more candidates are true."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from shortlist._blocks import Rows, SparseRows, gather, map_rows
from shortlist._learners.base import MultiLabelLearner
from shortlist._numerics.candidates import on_candidates
from shortlist._parameters import BOOLEAN
from shortlist._recommended.calibration import LabelCurve, fit_label_curve
from shortlist._recommended.companions import Companions, discounted, discounted_candidates, find_companions
from shortlist._recommended.denoising import denoise
from shortlist._recommended.false_counts import posterior
from shortlist._recommended.preparation import N_LANDMARKS, prepare_smoother
from shortlist._stored import stored


@stored("PartialMultiLabelClassifier", regression="_regression", finish="_finish")
class PartialMultiLabelClassifier(MultiLabelLearner):
    """A partial multi-label classifier with nothing to tune.

    It learns how many false candidates rows tend to have. With that, and with what kernel ridge regression on the
    other rows predicts, it works out the probability that each candidate is true, and learns from those. The scaling,
    the features' weights, the ridge and the calibration are chosen from the candidates. Time and memory are linear
    in the rows.

    Parameters
    ----------
    discount_twins : bool, default=True
        Take labels that nearly always come together as a sign that candidates were added by rule, and lower the
        probability of all but each row's best label by their share of the candidates. Switch it off if your labels
        really include such synonyms. It never changes a ranking.
    n_landmarks : int, optional
        The rows that span the kernel. By default 512 to 2,048, as the data call for. Time grows with its square.
    random_state : int, optional
        Draws the landmarks and the samples that settings are chosen on. `None` is the same as 0.

    Attributes
    ----------
    classes_ : array of shape (n_labels,)
    label_distributions_ : matrix of shape (n_rows, n_labels)
        The probability that each candidate is true.
    transduction_ : matrix of shape (n_rows, n_labels)
        1 for the candidates with a probability of one half or more, and always for a row's best.
    feature_weights_ : array of shape (n_features,)
        The weight of each scaled feature in the kernel; all 1 if weighting did not help.
    chosen_ : dict
        The settings that were chosen and the noise that was found, as plain numbers and text.

    Examples
    --------
    >>> X = [[0], [1], [2], [3], [7], [8], [9], [10]]
    >>> y = [{"owl"}] * 4 + [{"lark", "wren"}] * 4
    >>> model = PartialMultiLabelClassifier().fit(X, y)
    >>> model.classes_.tolist(), model.predict([[0.5], [8.5]]).tolist()
    (['lark', 'owl', 'wren'], [[0, 1, 0], [1, 0, 1]])
    """

    _blockwise = True
    _scores_are = "probabilities"
    _constraints = {"discount_twins": BOOLEAN, "n_landmarks": N_LANDMARKS}

    def __init__(
        self, *, discount_twins: bool = False, n_landmarks: int | None = None, random_state: Any = None
    ) -> None:
        self.discount_twins = discount_twins
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    def _fit(self, X: Rows, Y: SparseRows) -> Rows:
        smoother, self.feature_weights_, account = prepare_smoother(X, Y, self.n_landmarks, self.random_state)
        targets, ridge, rate, false_counts = denoise(smoother, Y)
        fit = smoother.fit(smoother.moments(targets), ridge)
        curve = fit_label_curve(smoother.probe_outputs(fit, targets), gather(targets, smoother.probe))
        companions = find_companions(Y)
        discount = companions.twin_share if self.discount_twins else 0.0
        self._regression, self._finish = smoother.regression(fit), Finish(curve, companions, discount, fit.mean > 0)
        self.chosen_ = {
            **account,
            "ridge": ridge,
            "false_rate": rate,
            "false_per_row": float(false_counts @ np.arange(len(false_counts))),
            "implications": len(companions.sources),
            "discount": discount,
        }
        return smoother.update("candidate-confidence", _confidence, fit, targets, self._finish, false_counts)

    def _scores(self, X: Rows) -> Rows:
        return self._regression.predict(X, _probabilities, self._finish)

    def _label_sets(self, X: Rows) -> Rows:
        return map_rows(_likelier_than_not, self._scores(X))

    def predict_proba(self, X: Any) -> Any:
        """The probability of each label on its own: an array of shape (n_rows, n_labels)."""
        return self.decision_function(X)


@stored("finish", "curve", "companions", "discount", "present")
@dataclass(frozen=True, eq=False)
class Finish:
    """What turns the ridge's outputs into probabilities."""

    curve: LabelCurve
    companions: Companions
    discount: float
    present: np.ndarray  # whether each label is any row's candidate


def _probabilities(outputs: np.ndarray, finish: Finish) -> np.ndarray:
    return discounted(finish.companions.respected(finish.curve(outputs) * finish.present), finish.discount)


def _likelier_than_not(probabilities: np.ndarray) -> np.ndarray:
    return probabilities >= 0.5


def _confidence(outputs: np.ndarray, P: sparse.csr_array, finish: Finish, false_counts: np.ndarray) -> sparse.csr_array:
    priors = on_candidates(finish.companions.respected(finish.curve(outputs)), P)
    return discounted_candidates(posterior(priors, false_counts), finish.discount)
