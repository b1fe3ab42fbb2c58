"""From rows and first targets to a smoother: the part that all the recommended methods share."""

from typing import Any

import numpy as np

from shortlist._blocks import Rows, gather
from shortlist._parameters import NONE, integer
from shortlist._random import as_seed, derive_seed, sample_rows
from shortlist._recommended.kernel import fit_kernel
from shortlist._recommended.pilot import PILOT_ROWS, Geometry, choose_geometry
from shortlist._recommended.smoother import Smoother

N_LANDMARKS = integer(1) | NONE

_FEWEST_LANDMARKS, _MOST_LANDMARKS = 512, 2048
_FEATURE_CELLS = 2**27  # rows x landmarks, beyond which landmarks are cut back towards the fewest


def seed_of(random_state: Any) -> int:
    """Unseeded fits agree with each other: a method with nothing to tune should have nothing to remember either."""
    return 0 if random_state is None else as_seed(random_state)


def prepare_smoother(
    X: Rows, targets: Rows, n_landmarks: int | None, random_state: Any
) -> tuple[Smoother, np.ndarray, dict[str, Any]]:
    """A smoother in the geometry that suits `targets`, the features' weights, and an account for `chosen_`."""
    n, seed = X.shape[0], seed_of(random_state)
    pilot = sample_rows(n, PILOT_ROWS, derive_seed(seed, "pilot"))
    order = np.random.default_rng(seed).permutation(len(pilot))
    geometry = choose_geometry(gather(X, pilot)[order], gather(targets, pilot)[order], n)
    rows = sample_rows(n, n_landmarks or _enough_landmarks(geometry, *X.shape), derive_seed(seed, "landmarks"))
    landmarks = geometry.scaling.apply(gather(X, rows))
    kernel = fit_kernel(landmarks, geometry.width, geometry.relevance)
    smoother = Smoother(X, geometry.scaling, kernel, kernel(landmarks), targets.shape[1], derive_seed(seed, "probe"))
    account = {
        "scaling": geometry.scaling.name,
        "kernel": "gaussian" if geometry.scaling.sparse else "laplacian+gaussian",
        "width": geometry.width,
        "relevance_steps": geometry.relevance_steps,
        "landmarks": len(rows),
    }
    return smoother, geometry.relevance, account


def _enough_landmarks(geometry: Geometry, n_rows: int, n_features: int) -> int:
    """Several for each degree of freedom, and for each feature, since fewer could not span even a linear function."""
    wanted = min(max(2.5 * geometry.freedom, 4 * n_features), _MOST_LANDMARKS, _FEATURE_CELLS / n_rows)
    return n_rows if n_rows <= PILOT_ROWS else int(max(wanted, _FEWEST_LANDMARKS))
