"""How columns become features: decided from the training rows' values alone, and kept as JSON.

A schema's ``encodings`` is a list, in the order of the features. Each has a ``kind`` and the names of its ``columns``:
"number" (many columns), "flag", "category" (with ``categories``), "words" or "vector" (with ``width``).
"""

from collections import defaultdict
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shortlist._errors import InputError, did_you_mean
from shortlist._readers import values
from shortlist._readers.label_cells import tidy
from shortlist._readers.limits import check_limit
from shortlist._readers.roles import Roles
from shortlist._readers.survey import MAX_SPELLINGS, ColumnSurvey
from shortlist._readers.table import Table

Schema = dict[str, Any]
Encoding = dict[str, Any]

VERSION = 1
MAX_CATEGORIES = 100
MIN_IDENTIFIERS = 10
WORD_FEATURES = 256

_NOTES = {
    "category": "Encoded as one 0/1 feature for each category: {}.",
    "flag": "Encoded as 1 for yes and 0 for no: {}.",
    "words": f"Encoded as text, by hashing its words into {WORD_FEATURES} features: {{}}.",
    "identifier": "Left out as identifier-like, since nearly every row has its own value (see `id`): {}.",
    "date": "Left out, since dates and times are not encoded (turn them into numbers to use them): {}.",
    "other": "Left out, since the values are neither numbers nor text: {}.",
}


def listed(names: list[str]) -> str:
    more = f" and {len(names) - 8} more" if len(names) > 8 else ""
    return ", ".join(map(repr, names[:8])) + more


def make_schema(table: Table, roles: Roles, surveys: dict[int, list[ColumnSurvey]]) -> tuple[Schema, list[str]]:
    """The schema for a table, given the surveys of its columns in each training file, and what to tell the user."""
    encodings: list[Encoding] = []
    by_kind = defaultdict(list)
    forced, numeric = set(roles.columns["categorical"]), set(roles.columns["numeric"])
    for position in roles.features:
        name, encoding = table.names[position], {"kind": "number"}
        if (position in table.types and position not in numeric) or position in forced:
            encoding = _choose(table, position, surveys.get(position, []), position in forced)
            by_kind[encoding["kind"]].append(name)
        if encoding["kind"] == "number" and encodings and encodings[-1]["kind"] == "number":
            encodings[-1]["columns"].append(name)
        elif encoding["kind"] not in ("identifier", "date", "other"):
            encodings.append({**encoding, "columns": [name]})
    notes = [note.format(listed(by_kind[kind])) for kind, note in _NOTES.items() if by_kind[kind]]
    if not encodings:
        raise InputError(" ".join([f"{table.source}: no column is left as a feature.", *notes, "Check the options."]))
    check_limit(table.source, sum(map(width_of, encodings)), "features")
    used = [name for encoding in encodings for name in encoding["columns"]]
    positions = [table.positions[name] for name in used] if len(used) < table.width else None
    schema = {
        "version": VERSION,
        "encodings": encodings,
        "dtype": _dtype(table, encodings),
        "sparse": table.is_sparse,
        "has_names": table.has_names,
        "n_columns": table.width,
        "positions": positions,
        "id": next((table.names[position] for position in roles.columns["id"]), None),
    }
    return schema, notes


def _choose(table: Table, position: int, surveys: list[ColumnSurvey], forced: bool) -> Encoding:
    if declared := table.declared.get(position):
        if not forced and len(declared) == 2 and sorted(map(values.flag_value, declared)) == [0, 1]:
            return {"kind": "flag"}
        return (
            {"kind": "identifier"}
            if not forced and _are_identifiers(surveys)
            else _categorical(declared, MAX_SPELLINGS)
        )
    if forced:
        return _categorical(_categories(surveys), MAX_SPELLINGS)
    if surveys:
        return _choose_for_text(surveys)
    kind = table.types[position]
    if values.is_numeric(kind):
        return {"kind": "number"}
    if kind is not None and values.is_list(kind) and values.is_numeric(kind.value_type):
        return _vector(table, position)
    return {"kind": "date" if pa.types.is_temporal(kind) else "other"}


def _choose_for_text(surveys: list[ColumnSurvey]) -> Encoding:
    numbers, words, flags, dates = np.sum([(s.numbers, s.words, s.flags, s.dates) for s in surveys], axis=0)
    sample = [word for survey in surveys for word in survey.sample]
    if flags == words > 0 and (not numbers or _only_flags(surveys)) and _are_flags(sample):
        return {"kind": "flag"}
    # Whole numbers may be codes among words, but even a minority with decimals are measurements.
    if numbers >= words or (5 * numbers >= words and any(survey.marks.total() for survey in surveys)):
        return {"kind": "number"}
    if dates > words / 2:
        return {"kind": "date"}
    if len(set(sample)) > len(sample) / 2 and np.mean([len(text.split()) for text in sample]) >= 3:
        return {"kind": "words", "width": WORD_FEATURES}
    return {"kind": "identifier"} if _are_identifiers(surveys) else _categorical(_categories(surveys), MAX_CATEGORIES)


