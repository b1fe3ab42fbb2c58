"""Our estimators, seeded, with settings under which the checks that they all share run quickly."""

from sklearn.linear_model import LogisticRegression

import shortlist

QUICK = {
    "PLSVM": {"max_iter": 100},
    "LALO": {"max_iter": 5},
    "SURE": {"max_iter": 5},
    "PLAGGD": {"max_iter": 2},
    "PRODEN": {"hidden_units": 8, "learning_rate": 0.05, "max_iter": 20},
    "PartialLabelWrapper": {"estimator": LogisticRegression(), "max_iter": 1, "cv": 2},
}


def quick(name):
    estimator = getattr(shortlist, name)(**QUICK.get(name, {}))
    return estimator.set_params(random_state=0) if "random_state" in estimator.get_params() else estimator
