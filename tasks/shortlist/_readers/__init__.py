"""Files and data frames to data sets.

A format (`formats/`) turns a file into a `Table`. Everything after that is shared: `roles` finds the columns that the
options name, `labels` and `schema` survey them in a first pass, and `reading` encodes them piece by piece.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from shortlist._readers.options import ReadOptions

if TYPE_CHECKING:
    from shortlist._readers.reading import read, source_files, stream

__all__ = ["ReadOptions", "read", "source_files", "stream"]


def __getattr__(name: str) -> Any:
    # Lazy, so that the command's help can list the options without importing NumPy.
    if name in __all__:
        return getattr(import_module("shortlist._readers.reading"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