def _are_identifiers(surveys: list[ColumnSurvey]) -> bool:
    sample = [word for survey in surveys for word in survey.sample]
    return len(set(sample)) >= max(0.9 * len(sample), MIN_IDENTIFIERS)


def _categorical(categories: list[str] | None, most: int) -> Encoding:
    if categories is None or len(categories) > most:
        return {"kind": "words", "width": WORD_FEATURES}
    return {"kind": "category", "categories": categories} if categories else {"kind": "number"}


def _are_flags(sample: list[str]) -> bool:
    """Single letters are yes and no only as a pair: a lone "F" is more likely a sex or a grade."""
    letters = {word.lower() for word in sample if len(word) == 1}
    return letters in (set(), {"y", "n"}, {"t", "f"}, {"y"})


def _only_flags(surveys: list[ColumnSurvey]) -> bool:
    """Whether the only numbers among the words are 0 and 1."""
    spellings = _categories(surveys)
    return spellings is not None and not (np.abs(values.flag_values(pa.array(spellings)) - 0.5) > 0.5).any()


def _categories(surveys: list[ColumnSurvey]) -> list[str] | None:
    by_key: dict[str, str] = {}
    for survey in surveys:
        if survey.spellings is None:
            return None
        for name in map(tidy, survey.spellings.drop_null().to_pylist()):
            if name not in ("", "?"):
                by_key.setdefault(values.fold(name), name)
    if all(name.lstrip("-").isdigit() for name in by_key):
        return values.in_order(list(by_key.values()))
    return [by_key[key] for key in sorted(by_key)]


def _vector(table: Table, position: int) -> Encoding:
    for batch in table.batches([position]):
        if width := pc.max(pc.list_value_length(batch.cells[position])).as_py():
            return {"kind": "vector", "width": width}
    return {"kind": "other"}


def _dtype(table: Table, encodings: list[Encoding]) -> str:
    """float32 if the file has it and no column needs more."""
    dtypes = {table.block_dtype} if (table.slots >= 0).any() else set()
    numeric = {name for each in encodings if each["kind"] in ("number", "vector") for name in each["columns"]}
    for position, kind in table.types.items():
        if kind is not None and table.names[position] in numeric:
            item = kind.value_type if values.is_list(kind) else kind
            exact = pa.types.is_floating(item) or pa.types.is_integer(item) or pa.types.is_boolean(item)
            dtypes.add(np.dtype(item.to_pandas_dtype() if exact else np.float64))
    narrow = any(dtype.kind == "f" for dtype in dtypes) and np.result_type(np.float32, *dtypes) == np.float32
    return "float32" if narrow else "float64"


def width_of(encoding: Encoding) -> int:
    return int(encoding.get("width") or len(encoding.get("categories") or encoding["columns"]))


def feature_names(schema: Schema) -> list[str]:
    names: list[str] = []
    for encoding in schema["encodings"]:
        if "categories" in encoding:
            names += [f"{encoding['columns'][0]}={category}" for category in encoding["categories"]]
        elif "width" in encoding:
            names += [f"{encoding['columns'][0]}[{index}]" for index in range(encoding["width"])]
        else:
            names += encoding["columns"]
    return names


def check_schema(schema: Any) -> None:
    keys = {"version", "encodings", "dtype", "sparse", "has_names", "n_columns", "positions", "id", "labels", "settled"}
    if isinstance(schema, dict) and schema.get("version", VERSION) != VERSION:
        raise InputError(f"The schema has version {schema['version']}, and this shortlist knows {VERSION}. Upgrade it.")
    if not isinstance(schema, dict) or not keys <= schema.keys():
        raise InputError("`schema` must be the `schema` of a data set that was read earlier.")


def match_columns(table: Table, roles: Roles, schema: Schema) -> list[int]:
    """Where each column of the schema is in a table: by name, or by position if either has no names."""
    wanted = [name for encoding in schema["encodings"] for name in encoding["columns"]]
    if table.has_names and schema["has_names"]:
        found = [table.positions.get(name) for name in wanted]
        if None in found:
            taken = set(wanted)
            spare = {values.fold(name): at for name, at in table.positions.items() if name not in taken}
            found = [spare.get(values.fold(name)) if at is None else at for name, at in zip(wanted, found, strict=True)]
            if missing := [name for name, at in zip(wanted, found, strict=True) if at is None]:
                hint = did_you_mean(missing[0], [table.names[at] for at in spare.values()][:5000])
                raise InputError(
                    f"{table.source}: lacks columns that the training data has: {listed(missing)}. Add or rename them."
                    + (f" {hint}" if hint.startswith("Did") else "")
                )
        return [position for position in found if position is not None]
    if table.width == schema["n_columns"] and not (schema["positions"] and len(roles.features) == len(wanted)):
        return schema["positions"] or list(range(table.width))
    if len(roles.features) == len(wanted):
        return roles.features
    raise InputError(
        f"{table.source}: has {len(roles.features)} feature columns, but the training data has {len(wanted)}, and "
        "without names they are matched by position. Give the same columns, or leave out others with `drop`."
    )
