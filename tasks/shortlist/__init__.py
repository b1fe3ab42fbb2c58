"""Learning from candidate labels.

The names in `__all__`, and those in the `__all__` of the modules among them, are public. Whatever starts with an
underscore is private.
"""

from importlib import import_module
from typing import Any

from shortlist._errors import InputError
from shortlist._registry import ESTIMATORS

__version__ = "0.1.0"

# Everything is imported on first use, so that the command starts without scikit-learn or numba.
_HOMES = {"read": "_readers", "Dataset": "_dataset", "candidate_matrix": "_labels", **ESTIMATORS}
_MODULES = ("metrics", "model_selection", "neighbors", "noise", "stats")

__all__ = ["InputError", *_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"shortlist.{name}")
    if name in _HOMES:
        return getattr(import_module(f"shortlist.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'shortlist' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
