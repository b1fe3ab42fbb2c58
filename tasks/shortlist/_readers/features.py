"""Applying a schema to the batches of a table."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from shortlist._dataset import Matrix
from shortlist._errors import InputError
from shortlist._readers import values
from shortlist._readers.label_cells import tidy
from shortlist._readers.schema import Encoding, Schema
from shortlist._readers.table import Batch, Table, shown
from shortlist._readers.values import Where

_STRAY = "Correct or empty the cell; or name the column with `categorical` if it holds categories, or with `drop`."


class FeatureEncoder:
    """Makes X from the batches of one table, and remembers which columns had gaps or new categories."""

    def __init__(self, table: Table, schema: Schema, positions: list[int], decimals: dict[int, str]) -> None:
        self.table, self.schema, self.decimals = table, schema, decimals
        self.with_unseen: set[str] = set()
        ends = np.cumsum([len(encoding["columns"]) for encoding in schema["encodings"]])
        self._positions = np.split(np.array(positions), ends[:-1])

    def encode(self, batch: Batch) -> Matrix:
        dtype = self.schema["dtype"]
        parts = []
        for encoding, positions in zip(self.schema["encodings"], self._positions, strict=True):
            if encoding["kind"] == "number":
                parts.append(self._numbers(batch, positions))
            else:
                position = int(positions[0])
                where = partial(self.table.where, batch, position=position)
                encode = getattr(self, f"_{encoding['kind']}")
                parts.append(encode(self.table.column(batch, position), encoding, where).astype(dtype, copy=False))
        if self.schema["sparse"]:
            return sparse.hstack([sparse.csr_array(part) for part in parts], format="csr", dtype=dtype)
        dense = [part if isinstance(part, np.ndarray) else part.toarray() for part in parts]
        return np.ascontiguousarray(dense[0] if len(dense) == 1 else np.hstack(dense))

    def _numbers(self, batch: Batch, positions: np.ndarray) -> Matrix:
        table, slots, block = self.table, self.table.slots[positions], batch.block
        with np.errstate(over="ignore"):  # reported below, with its place
            if block is not None and (slots >= 0).all():
                is_all = len(slots) == block.shape[1] and (np.diff(slots) == 1).all()
                numbers = (block if is_all else block[:, slots]).astype(self.schema["dtype"], copy=False)
            else:
                numbers = np.empty((len(batch), len(positions)), self.schema["dtype"], order="F")
                for index, position in enumerate(positions.tolist()):
                    where = partial(table.where, batch, position=position)
                    decimal = self.decimals.get(position, ".")
                    numbers[:, index] = values.as_numbers(table.column(batch, position), decimal, where, _STRAY)
        _refuse_infinity(numbers, lambda row, index: table.where(batch, row, positions[index]))
        return numbers

    def _flag(self, column: pa.Array, encoding: Encoding, where: Where) -> np.ndarray:
        flags = values.flag_values(column)
        unseen = np.abs(flags - 0.5) > 0.5
        if unseen.any():
            self.with_unseen.update(encoding["columns"])
        return np.where(unseen, np.nan, flags)[:, None]

    def _category(self, column: pa.Array, encoding: Encoding, where: Where) -> np.ndarray:
        categories = encoding["categories"]
        exact = {name: index for index, name in enumerate(categories)}
        folded = {values.fold(name): index for name, index in exact.items()}
        coded = values.as_text(column).dictionary_encode()
        rows = np.zeros((len(coded.dictionary), len(categories)), self.schema["dtype"])
        for row, name in zip(rows, coded.dictionary.to_pylist(), strict=True):
            if (index := exact.get(name, folded.get(values.fold(tidy(name))))) is not None:
                row[index] = 1
            elif name in ("", "?"):
                row[:] = np.nan
            else:
                self.with_unseen.update(encoding["columns"])
        return rows[coded.indices.to_numpy()]

    def _words(self, column: pa.Array, encoding: Encoding, where: Where) -> sparse.csr_array:
        from sklearn.feature_extraction.text import HashingVectorizer  # a second's import that few files need

        hasher = HashingVectorizer(n_features=encoding["width"], token_pattern=r"\w+", alternate_sign=False)
        return sparse.csr_array(hasher.transform(values.as_text(column).to_pylist()))

    def _vector(self, column: pa.Array, encoding: Encoding, where: Where) -> np.ndarray:
        width = encoding["width"]
        if not (values.is_list(column.type) and values.is_numeric(column.type.value_type)):
            raise InputError(f"{where(0)}: must be a list of {width} numbers, as in the training data.")
        for row in np.flatnonzero(values.mask(pc.not_equal(pc.list_value_length(column), width)))[:1]:
            raise InputError(
                f"{where(row)}: {shown(column[row].as_py())} is not a list of {width} numbers, as in other rows. "
                "Correct it, or name the column with `drop`."
            )
        vectors = np.full((len(column), width), np.nan, self.schema["dtype"])
        with np.errstate(over="ignore"):
            vectors[values.mask(column.is_valid())] = values.as_numbers(column.flatten(), ".", where).reshape(-1, width)
        _refuse_infinity(vectors, lambda row, _: where(row))
        return vectors


def _refuse_infinity(numbers: Matrix, where: Callable[[int, int], str]) -> None:
    if np.isinf(numbers.data if sparse.issparse(numbers) else numbers).any():
        rows, columns = (abs(numbers) == np.inf).nonzero()
        raise InputError(
            f"{where(rows[0], columns[0])}: the value is infinite or too large. Correct it, or leave it missing."
        )
