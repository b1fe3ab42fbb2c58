"""Write a CSV or Parquet file a block at a time, whole or not at all, and know our own files again."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain
from pathlib import PurePosixPath

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from shortlist._errors import InputError
from shortlist._readers import LIMITS, protect
from shortlist_pipeline._outputs.places import output_file
from shortlist_pipeline._store import Location

LABEL_COLUMNS = ("id", "label", "confidence", "runner_up", "runner_up_confidence")
REBALANCED_COLUMNS = ("shortlist_new", "shortlist_source")
SUFFIXES = (".csv", ".parquet")

_MARK = b"shortlist"
# Semicolons and tabs too: a spreadsheet may split at them, and take what follows for a formula.
_NEEDS_QUOTES = re.compile(r'[,";\t\r\n]|^ | $')


def suffix_of(location: Location) -> str:
    return PurePosixPath(location.name).suffix.lower()


def check_table_target(location: Location, force: bool) -> None:
    """Refuse a name that is no table's, and a place where writing would destroy something."""
    if location.exists():
        if not location.is_file() or not _is_ours(location):
            raise InputError(
                f"{location}: this exists and is not a table that shortlist wrote, so it is left alone, even with "
                "--force. Choose another name."
            )
        if not force:
            raise InputError(f"{location}: this exists already. Pass --force to replace it.")
    if suffix_of(location) not in ("", *SUFFIXES):
        raise InputError(f"{location}: tables are written as CSV or Parquet. End the name in .csv or .parquet.")


def write_table(location: Location, blocks: Iterable[pa.Table], force: bool) -> None:
    """Write blocks of the same columns, of which there is at least one."""
    with output_file(location, partial(check_table_target, force=force)) as file:
        blocks = iter(blocks)
        first = next(blocks)
        if suffix_of(location) == ".parquet":
            with pq.ParquetWriter(file, first.schema.with_metadata({_MARK: b"1"}), write_page_checksum=True) as writer:
                for block in chain([first], blocks):
                    writer.write_table(block)
        else:
            file.write(f"{','.join(_cells(pa.array(first.column_names)).to_pylist())}\n".encode())
            for block in chain([first], blocks):
                file.write(_lines([column.combine_chunks() for column in block.columns]))


def _is_ours(location: Location) -> bool:
    """A Parquet file by its metadata, and a CSV file by its header. An empty file has nothing to lose."""
    fs, path = location.resolve()
    with fs.open(path, "rb") as file:
        if file.read(4) == b"PAR1":
            try:
                return _MARK in (pq.read_schema(file).metadata or {})
            except (pa.ArrowException, OSError):
                return False
        file.seek(0)
        start = file.read(LIMITS["characters in a line"])
    names = tuple(start.partition(b"\n")[0].decode(errors="replace").rstrip("\r").split(","))
    return not start or names[: len(LABEL_COLUMNS)] == LABEL_COLUMNS or names[-2:] == REBALANCED_COLUMNS


def _lines(columns: Sequence[pa.Array]) -> bytes:
    """Arrow's own CSV writer quotes either all text or none."""
    lines = pc.binary_join_element_wise(*map(_cells, columns), ",", null_handling="replace")
    return "".join(f"{line}\n" for line in lines.to_pylist()).encode()


def _cells(column: pa.Array) -> pa.Array:
    if not pa.types.is_string(column.type):
        return column.cast(pa.string())
    coded = column.dictionary_encode()
    return pa.array([_quoted(protect(text)) for text in coded.dictionary.to_pylist()], pa.string()).take(coded.indices)


def _quoted(text: str) -> str:
    return '"{}"'.format(text.replace('"', '""')) if _NEEDS_QUOTES.search(text) else text
