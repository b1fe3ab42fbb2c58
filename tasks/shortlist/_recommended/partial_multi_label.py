"""The recommended learner for rows of which one or more candidates are true."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from shortlist._blocks import Rows, gather, map_rows, with_values
from shortlist._learners.base import MultiLabelLearner
from shortlist._numerics.candidates import on_candidates
from shortlist._parameters import BOOLEAN
from shortlist._recommended.calibration import LabelCurve, fit_label_curve
from shortlist._recommended.companions import Companions, discounted, discounted_candidates, find_companions
from shortlist._recommended.false_counts import false_rate, fit_false_counts, posterior
from shortlist._recommended.preparation import N_LANDMARKS, prepare_smoother
from shortlist._recommended.smoother import Smoother

ROUNDS = 4
PRIOR_POWER = 0.5
LEAST_RIDGE_SHARE = 0.1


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
    _constraints = {"discount_twins": BOOLEAN, "n_landmarks": N_LANDMARKS}

    def __init__(self, *, discount_twins: bool = True, n_landmarks: int | None = None, random_state: Any = None) -> None:
        self.discount_twins = discount_twins
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    def _fit(self, X: Rows, Y: Rows) -> Rows:
        smoother, geometry, account = prepare_smoother(X, Y, self.n_landmarks, self.random_state)
        targets, ridge, rate, false_counts = _denoise(smoother, Y)
        fit = smoother.fit(smoother.moments(targets), ridge)
        curve = fit_label_curve(smoother.probe_outputs(fit, targets), gather(targets, smoother.probe))
        companions = find_companions(Y)
        discount = companions.twin_share if self.discount_twins else 0.0
        self._regression, self._finish = smoother.regression(fit), Finish(curve, companions, discount, fit.mean > 0)
        self.feature_weights_ = geometry.relevance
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


@dataclass(frozen=True, eq=False)
class _RawPrior:
    """The prior from a ridge fitted to the candidates, whose outputs include the false ones at `rate`."""

    rate: float
    least: float

    def __call__(self, outputs: np.ndarray) -> np.ndarray:
        return np.clip((outputs - self.rate) / (1 - self.rate), self.least, 0.98)


def _denoise(smoother: Smoother, Y: Rows) -> tuple[Rows, float, float, np.ndarray]:
    """Each candidate's probability, the ridge that suits those, the false rate and the false counts' distribution."""
    moments, probe = smoother.moments(Y), gather(Y, smoother.probe)
    first_ridge = smoother.best_ridge(moments, Y)
    fit = smoother.fit(moments, first_ridge)
    outputs = smoother.probe_outputs(fit, Y)
    rate = false_rate(outputs, probe)
    prior: Any = _RawPrior(rate, 0.1 / Y.shape[1])
    P, boosts, false_counts, ridge = Y, np.ones(Y.shape[1]), None, first_ridge
    for done in range(ROUNDS):
        if done:
            moments = smoother.moments(P)
            fit = smoother.fit(moments, ridge)
            outputs = smoother.probe_outputs(fit, P)
            prior, boosts = fit_label_curve(outputs, gather(P, smoother.probe)), _rarity(moments.mean, Y.shape[0])
        false_counts = fit_false_counts(_priors(outputs, probe, prior, boosts), rate, false_counts)
        P = smoother.update("denoise", _revised, fit, P, prior, boosts, false_counts)
        if not done:
            ridge = first_ridge * _noise_left(gather(P, smoother.probe), probe, rate)
    return P, ridge, rate, false_counts


def _noise_left(P: sparse.csr_array, Y: sparse.csr_array, rate: float) -> float:
    return max(LEAST_RIDGE_SHARE, min(1, (P.sum() + 1) / (Y.sum() + 1)) * (1 - rate))


def _rarity(shares: np.ndarray, n_rows: int) -> np.ndarray:
    """Factors on the odds that keep frequent labels from swallowing the rare, and leave the total odds as they are."""
    shares = shares + 1 / n_rows
    boosts = shares**-PRIOR_POWER
    return boosts * shares.sum() / (shares @ boosts)


def _priors(outputs: np.ndarray, P: sparse.csr_array, prior: Any, boosts: np.ndarray) -> sparse.csr_array:
    plain = prior(on_candidates(outputs, P).data)
    boosted = plain * boosts[P.indices]
    return with_values(P, boosted / (boosted + 1 - plain))


def _revised(
    outputs: np.ndarray, P: sparse.csr_array, prior: Any, boosts: np.ndarray, false_counts: np.ndarray
) -> sparse.csr_array:
    return posterior(_priors(outputs, P, prior, boosts), false_counts)
