"""`clean`: each row's likeliest label or labels, and the rows that a person should look at."""

from collections.abc import Iterator
from math import ceil
from typing import Any

import numpy as np
import pyarrow as pa

from shortlist._blocks import Rows, SparseRows, collect, compute, fixed_spans, row_bytes, stack_rows, take_rows
from shortlist_pipeline._labeling.fitting import TRAINING_OPTIONS, Lesson, chosen_learner, plan_lesson
from shortlist_pipeline._labeling.label_table import label_cells, verdict_columns
from shortlist_pipeline._labeling.options import Options
from shortlist_pipeline._labeling.verdicts import Verdicts, among_all_labels, among_candidates
from shortlist_pipeline._labeling.workspace import Workspace, in_one_task
from shortlist_pipeline._messages import counted
from shortlist_pipeline._outputs.tables import check_table_target
from shortlist_pipeline._training.examples import Examples
from shortlist_pipeline._training.methods import is_blockwise
from shortlist_pipeline._training.training import blank_rows, train

CHECKED_SHARE = 0.1
CLEAR_MARGIN = 0.8


def clean(source: Any, *, keep_table: bool = False, **given: Any) -> tuple[str, pa.Table | None]:
    """What to tell the user, and the table if it is to be kept. With `out` it is written."""
    options = Options.of(given, *TRAINING_OPTIONS)
    workspace, method = Workspace(source, options, check_table_target), chosen_learner(options)
    with workspace:
        lesson = plan_lesson(method, workspace)
        data, is_blank = lesson.data, blank_rows(lesson.data, lesson.rows.task)
        if is_blockwise(lesson.learner):
            verdicts = _decide(lesson, is_blank)
        else:
            verdicts = in_one_task("clean", _decide_in_memory, lesson, is_blank)
        is_close = close_calls(compute(verdicts.margin), is_blank)
        table = workspace.deliver(_blocks(data, verdicts, is_blank, is_close), keep_table)
        return _summary(data, verdicts, is_blank, is_close), table


def _summary(data: Examples, verdicts: Verdicts, is_blank: np.ndarray, is_close: np.ndarray) -> str:
    lines = [
        f"Labelled {counted(len(data), 'row')}. Marked for checking: {counted(int(is_close.sum()), 'close call')} "
        f"and {counted(int(is_blank.sum()), 'blank row')}."
    ]
    if data.truth is not None:
        blocks = fixed_spans(len(data), 4 * row_bytes(data.candidates))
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


def _decide_in_memory(lesson: Lesson, is_blank: np.ndarray) -> Verdicts:
    return _decide(Lesson(lesson.data.loaded(), lesson.rows.loaded(), lesson.learner), is_blank)


def _decide(lesson: Lesson, is_blank: np.ndarray) -> Verdicts:
    model, rows = train(lesson.rows, lesson.learner), lesson.rows.given
    verdicts = among_candidates(model, rows.X, rows.candidates)
    if not is_blank.any():
        return verdicts
    guessed = among_all_labels(model, take_rows(lesson.data.X, np.flatnonzero(is_blank)), at_least_one=True)
    places = np.where(is_blank, len(rows) + is_blank.cumsum(), (~is_blank).cumsum()) - 1
    return Verdicts(*(take_rows(stack_rows(pair), places) for pair in zip(verdicts, guessed, strict=True)))


def _blocks(data: Examples, verdicts: Verdicts, is_blank: np.ndarray, is_close: np.ndarray) -> Iterator[pa.Table]:
    for span in fixed_spans(len(data), 256 + 16 * row_bytes(data.candidates)):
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
