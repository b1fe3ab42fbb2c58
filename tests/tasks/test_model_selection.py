import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import KFold

from shortlist import InputError
from shortlist.model_selection import CandidateKFold, assign_folds
from support.generated import partial_label_data

CASE = """
import numpy as np
from shortlist import CIMAP
from shortlist.model_selection import CandidateKFold, assign_folds
np.random.seed({})
X, y = [[i] for i in range(12)], [[1, 1, 0], [0, 1, 1], [1, 0, 1]] * 4
print(assign_folds(12, 4, seed=7), list(CandidateKFold(4, random_state=7).split(X, y)))
print(CIMAP(min_class_size=1, random_state=7).fit_resample(X, y))
"""


def test_one_seed_gives_one_result_in_fresh_processes():
    first, second = (subprocess.check_output([sys.executable, "-c", CASE.format(seed)]) for seed in (1, 2))
    assert first == second
    assert len({tuple(assign_folds(12, 4, seed=seed)) for seed in range(10)}) == 10


@given(st.integers(10, 3000), st.integers(2, 10), st.integers(0, 99))
def test_folds_are_even(n, n_folds, seed):
    assert np.ptp(np.bincount(assign_folds(n, n_folds, seed=seed), minlength=n_folds)) <= 1


def test_neighbouring_rows_and_repeats_are_independent():
    folds = assign_folds(20_000)
    assert 0.09 < np.mean(folds[1:] == folds[:-1]) < 0.11
    assert 0.09 < np.mean(folds == assign_folds(20_000, repeat=1)) < 0.11


def test_a_group_stays_in_one_fold_whatever_its_name():
    groups = np.random.default_rng(0).integers(60, size=600)
    folds = assign_folds(600, 5, groups=groups)
    assert all(len(set(folds[groups == group])) == 1 for group in range(60))
    assert np.ptp(np.bincount(folds)) < 20
    assert (assign_folds(600, 5, groups=groups.astype(str)) == folds).all()
    assert (assign_folds(600, 5, groups=groups, seed=1) != folds).any()


def test_too_few_rows_or_groups():
    with pytest.raises(InputError, match="at least 10 rows, but there are 4"):
        assign_folds(4)
    with pytest.raises(InputError, match="at least 3 groups, but there are 2"):
        assign_folds(4, 3, groups=list("aabb"))


def test_candidate_folds_cover_the_rows_and_balance_the_labels():
    X, Y, _ = partial_label_data(n=300, q=8)
    splits = list(CandidateKFold(5, random_state=0).split(X, Y))
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(300))
    assert all(len(test) == 60 and len(np.union1d(train, test)) == len(train) + 60 == 300 for train, test in splits)

    def spread(splits):
        return np.std([Y[test].sum(axis=0) for _, test in splits], axis=0).mean()

    assert spread(splits) < spread(KFold(5, shuffle=True, random_state=0).split(X)) / 2
