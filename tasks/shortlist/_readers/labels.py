"""Label columns to 0/1 matrices, with one list of labels for all the files of a data set."""

from functools import partial

import numpy as np
from scipy import sparse

from shortlist._dataset import Matrix
from shortlist._errors import InputError
from shortlist._readers.label_cells import LabelCells, Vocabulary
from shortlist._readers.limits import check_limit
from shortlist._readers.options import ReadOptions
from shortlist._readers.roles import LABEL_ROLES, Roles
from shortlist._readers.table import Batch, Table, shown
from shortlist._readers.values import as_text, flag_values, fold, in_order, is_list


class LabelColumns:
    """The candidates or the truth of one table: a matrix, a 0/1 column for each label, or columns of names."""

    def __init__(self, table: Table, positions: list[int], prefix: str | None) -> None:
        self.table, self.positions = table, positions
        kinds = [table.types[position] for position in positions if position in table.types]
        self.is_matrix = any(kind is None for kind in kinds)
        if self.is_matrix and len(positions) > 1:
            raise InputError(f"{table.source}: the labels must be one variable, not several.")
        several = len(positions) > 1 or prefix is not None
        self.are_flags = several and not self.is_matrix and not any(map(is_list, kinds)) and self._hold_flags()
        if self.are_flags:
            # "tag_*" leaves "owl" of "tag_owl", but "class*" does not leave "1" of "class1".
            cut = len(prefix) if prefix and not prefix[-1].isalnum() and not set(prefix) & set("?[") else 0
            self.declared = [table.names[at][cut:].strip() or table.names[at] for at in positions]
        else:
            self.declared = [name for position in positions for name in table.declared.get(position, [])]
        self.surveyed = [] if self.are_flags else [at for at in positions if at not in table.declared]

    def _hold_flags(self) -> bool:
        """Several columns may also hold a first, a second and a third candidate by name."""
        typed = [position for position in self.positions if position in self.table.types]
        if not typed or (batch := next(self.table.batches(typed), None)) is None:
            return True
        values = np.concatenate([flag_values(batch.cells[position][:1000]) for position in typed])
        return bool(np.isin(values, (-1, 0, 1)).sum() >= 0.75 * (~np.isnan(values)).sum())

    def cells(self, batch: Batch, position: int) -> LabelCells:
        return LabelCells(self.table.column(batch, position), whole=position in self.table.declared)

    def flags(self, batch: Batch) -> tuple[sparse.coo_array, np.ndarray]:
        """The ones of a matrix or of 0/1 columns, and which rows are not wholly blank."""
        table, slots = self.table, self.table.slots[self.positions]
        values: Matrix
        if self.is_matrix:
            values = batch.cells[self.positions[0]]
        elif batch.block is not None and (slots >= 0).all():
            values = batch.block[:, slots]
        else:
            values = np.column_stack([flag_values(table.column(batch, position)) for position in self.positions])
        stored = sparse.coo_array(values.astype(np.float32) if values.dtype == np.float16 else values)
        blank = np.isnan(stored.data)
        for at in np.flatnonzero(~blank & ~np.isin(stored.data, (-1, 0, 1)))[:1]:
            position = self.positions[0 if self.is_matrix else stored.col[at]]
            value = stored.data[at].item() if self.is_matrix else table.column(batch, position)[stored.row[at]].as_py()
            raise InputError(
                f"{table.where(batch, stored.row[at], position)}: a label must be marked 0 or 1 (or -1 or +1), not "
                f"{shown(value)}. Correct it, or name the right columns with `candidates`, `truth` or `labels`."
            )
        ones = stored.data == 1
        marks = sparse.coo_array((np.ones(ones.sum(), np.int32), (stored.row[ones], stored.col[ones])), stored.shape)
        return marks, np.bincount(stored.row[blank], minlength=len(batch)) < max(stored.shape[1], 1)


