"""Any table as columns of text, for tables that hold no features, such as votes and answers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shortlist._errors import InputError
from shortlist._readers.options import ReadOptions
from shortlist._readers.roles import find_name
from shortlist._readers.sources import open_tables
from shortlist._readers.table import Batch, Table
from shortlist._readers.values import as_text


@dataclass
class TextColumns:
    """A whole table. `cells` has an array of trimmed strings for each column's name, with "" for a blank."""

    cells: dict[str, np.ndarray]
    places: np.ndarray
    table: Table

    def __len__(self) -> int:
        return len(self.places)

    def find(self, *names: str) -> str | None:
        """The first of these that names a column, whatever its case and spacing, as the table spells it."""
        found = (find_name(self.table, name) for name in names)
        return next((self.table.names[position] for position in found if position is not None), None)

    def where(self, row: int, name: str) -> str:
        """A cell's place, to start a message with."""
        return self.table.where(Batch(self.places, {}), row, self.table.positions[name])


def read_columns(source: Any, **options: Any) -> TextColumns:
    """Read one file or data frame with the options of `read`. Its first row is its header, unless `header` says no."""
    (table, *others), _ = open_tables(source, ReadOptions.of(**{"header": True, **options}), None)
    if others or None in table.types.values():
        raise InputError(f"{table.source}: must be one table with named columns, such as a CSV file or a workbook.")
    places = [np.empty(0, np.int64)]
    parts = {name: [np.empty(0, object)] for name in table.names}
    for batch in table.batches(None):
        places.append(batch.places)
        for name, position in table.positions.items():
            parts[name].append(as_text(table.column(batch, position)).to_numpy(zero_copy_only=False))
    return TextColumns({name: np.concatenate(part) for name, part in parts.items()}, np.concatenate(places), table)
