"""The tables that a review starts from: a path, a URL or a data frame."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeAlias

import pandas as pd

from shortlist_pipeline._store import Location

TableSource: TypeAlias = str | os.PathLike[str] | pd.DataFrame


def as_list(sources: TableSource | Sequence[TableSource]) -> list[TableSource]:
    return list(sources) if isinstance(sources, list | tuple) else [sources]


def paths_among(*sources: TableSource) -> list[str]:
    return [os.fspath(source) for source in sources if isinstance(source, str | os.PathLike)]


def name_of(source: TableSource) -> str:
    return next(iter(paths_among(source)), "The data frame")


@contextmanager
def on_this_machine(source: TableSource) -> Iterator[TableSource]:
    """The source, or a temporary copy of what a URL holds."""
    if not isinstance(source, str) or "://" not in source:
        yield source
        return
    location = Location(source)
    with TemporaryDirectory(prefix="shortlist-") as folder:
        fs, path = location.resolve()
        fs.get_file(path, copy := str(Path(folder, location.name)))
        yield copy