class Labels:
    """All the labels of a data set. `survey` every batch, `settle`, and then `encode`."""

    def __init__(self, roles: dict[Table, Roles], options: ReadOptions, known: list[str]) -> None:
        self.columns = {
            table: {
                role: LabelColumns(table, positions, assigned.prefixes.get(role))
                for role in LABEL_ROLES
                if (positions := assigned.columns[role])
            }
            for table, assigned in roles.items()
        }
        self.names = list(known)
        self._vocabulary = Vocabulary(options.label_separator)
        self._index: dict[str, int] = {}
        self._folded: dict[str, int] = {}
        self._places: dict[LabelColumns, np.ndarray] = {}

    def surveyed(self, table: Table) -> set[int]:
        return {position for columns in self.columns[table].values() for position in columns.surveyed}

    def survey(self, table: Table, batch: Batch) -> None:
        for position in sorted(self.surveyed(table)):
            self._vocabulary.add(LabelCells(table.column(batch, position), whole=False))
            check_limit(table.source, len(self._vocabulary.counts), "labels")

    def settle(self, source: str) -> list[str]:
        """Fix the list of labels: those that the files declare, in their order, then the others, sorted."""
        self._vocabulary.settle(source)
        given, self.names = self.names, []
        self._extend(given)
        for by_role in self.columns.values():
            self._declare(by_role)
        spellings = self._vocabulary.spellings()
        self._extend(in_order([names[0] for names in spellings.values() if self._find(names[0]) is None]))
        check_limit(source, len(self.names), "labels")
        if not self.names:
            raise InputError(f"{source}: has no rows, or none with a label. Check `candidates` and `truth`.")
        notes = []
        if merged := [" = ".join(map(repr, names[:4])) for names in spellings.values() if len(names) > 1]:
            more = ", ..." if len(merged) > 5 else ""
            notes.append(f"Labels that differ only in case or spacing are one label: {', '.join(merged[:5])}{more}.")
        if "," in self._vocabulary.separators[1:]:
            notes.append("Commas in a cell were taken to separate labels (see `label_separator`).")
        return notes

    def _declare(self, by_role: dict[str, LabelColumns]) -> None:
        fixed = [columns for columns in by_role.values() if columns.is_matrix or columns.are_flags]
        if len(fixed) == 2 and {*map(fold, fixed[0].declared)}.isdisjoint(map(fold, fixed[1].declared)):
            raise InputError(
                f"{fixed[0].table.source}: the candidates ({fixed[0].declared[0]!r}, ...) and the truth "
                f"({fixed[1].declared[0]!r}, ...) have no label in common. Name their columns alike after a prefix "
                "that ends in '_', and choose them by patterns such as 'tag_*' and 'true_*'."
            )
        for columns in by_role.values():
            self._extend([name for name in dict.fromkeys(columns.declared) if self._find(name) is None])
            self._places[columns] = np.array([self._find(name) for name in columns.declared], dtype=np.int64)

    def _extend(self, names: list[str]) -> None:
        for name in names:
            self._index[name] = len(self.names)
            self._folded.setdefault(fold(name), len(self.names))
            self.names.append(name)

    def _find(self, name: str) -> int | None:
        return self._index[name] if name in self._index else self._folded.get(fold(name))

    def encode(self, table: Table, batch: Batch, role: str) -> tuple[sparse.csr_array, np.ndarray] | None:
        """The 0/1 matrix and the rows that are not blank; None if the table has no such labels."""
        if (columns := self.columns[table].get(role)) is None:
            return None
        if columns.is_matrix or columns.are_flags:
            marks, filled = columns.flags(batch)
            return self._matrix(marks.row, self._places[columns][marks.col], len(batch)), filled
        parts = [columns.cells(batch, position) for position in columns.positions]
        pairs = [self._named(cells, partial(table.where, batch, position=columns.positions[0])) for cells in parts]
        rows, labels = np.concatenate(pairs, axis=1)
        return self._matrix(rows, labels, len(batch)), np.any([cells.filled for cells in parts], axis=0)

    def _named(self, cells: LabelCells, where: partial[str]) -> np.ndarray:
        found = []
        for code, (names, _) in enumerate(cells.parts(self._vocabulary.separators)):
            exact = self._index.get(cells.values[code]) if cells.whole else None
            for name in names:
                if (label := self._find(name) if exact is None else exact) is None:
                    row = cells.rows[np.argmax(cells.codes == code)]
                    raise InputError(f"{where(row)}: the file's header declares no label {shown(name)}. Correct it.")
                found.append((code, label))
        codes, labels = np.array(found, dtype=np.int64).reshape(-1, 2).T
        by_item = self._matrix(codes, labels, len(cells.values))[cells.codes].tocoo()
        return np.stack([cells.rows[by_item.row], by_item.col])

    def _matrix(self, rows: np.ndarray, labels: np.ndarray, n_rows: int) -> sparse.csr_array:
        places = (rows.astype(np.int32), labels.astype(np.int32))
        matrix = sparse.csr_array((np.ones(len(rows), np.int32), places), shape=(n_rows, len(self.names)))
        matrix.data[:] = 1  # a label that is named twice
        return matrix


def row_names(table: Table, batch: Batch, position: int) -> np.ndarray:
    """The cells of a column such as the ids, as typed."""
    if table.types.get(position, True) is None:
        raise InputError(f"{table.source}: {table.names[position]!r} is a matrix, not one value for each row.")
    text = as_text(table.column(batch, position)).to_numpy(zero_copy_only=False)
    # One long cell would make every cell of a fixed-width array as long.
    return text if max(map(len, text), default=0) > 100 else text.astype(str)
