"""Where `shortlist` is computed: stores, task graphs, clusters, sweeps, reports and the command."""

from importlib import import_module
from typing import Any

_HOMES = {"run_sweep": "_sweep.api", "save_model": "_models", "load_model": "_models"}

__all__ = ["load_model", "run_sweep", "save_model"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
