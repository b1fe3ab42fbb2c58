"""Where each of our estimators lives. A line here exports it and gives it the shared checks, sweeps and storage."""

from importlib import import_module
from typing import Any

LEARNERS = {
    "PLKNN": "_learners.plknn",
    "PLSVM": "_learners.plsvm",
    "CLPL": "_learners.clpl",
    "IPAL": "_learners.ipal",
    "LALO": "_learners.lalo",
    "SURE": "_learners.sure",
    "PLAGGD": "_learners.plaggd",
    "HALE": "_learners.hale",
    "MLKNN": "_learners.mlknn",
    "RankSVM": "_learners.ranksvm",
    "PMLlc": "_learners.pml",
    "PMLfp": "_learners.pml",
    "PARTICLE": "_learners.particle",
    "PartialLabelClassifier": "_recommended.partial_label",
    "PartialMultiLabelClassifier": "_recommended.partial_multi_label",
}

SAMPLERS = {
    "CIMAP": "_samplers.cimap",
    "CandidateBalancer": "_recommended.balancer",
}

ESTIMATORS = LEARNERS | SAMPLERS


def estimator_class(name: str) -> Any:
    """The class with this name in `ESTIMATORS`."""
    return getattr(import_module(f"shortlist.{ESTIMATORS[name]}"), name)
