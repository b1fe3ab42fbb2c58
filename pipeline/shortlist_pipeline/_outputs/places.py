"""Check an output before any work: it must destroy nothing, and be possible to write."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from shortlist._errors import InputError
from shortlist_pipeline._store import Location


def output_location(out: str, inputs: Iterable[str | None]) -> Location:
    """Refuses an output that is one of the inputs, lies in one or holds one."""
    if not out.strip():
        raise InputError("The output has no name. Give a path or a URL.")
    location = Location(out)
    for source in filter(None, inputs):
        ours, theirs = _real(location), _real(Location(source))
        if ours == theirs or (location.is_local and _is_same_file(ours, theirs)):
            raise InputError(f"{out}: this is the input, which is never overwritten. Choose another name.")
        if ours.startswith(f"{theirs}/") or theirs.startswith(f"{ours}/"):
            raise InputError(f"{out}: the output and the input {source} lie one in the other. Choose another place.")
    if location.is_local:
        _require_writable(Path(location.url))
    return location


def _real(location: Location) -> str:
    return os.path.realpath(location.url) if location.is_local else location.url


def _is_same_file(one: str, other: str) -> bool:
    return Path(one).exists() and Path(other).exists() and Path(one).samefile(other)


def _require_writable(path: Path) -> None:
    folder = path if path.is_dir() else next(parent for parent in path.parents if parent.exists())
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"{path}: cannot be written in {folder} ({error.strerror}). Choose another place.") from None
