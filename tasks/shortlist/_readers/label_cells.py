"""The label names in a column's cells: finding what separates them, and which spellings are one label."""

import ast
import json
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shortlist._errors import InputError
from shortlist._readers.table import shown
from shortlist._readers.values import as_text, fold, is_list, mask

_STRONG = (";", "|", "\n")
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")


def tidy(name: str) -> str:
    """A label as it is shown. Programs write the class 3 as "3.0" once its column has a gap."""
    whole = re.fullmatch(r"(-?[0-9]+)\.0+", name := " ".join(unicodedata.normalize("NFC", name).split()))
    return whole[1] if whole else name


def split(cell: str, separators: tuple[str, ...]) -> list[str]:
    """The parts of a cell. A separator between brackets, as in "gull (adult, winter)", is part of a name."""
    if not separators:
        return [cell]
    parts = re.split(f"({'|'.join(map(re.escape, separators))})", cell)
    if "(" not in cell or cell.count("(") != cell.count(")"):
        return parts[::2]
    names: list[list[str]] = [[]]
    depth = 0
    for index, part in enumerate(parts):
        if index % 2 and depth <= 0:
            names.append([])
        else:
            names[-1].append(part)
            depth += part.count("(") - part.count(")")
    return ["".join(name) for name in names]


def written_list(cell: str) -> list[str] | None:
    """The items of a cell that is written as a list, as JSON, Python, NumPy or a person would; else None."""
    if cell == "set()":
        return []
    ends = cell[:1] + cell[-1:]
    if ends not in ("[]", "{}") and not (ends == "()" and re.match(r"\(\s*(['\")]|\d+,)", cell)):
        return None
    with suppress(ValueError, RecursionError):
        items = json.loads(cell, parse_float=str, parse_int=str, parse_constant=str)
        if isinstance(items, list) and all(isinstance(item, str) for item in items):
            return [item.encode(errors="replace").decode() for item in items]
    inner = _NUMPY_SCALAR.sub(r"\1", cell[1:-1])
    if re.fullmatch(r"[-\d.\s]*", inner):
        return inner.split()
    unquoted = _QUOTED.sub("", inner.replace("\\'", ""))
    if not unquoted.strip(", \n"):
        with suppress(ValueError, SyntaxError), warnings.catch_warnings(action="ignore"):
            literals = re.findall(r"'(?:[^'\\]|\\.)*'|\"(?:[^\"\\]|\\.)*\"", inner)
            return [ast.literal_eval(item).encode(errors="replace").decode() for item in literals]
    if re.search(r"[\[\]{}]", unquoted):  # such as "[a]; [b]"
        return None
    return [part.strip().strip("'\"") for part in split(inner, (*_STRONG, ","))]


class LabelCells:
    """A column of labels, with each distinct cell parsed only once.

    `values[codes[i]]` is text that belongs to row `rows[i]`. Items of a list column are whole names.
    """

    def __init__(self, column: pa.Array, *, whole: bool) -> None:
        listed = is_list(column.type)
        self.whole = whole or listed
        coded = as_text(column.flatten() if listed else column).dictionary_encode()
        self.values: list[str] = coded.dictionary.to_pylist()
        self.codes: np.ndarray = coded.indices.to_numpy()
        if listed:
            self.rows = np.repeat(np.arange(len(column)), pc.list_value_length(column).fill_null(0).to_numpy())
            self.filled = mask(column.is_valid())
        else:
            self.rows = np.arange(len(column))
            self.filled = np.array([value not in ("", "?") for value in self.values], dtype=bool)[self.codes]

    def parts(self, separators: tuple[str, ...]) -> Iterator[tuple[list[str], bool]]:
        """For each of `values`, its names and whether they are certain to be whole."""
        for value in self.values:
            if self.whole:
                names: list[str] | None = [value]
            else:
                names = [] if value == "?" else written_list(value) if separators else None
            whole = names is not None
            yield (
                [name for part in (split(value, separators) if names is None else names) if (name := tidy(part))],
                whole,
            )


class Vocabulary:
    """Counts the names in label columns, then says what separates them and how each label is spelled."""

    def __init__(self, separator: str | None) -> None:
        self._guessing = separator is None
        self.separators: tuple[str, ...]
        self.separators = _STRONG if separator is None else () if separator.lower() == "none" else (separator,)
        self.counts: Counter[str] = Counter()
        self._with_comma: Counter[str] = Counter()
        self._seen_strong = False

    def add(self, cells: LabelCells) -> None:
        counts = np.bincount(cells.codes, minlength=len(cells.values)).tolist()
        for (names, whole), count in zip(cells.parts(self.separators), counts, strict=True):
            self._seen_strong |= not whole and len(names) > 1
            for name in names:
                may_split = self._guessing and not whole and "," in name
                (self._with_comma if may_split else self.counts)[name] += count
        if len(self._with_comma) > 100_000 and not self._seen_strong:  # label sets can be as many as the rows
            self._split_at_commas()

    def settle(self, source: str) -> None:
        """Decide whether commas separate labels too, or belong to names such as "Warbler, Yellow"."""
        if self._with_comma and self._seen_strong and "," not in self.separators:
            alone = {fold(name) for name in self.counts}
            found = {
                name: [fold(part) in alone for part in parts if part.strip()]
                for name in self._with_comma
                if len(parts := split(name, (",",))) > 1
            }
            if not any(map(any, found.values())):
                self.counts += self._with_comma
                return
            for name in (name for name, known in found.items() if not all(known)):
                raise InputError(
                    f"{source}: {shown(name)} may be one label or several, as other cells separate labels by ';' or "
                    "'|'. Use one separator throughout, and name it with the option `label_separator`."
                )
        if self._with_comma:
            self._split_at_commas()

    def _split_at_commas(self) -> None:
        self.separators = (*_STRONG, ",")
        for joined, count in self._with_comma.items():
            for name in filter(None, map(tidy, split(joined, (",",)))):
                self.counts[name] += count
        self._with_comma.clear()

    def spellings(self) -> dict[str, list[str]]:
        """The spellings of each label, the commonest first."""
        spellings: dict[str, list[str]] = {}
        for name, _ in self.counts.most_common():
            spellings.setdefault(fold(name), []).append(name)
        return spellings
