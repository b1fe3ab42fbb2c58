"""Excel workbooks. A sheet is held whole, as text, and is then read like a CSV file."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import openpyxl
import pyarrow as pa

from shortlist._errors import InputError, did_you_mean
from shortlist._readers import limits
from shortlist._readers.header import SAMPLE_ROWS, Record, distinct_names, find_header
from shortlist._readers.roles import LABEL_ROLES, is_position, selectors
from shortlist._readers.table import OpenRequest, Table, damage_reported
from shortlist._readers.text_rows import rows_batch, without_totals
from shortlist._readers.values import EITHER_MARK, fold

_MAX_SHEET_ROWS = 1_048_576
_UNCALCULATED = re.compile(rb'(?<!t="str")><f>[^<]*</f>(<v ?/>|<v></v>)?</c>')


def tables(path: Path, request: OpenRequest) -> list[Table]:
    with damage_reported(path, "an Excel workbook"), path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        if file.read(2) == b"\xd0\xcf":
            raise InputError(f"{path}: is an old .xls workbook, or has a password. Save it as plain .xlsx or as CSV.")
        with zipfile.ZipFile(file) as archive:
            if "[Content_Types].xml" not in archive.namelist():
                raise InputError(f"{path}: is a zip archive but no .xlsx workbook. Unpack it, or save it as .xlsx.")
            limits.check_limit(path, sum(member.file_size for member in archive.infolist()), "bytes in a workbook")
            sheets = [name for name in archive.namelist() if "worksheets/" in name]
            has_uncalculated = any(_UNCALCULATED.search(archive.read(name)) for name in sheets)
        with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
            sheet, notes = _choose_sheet(path, book.worksheets, request)
            source = f"{path}, sheet {sheet.title!r}"
            records = list(_records(source, sheet, request.options.decimal or "."))
        if has_uncalculated:
            with closing(openpyxl.load_workbook(file, read_only=True)) as book:
                records = _with_formulas(records, _records(source, book[sheet.title]))
            notes.append("Formulas without a stored result were read as text. Save the workbook in Excel to get one.")
    records = [record for record in records if record[0] > (request.options.skip_rows or 0)]
    return [_table(source, records, notes, request)]


def _with_formulas(results: list[Record], formulas: Iterator[Record]) -> list[Record]:
    """Programs write formulas, and text that starts with "=", without a result. Such a cell is not empty."""
    by_row = dict(results)
    return [
        (row, [result or formula for formula, result in zip_longest(cells, by_row.get(row, []), fillvalue="")])
        for row, cells in formulas
    ]


def _table(source: str, records: list[Record], notes: list[str], request: OpenRequest) -> Table:
    sample = records[:SAMPLE_ROWS]
    last = max((len(cells) for _, cells in records), default=0)
    limits.check_limit(source, last * len(records), "cells in a sheet")
    header = find_header(source, [(row, cells + [""] * (last - len(cells))) for row, cells in sample], request)
    body = [(row, cells + [""] * (last - len(cells))) for row, cells in records if row >= header.first_line]
    # A table need not start in column A.
    used = [at for at in range(last) if (header.has_names and header.names[at]) or any(cells[at] for _, cells in body)]
    columns = slice(used[0], used[-1] + 1) if used else slice(0)
    names = header.names[columns] if header.has_names else header.names[: len(header.names[columns])]
    names, name_notes = distinct_names(source, names)
    whole = rows_batch([(row, cells[columns]) for row, cells in body], len(names))
    notes = notes + header.notes + name_notes
    return Table(
        source,
        names,
        lambda wanted: without_totals([whole], notes),
        dict.fromkeys(range(len(names)), pa.string()),
        has_names=header.has_names,
        unit="row",
        notes=notes,
    )


def _choose_sheet(path: Path, sheets: list[Any], request: OpenRequest) -> tuple[Any, list[str]]:
    titles = [sheet.title for sheet in sheets]
    if (asked := request.options.sheet) is not None:
        if isinstance(asked, str) and fold(asked) in map(fold, titles):
            return sheets[titles.index(asked) if asked in titles else list(map(fold, titles)).index(fold(asked))], []
        if is_position(asked) and -len(sheets) <= int(asked) < len(sheets):
            return sheets[int(asked)], []
        raise InputError(f"{path}: has no sheet {asked!r}. {did_you_mean(asked, titles)}")
    starts = {sheet: list(islice(_records(str(path), sheet), 10)) for sheet in sheets if sheet.sheet_state == "visible"}
    filled = [sheet for sheet, start in starts.items() if start]
    if len(filled) < 2:
        return (filled or sheets)[0], []
    names = {fold(str(name)) for role in LABEL_ROLES for name in selectors(request.options, role)}
    if request.schema:
        names.add(fold(request.schema["encodings"][0]["columns"][0]))
    fitting = [sheet for sheet in filled if any(fold(cell) in names for _, row in starts[sheet] for cell in row)]
    fitting = fitting or [sheet for sheet in filled if sum(len(row) > 1 for _, row in starts[sheet]) > 1]
    if len(fitting) != 1:
        options = ", ".join(repr(sheet.title) for sheet in fitting or filled)
        raise InputError(f"{path}: several sheets may hold the data ({options}). Choose one with the option `sheet`.")
    return fitting[0], [f"Of the workbook's sheets, {fitting[0].title!r} was read (see `sheet`)."]


def _records(source: str, sheet: Any, decimal: str = ".") -> Iterator[Record]:
    sheet.reset_dimensions()  # the size that a sheet states is often wrong
    n_cells = 0
    for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
        if number > _MAX_SHEET_ROWS:
            raise ValueError("it has more rows than a sheet can")
        limits.check_limit(source, n_cells := n_cells + len(row), "cells in a sheet")
        cells = [_text(value, decimal) for value in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield number, cells


def _text(value: Any, decimal: str) -> str:
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        # Unlike a typed 1.234, a stored one cannot mean 1234; a further zero says so.
        return (text + "0" if re.fullmatch(EITHER_MARK, text) else text).replace(".", decimal)
    return "" if value is None else str(value).replace("_x000D_", "").strip()
