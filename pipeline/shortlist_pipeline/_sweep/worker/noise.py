"""A spec's noise: the true labels with false ones beside them."""

import numpy as np

from shortlist._blocks import SparseRows, is_lazy
from shortlist._metric_table import SINGLE
from shortlist.noise import false_labels, partial_labels
from shortlist_pipeline._sweep.spec.keys import Noise
from shortlist_pipeline._training.examples import Examples


def noisy_candidates(data: Examples, task: str, noise: Noise, seed: int) -> SparseRows:
    if noise.r is None:
        return data.candidates
    if task == SINGLE:
        noisy = partial_labels(data.truth, 1.0 if noise.p is None else noise.p, noise.r, noise.epsilon, seed)
    else:
        noisy = false_labels(data.truth, noise.r, seed)
    return noisy if is_lazy(noisy) else noisy.astype(np.float64)
