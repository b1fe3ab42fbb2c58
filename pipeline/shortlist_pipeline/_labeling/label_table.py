"""The columns that `clean` and `predict` write."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
from scipy import sparse

from shortlist._blocks import Rows
from shortlist._readers import join_labels
from shortlist_pipeline._labeling.verdicts import Verdicts
from shortlist_pipeline._outputs.tables import LABEL_COLUMNS

_DIGITS = 6


def verdict_columns(span: slice, verdicts: Verdicts, ids: Rows | None, names: Sequence[str]) -> dict[str, pa.Array]:
    runner_up = verdicts.runner_up[span]
    columns = (
        row_names(ids, span),
        label_cells(verdicts.chosen[span], names, _joined_plainly),
        pa.array(verdicts.confidence[span].round(_DIGITS)),
        pa.array(names, pa.string()).take(pa.array(runner_up, mask=runner_up < 0)),
        pa.array(verdicts.runner_up_confidence[span].round(_DIGITS), from_pandas=True),
    )
    return dict(zip(LABEL_COLUMNS, columns, strict=True))


def row_names(ids: Rows | None, rows: slice | np.ndarray) -> pa.Array:
    """The ids of these rows, or their numbers if there are no ids."""
    if ids is not None:
        return pa.array(ids[rows].tolist(), pa.string())
    return pa.array(np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows, pa.int64())


def label_cells(
    labels: sparse.csr_array, names: Sequence[str], join: Callable[[Sequence[str]], str] = join_labels
) -> pa.Array:
    """One cell of names for each row."""
    columns = labels.indices.tolist()
    rows = [tuple(columns[start:stop]) for start, stop in pairwise(labels.indptr.tolist())]
    cells = {row: join([names[column] for column in row]) for row in set(rows)}
    return pa.array([cells[row] for row in rows], pa.string())


def _joined_plainly(names: Sequence[str]) -> str:
    return join_labels(names) if len(names) > 1 and ";" in "".join(names) else ";".join(names)
