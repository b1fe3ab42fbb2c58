"""From a data file, a frame or a `Dataset` to a store."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from shortlist import Dataset, _readers
from shortlist._blocks import Block
from shortlist._errors import InputError
from shortlist_pipeline._progress import report
from shortlist_pipeline._store.arrays import METADATA
from shortlist_pipeline._store.dataset import ARRAYS, DESCRIPTION, Store, is_store, open_store
from shortlist_pipeline._store.location import Location
from shortlist_pipeline._store.publishing import check_target
from shortlist_pipeline._store.sources import import_key, local_copies
from shortlist_pipeline._store.writing import write_store


def import_data(
    source: Any, target: Any, *, chunk_rows: int | None = None, force: bool = False, **options: Any
) -> Store:
    """Stream a file, several files or a data frame into a store."""
    check_target(Location(target), force)
    with local_copies(source, options) as (source, options):
        return _import(source, Location(target), chunk_rows, force, options)


def ensure_store(source: Any, cache: Location, *, chunk_rows: int | None = None, **options: Any) -> Store:
    """Open a store, or import the data into `cache` unless the same content was imported there in the same way."""
    options = {name: value for name, value in options.items() if _is_given(value)}
    if isinstance(source, list | tuple) and len(source) == 1:
        source = source[0]
    if isinstance(source, str | Path | Location) and is_store(Location(source)):
        if late := [name for name, value in options.items() if value is not False and name != "schema"]:
            raise InputError(
                f"{source} is a store, so it is too late for {', '.join(late)}. Give that to `shortlist import`."
            )
        return open_store(source)
    with local_copies(source, options) as (source, options):
        target = cache / f"{import_key(source, options, chunk_rows)}.zarr"
        if (target / METADATA).exists():
            return open_store(target)
        return _import(source, target, chunk_rows, True, options)


def _is_given(value: Any) -> bool:
    return bool(value) if isinstance(value, list | tuple) else value is not None


def _import(source: Any, target: Location, chunk_rows: int | None, force: bool, options: dict[str, Any]) -> Store:
    description: dict[str, Any] = {}
    return write_store(target, _pieces(source, options, description), description, chunk_rows=chunk_rows, force=force)


def _pieces(source: Any, options: dict[str, Any], description: dict[str, Any]) -> Iterator[dict[str, Block]]:
    """The source's rows and then those of its test part, filling in `description` on the way."""
    n_rows = 0
    for piece in [source] if isinstance(source, Dataset) else _readers.stream(source, **options):
        description |= describe(piece)
        report("rows imported", n_rows := n_rows + piece.X.shape[0])
        yield _arrays(piece)
        if piece.test is not None:
            yield _arrays(piece.test) | {"is_test": np.ones(piece.test.X.shape[0], dtype=bool)}


def describe(data: Any) -> dict[str, Any]:
    votes = getattr(data, "votes", None)
    description = {name: getattr(data, name, None) for name in (*DESCRIPTION, "kept_names")}
    return description | {"votes_description": None if votes is None else votes.description}


def _arrays(part: Dataset) -> dict[str, Block]:
    arrays = {name: rows for name in ARRAYS if (rows := getattr(part, name, None)) is not None}
    return arrays | ({"votes": arrays["votes"].matrix} if "votes" in arrays else {})
