"""Rows of text, from a file or a sheet, as batches."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from shortlist._readers.cells import PROTECTED
from shortlist._readers.header import Record
from shortlist._readers.table import Batch
from shortlist._readers.values import looks_numeric, mask

_FILLER = " \t\n\xa0-–—"
_TOTAL = re.compile(r"(grand )?totals?:?|sum(me)?:?", re.IGNORECASE)


def text_batch(places: np.ndarray, columns: list[pa.Array]) -> Batch:
    """Columns of text as a batch, without rows of blanks and dashes, or the apostrophes that protect cells."""
    blank = np.ones(len(places), dtype=bool)
    for column in columns:
        if not (blank := blank & ~mask(pc.not_equal(pc.utf8_trim(column, _FILLER), ""))).any():
            break
    cells = {}
    for position, column in enumerate(columns):
        if (data := column.buffers()[2]) is not None and b"'" in data.to_pybytes():
            column = pc.replace_substring_regex(column, PROTECTED, r"\1", max_replacements=1)
        cells[position] = column.filter(~blank) if blank.any() else column
    return Batch(places[~blank], cells)


def rows_batch(records: list[Record], width: int) -> Batch:
    """Records of `width` cells as a batch."""
    columns = zip(*(cells for _, cells in records), strict=True) if records else [()] * width
    arrays = [pa.array([cell or None for cell in column], pa.string()) for column in columns]
    return text_batch(np.array([line for line, _ in records], dtype=np.int64), arrays)


def without_totals(batches: Iterable[Batch], notes: list[str]) -> Iterator[Batch]:
    """Without a last row that starts with "Total" and has gaps where other rows have labels or text."""
    last = None
    for batch in filter(len, batches):
        if last is not None:
            yield last
        last = batch
    if last is None:
        return
    first, *rest = [(column[-1].as_py() or "").strip() for column in last.cells.values()]
    if _TOTAL.fullmatch(first) and not all(rest) and looks_numeric(list(filter(None, rest))).all():
        notes.append("Skipped as a row of totals: the last row.")
        last = last[:-1]
    if len(last):
        yield last


def split_regular(lines: list[str], delimiter: str, width: int, quote: str | bool = '"') -> list[pa.Array] | None:
    """Columns of text, if each line is one record of `width` cells; else None."""
    text = "\n".join(lines) + "\n"
    if quote and '"' in text and (f'{delimiter} "' in text or any(line.count('"') % 2 for line in lines)):
        return None
    data = text.encode()
    names = [str(position) for position in range(width)]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            arrow_csv.ParseOptions(delimiter=delimiter, quote_char=quote, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
            ),
        )
    except pa.ArrowInvalid:
        return None
    return [column.chunk(0) for column in table.combine_chunks().columns] if len(table) == len(lines) else None
