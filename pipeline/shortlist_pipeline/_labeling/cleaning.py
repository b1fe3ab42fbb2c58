"""`clean`: each row's likeliest label or labels, and the rows that a person should look at."""

from collections.abc import Iterator
from math import ceil
from typing import Any

import numpy as np
import pyarrow as pa

from shortlist._blocks import Rows, SparseRows, collect, compute, fixed_spans, row_bytes, stack_rows, take_rows
from shortlist_pipeline._labeling.data import Data
from shortlist_pipeline._labeling.label_table import label_cells, verdict_columns
from shortlist_pipeline._labeling.training import Recipe, Training, plan_training, train
from shortlist_pipeline._labeling.verdicts import Verdicts, among_all_labels, among_candidates
from shortlist_pipeline._labeling.workspace import Workspace, in_one_task
from shortlist_pipeline._messages import counted
from shortlist_pipeline._outputs.tables import write_table
from shortlist_pipeline._store import Location

CHECKED_SHARE = 0.1
CLEAR_MARGIN = 0.8


def clean(
    source: str, reading: dict[str, Any], recipe: Recipe, out: Location, force: bool, workspace: Workspace
) -> str:
    """Write the table. Returns what to tell the user."""
    training = plan_training(source, reading, recipe, workspace)
    data, is_blank = training.data, training.is_blank
    verdicts = _decide(training) if training.is_blockwise else in_one_task("clean", _decide_in_memory, training)
    is_close = close_calls(compute(verdicts.margin), is_blank)
    write_table(out, _blocks(data, verdicts, is_blank, is_close), force)
    lines = [
        f"Labelled {counted(data.n_rows, 'row')}. Marked for checking: {counted(int(is_close.sum()), 'close call')} "
        f"and {counted(int(is_blank.sum()), 'blank row')}."
    ]
    if data.truth is not None:
        blocks = fixed_spans(data.n_rows, 4 * row_bytes(data.candidates))
        found = collect("agreement", _agreement, blocks, verdicts.chosen, data.candidates, data.truth)
        right, known = np.sum(found, axis=0)
        if known:
            lines.append(f"The label is the true one in {right:,} of the {known:,} rows that had a choice and a truth.")
    return "\n".join(lines)


def close_calls(margin: np.ndarray, is_blank: np.ndarray) -> np.ndarray:
    """The tenth of the rows with the smallest margins, apart from any whose margin is clear."""
    doubtful = np.flatnonzero((margin < CLEAR_MARGIN) & ~is_blank)
    closest = doubtful[np.argsort(margin[doubtful], kind="stable")[: ceil(CHECKED_SHARE * len(margin))]]
    is_close = np.zeros(len(margin), dtype=bool)
    is_close[closest] = True
    return is_close


def _decide_in_memory(training: Training) -> Verdicts:
    return _decide(Training(training.recipe, training.data.loaded(), training.is_blank))


def _decide(training: Training) -> Verdicts:
    model, rows, is_blank = train(training), training.rows, training.is_blank
    verdicts = among_candidates(model, rows.X, rows.candidates)
    if not is_blank.any():
        return verdicts
    guessed = among_all_labels(model, take_rows(training.data.X, np.flatnonzero(is_blank)), at_least_one=True)
    places = np.where(is_blank, rows.n_rows + is_blank.cumsum(), (~is_blank).cumsum()) - 1
    return Verdicts(*(take_rows(stack_rows(pair), places) for pair in zip(verdicts, guessed, strict=True)))


def _blocks(data: Data, verdicts: Verdicts, is_blank: np.ndarray, is_close: np.ndarray) -> Iterator[pa.Table]:
    for span in fixed_spans(data.n_rows, 256 + 16 * row_bytes(data.candidates)):
        check = is_blank[span] | is_close[span]
        more = {
            "check": pa.array(check),
            "reason": pa.array(np.where(is_blank[span], "blank", "close call"), pa.string(), mask=~check),
            "candidates": label_cells(data.candidates[span], data.label_names),
        }
        yield pa.table(verdict_columns(span, verdicts, data.ids, data.label_names) | more)


def _agreement(span: slice, chosen: Rows, candidates: SparseRows, truth: SparseRows) -> tuple[int, int]:
    """How many rows got just their true labels, among those that have some and not a single candidate."""
    true = truth[span]
    counts = (np.diff(true.indptr) > 0) & (np.diff(candidates[span].indptr) != 1)
    return int((counts & (abs(chosen[span] - true).sum(axis=1) == 0)).sum()), int(counts.sum())
