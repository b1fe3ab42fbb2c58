"""From a data file to a store."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from shortlist import __version__, _readers
from shortlist._blocks import Block
from shortlist._errors import InputError
from shortlist_pipeline._store.arrays import METADATA
from shortlist_pipeline._store.dataset import FORMAT_VERSION, Store, is_store, open_store
from shortlist_pipeline._store.location import Location
from shortlist_pipeline._store.writing import check_target, write_store

_OPTIONAL = ("truth", "ids", "groups", "folds", "truth_known")


def import_data(
    source: Any, target: Any, *, chunk_rows: int | None = None, force: bool = False, **options: Any
) -> Store:
    """Stream a file, several files or a data frame into a store."""
    check_target(Location(target), force)
    with _local_copy(source) as local:
        return _import(local, Location(target), chunk_rows, force, options)


def ensure_store(source: Any, cache: Location, *, chunk_rows: int | None = None, **options: Any) -> Store:
    """Open a store, or import a file into `cache` unless the same content was imported there in the same way."""
    options = {
        name: value
        for name, value in options.items()
        if value is not None and value is not False and value not in ((), [])
    }
    if isinstance(source, list | tuple) and len(source) == 1:
        source = source[0]
    if isinstance(source, str | Path | Location) and is_store(Location(source)):
        if options:
            raise InputError(
                f"{source} is a store, so it is too late for {', '.join(options)}. Give that to `shortlist import`."
            )
        return open_store(source)
    with _local_copy(source) as local:
        files = [(file.suffixes, _file_digest(file)) for file in _readers.source_files(local, **options)]
        settings = {name: value for name, value in options.items() if name != "test"}
        text = json.dumps([__version__, FORMAT_VERSION, files, settings, chunk_rows], sort_keys=True, default=str)
        target = cache / f"{hashlib.sha256(text.encode()).hexdigest()[:24]}.zarr"
        if files and (target / METADATA).exists():
            return open_store(target)
        return _import(local, target, chunk_rows, True, options)


def _file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None


@contextmanager
def _local_copy(source: Any) -> Iterator[Any]:
    """The source with any remote file downloaded, since readers seek and read twice."""
    with TemporaryDirectory(prefix="shortlist-") as folder:

        def fetch(item: Any, number: int = 0) -> Any:
            if not isinstance(item, str | Location):
                return item
            location = Location(item)
            if location.is_local:
                return location.url if isinstance(item, Location) or "://" in item else item
            if not location.is_file():
                raise InputError(f"{location}: there is no such file. Check the address.")
            fs, path = location.resolve()
            local = Path(folder) / str(number) / location.name
            local.parent.mkdir()
            fs.get_file(path, str(local))
            if local.suffix.lower() == ".arff":  # its labels may be named in an XML file beside it
                for sibling in fs.glob(f"{path.rpartition('/')[0]}/*.xml"):
                    fs.get_file(sibling, str(local.with_name(sibling.rpartition("/")[2])))
            return local

        yield [fetch(item, at) for at, item in enumerate(source)] if isinstance(source, list | tuple) else fetch(source)


def _import(source: Any, target: Location, chunk_rows: int | None, force: bool, options: dict[str, Any]) -> Store:
    description: dict[str, Any] = {}
    return write_store(target, _pieces(source, options, description), description, chunk_rows=chunk_rows, force=force)


def _pieces(source: Any, options: dict[str, Any], description: dict[str, Any]) -> Iterator[dict[str, Block]]:
    """The source's rows and then those of its test part, filling in `description` on the way."""
    for piece in _readers.stream(source, **options):
        description.update(label_names=list(piece.label_names), feature_names=piece.feature_names, schema=piece.schema)
        description["notes"] = list(piece.notes)
        yield _arrays(piece)
        if piece.test is not None:
            yield _arrays(piece.test) | {"is_test": np.ones(piece.test.X.shape[0], dtype=bool)}


def _arrays(part: Any) -> dict[str, Block]:
    return {name: getattr(part, name) for name in ("X", "candidates", *_OPTIONAL) if getattr(part, name) is not None}
