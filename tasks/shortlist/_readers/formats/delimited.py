"""CSV, TSV and other separated text. Arrow parses the regular stretches, and the csv module the rest."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from shortlist._errors import InputError
from shortlist._readers.header import SAMPLE_ROWS, Record, asked_names, distinct_names, find_header
from shortlist._readers.table import Batch, OpenRequest, Table
from shortlist._readers.text import TextFile
from shortlist._readers.text_rows import rows_batch, split_regular, text_batch, without_totals
from shortlist._readers.values import fold, looks_numeric

_DELIMITERS = ",\t;| "


def tables(path: Path, request: OpenRequest) -> list[Table]:
    options = request.options
    file = TextFile(path, options.encoding)
    sample = _sample(file, options.skip_rows or 0)
    delimiter = options.delimiter
    if sample and (hint := re.fullmatch(r'"?sep=([,;|\t])"?[,;\s]*', sample[0][1])):  # Excel's own way of saying it
        delimiter, sample = delimiter or hint[1], sample[1:]
    delimiter = delimiter or max(_DELIMITERS, key=lambda mark: _fitness(sample, mark, request))
    header = find_header(str(path), _sample_records(path, sample, delimiter), request)
    names, notes = distinct_names(str(path), header.names)
    n_trailing = _empty_at_end(
        header.names if header.has_names else [], sample, header.first_line, delimiter, len(names)
    )
    names = names[: len(names) - n_trailing]
    notes = file.notes + header.notes + notes
    return [
        Table(
            str(path),
            names,
            lambda wanted: without_totals(_batches(file, delimiter, header.first_line, len(names), n_trailing), notes),
            dict.fromkeys(range(len(names)), pa.string()),
            has_names=header.has_names,
            usual_decimal=None if delimiter == ";" else ".",
            notes=notes,
        )
    ]


def _sample(file: TextFile, skip: int) -> list[tuple[int, str]]:
    sample: list[tuple[int, str]] = []
    size = count = 0
    for number, line in islice(file.lines(), skip, None):
        if sample or line.strip():
            sample.append((number, line))
            size, count = size + len(line), count + bool(line.strip(_DELIMITERS))
        if count >= SAMPLE_ROWS or (size > 2**18 and count >= 8) or size > 2**25 or len(sample) > 10**5:
            break
    return sample


def _sample_records(path: object, sample: list[tuple[int, str]], delimiter: str) -> list[Record]:
    records = []
    try:
        for record in _records(path, iter(sample), delimiter):
            if any(cell.strip() for cell in record[1]):
                records.append(record)
    except InputError:  # perhaps only because the sample ends here
        if not records:
            raise
    return records


def _fitness(sample: list[tuple[int, str]], delimiter: str, request: OpenRequest) -> float:
    """The right delimiter gives rows of one length, with many numbers and with the names that were asked for."""
    with suppress(InputError):
        rows = [cells for _, cells in _sample_records("", sample, delimiter) if not cells[0].startswith("#")]
        if lengths := Counter(len(row) for row in rows if len(row) > 1):
            width, count = lengths.most_common(1)[0]
            cells = [cell for row in rows if len(row) == width for cell in row[:200] if cell.strip()]
            numbers = looks_numeric(cells).mean() if cells else 0
            # Names and labels often hold spaces and commas, and seldom a tab.
            prior = {"\t": 0.1, " ": -0.1}.get(delimiter, 0)
            quoted = sum('"' in cell for cell in cells) / max(len(cells), 1)
            fitness = 2 * count / len(rows) + numbers + prior - quoted
            asked = asked_names(request)
            fitness += 2 * any(fold(cell) in asked for row in rows[:10] if len(row) > 1 for cell in row[:2000])
            return fitness if 2 * count >= len(rows) or delimiter != " " else 0
    return 0


def _empty_at_end(names: list[str], sample: list[tuple[int, str]], first_line: int, delimiter: str, width: int) -> int:
    """The count of columns that only exist because lines end in delimiters."""
    rows = [names, *(cells for line, cells in _sample_records("", sample, delimiter) if line >= first_line)]
    used = max((at + 1 for row in rows for at, cell in enumerate(row[:width]) if cell.strip()), default=width)
    return width - used


def _records(path: object, lines: Iterator[tuple[int, str]], delimiter: str) -> Iterator[Record]:
    """Records with the numbers of their first lines. Takes from `lines` no more than it has given."""
    taken: list[tuple[int, str]] = []

    def feed() -> Iterator[str]:
        for number, line in lines:
            taken.append((number, line))
            yield (" ".join(line.split()) if delimiter == " " else line) + "\n"
        if taken:
            raise csv.Error("the file ends inside it")

    try:
        for cells in csv.reader(feed(), delimiter=delimiter, skipinitialspace=True):
            if len(taken) > 1:  # a stray quote would swallow the lines up to the next one
                list(
                    csv.reader(
                        [f"{line}\n" for _, line in taken], delimiter=delimiter, skipinitialspace=True, strict=True
                    )
                )
            number = taken[0][0]
            taken.clear()
            yield number, cells
    except csv.Error as error:
        raise InputError(
            f"{path}, line {taken[0][0]}: a quotation mark is not closed, or a cell is too long ({error}). "
            'Close the quote, and write a quotation mark inside a quoted cell as "".'
        ) from None


def _batches(file: TextFile, delimiter: str, first_line: int, width: int, n_trailing: int) -> Iterator[Batch]:
    chunks = file.chunks()
    waiting: deque[tuple[int, str]] = deque()

    def lines_onward() -> Iterator[tuple[int, str]]:
        while waiting:
            yield waiting.popleft()
        for first, more in chunks:  # a quoted cell runs on into the next chunk
            waiting.extend(enumerate(more, first))
            while waiting:
                yield waiting.popleft()

    while chunk := (waiting[0][0], [line for _, line in waiting]) if waiting else next(chunks, None):
        waiting.clear()
        number, lines = max(chunk[0], first_line), chunk[1][max(first_line - chunk[0], 0) :]
        if not lines:
            continue
        spaced = [" ".join(line.split()) for line in lines] if delimiter == " " else lines
        # An empty line would cost Arrow a whole row, however wide.
        filled = np.flatnonzero(np.fromiter(map(bool, spaced), bool, len(spaced)))
        columns = split_regular(list(filter(None, spaced)), delimiter, width + n_trailing)
        if columns and all(column.null_count == len(column) for column in columns[width:]):
            yield text_batch(filled + number, columns[:width])
            continue
        waiting.extend(enumerate(lines, number))
        records = []
        for line, cells in _records(file.path, lines_onward(), delimiter):
            if fitted := _fitted(f"{file.path}, line {line}", cells, width, delimiter):
                records.append((line, fitted))
            if not waiting or waiting[0][0] >= number + len(lines):
                break
        yield rows_batch(records, width)


def _fitted(where: str, cells: list[str], width: int, delimiter: str) -> list[str] | None:
    if len(cells) >= width and not any(cell.strip() for cell in cells[width:]):
        return cells[:width]
    if not any(cell.strip() for cell in cells) or cells[0].startswith("#"):
        return None
    remedy = f"Put quotes around cells that hold {delimiter!r}" if len(cells) > width else "Complete or remove the line"
    raise InputError(
        f"{where}: has {len(cells)} cell{'s' * (len(cells) > 1)}, but the table has {width} columns. {remedy}; "
        f"or, if {delimiter!r} is not what separates them, set the option `delimiter`."
    )
