"""The recommended learners' regression on its own, for methods that work out their targets in another way."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from shortlist._blocks import DenseRows, Rows, SparseRows, gather
from shortlist._learners.base import DataShape
from shortlist._recommended.calibration import ClassCurve, LabelCurve, class_boosts, fit_class_curve, fit_label_curve
from shortlist._recommended.preparation import prepare_smoother
from shortlist._recommended.smoother import Regression, RidgeFit
from shortlist._stored import stored


@stored("soft-model", "regression", "curve")
@dataclass(frozen=True, eq=False)
class SoftModel:
    """What `SoftLearner` learned, for new rows."""

    regression: Regression
    curve: ClassCurve | LabelCurve

    def probabilities(self, X: Rows) -> DenseRows:
        return self.regression.predict(X, _calibrated, self.curve)


class SoftLearner:
    """Fits the rows X to any number of soft targets in turn. The costly part is done once, for the first `targets`.

    A row of targets sums to 1, or with `several` holds a probability for each label.
    """

    def __init__(self, X: Rows, targets: SparseRows, random_state: Any = None, *, several: bool = False) -> None:
        self._smoother, _, self.account = prepare_smoother(X, targets, None, random_state)
        self._several = several

    def left_out(self, targets: SparseRows) -> DenseRows:
        """For each row, the probabilities that a fit to the other rows' targets gives it."""
        fit, curve = self._fit(targets)
        return self._smoother.update("left-out", _calibrated_block, fit, targets, curve)

    def model(self, targets: SparseRows) -> SoftModel:
        fit, curve = self._fit(targets)
        return SoftModel(self._smoother.regression(fit), curve)

    def _fit(self, targets: SparseRows) -> tuple[RidgeFit, ClassCurve | LabelCurve]:
        smoother, moments = self._smoother, self._smoother.moments(targets)
        fit = smoother.fit(moments, smoother.best_ridge(moments, targets))
        outputs, probe = smoother.probe_outputs(fit, targets), gather(targets, smoother.probe)
        if self._several:
            return fit, fit_label_curve(outputs, probe)
        return fit, fit_class_curve(outputs, probe, class_boosts(fit.mean, 0, smoother.n_rows))


def memory_need(shape: DataShape) -> float:
    """Bytes that a `SoftLearner` holds at its peak when it has all rows at once."""
    return 2 * shape.feature_bytes + shape.rows * (8 * 2048 + 16 * shape.labels)


def _calibrated(outputs: np.ndarray, curve: ClassCurve | LabelCurve) -> np.ndarray:
    return curve(outputs)


def _calibrated_block(outputs: np.ndarray, _: sparse.csr_array, curve: ClassCurve | LabelCurve) -> np.ndarray:
    return curve(outputs)
