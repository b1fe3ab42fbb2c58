"""Tables of mean ± standard deviation, with significance marks."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shortlist._metric_table import Metric
from shortlist_pipeline._report import comparisons
from shortlist_pipeline._report.content import MARKS, NO_VALUE, Cell, Table
from shortlist_pipeline._report.study import Study, deviation, mean
from shortlist_pipeline._report.wording import one_line, sentences


@dataclass(frozen=True)
class _Score:
    """One metric of one method in one setting."""

    cell: Cell
    record: dict[str, Any]


def direction(metric: Metric) -> str:
    return f"{'higher' if metric.higher_is_better else 'lower'} is better"


def overview(study: Study) -> Table:
    """The table to read first: every metric if there is one setting, else the headline metric by data set."""
    return _by_method(study) if len(study.settings) == 1 else _by_dataset(study)


def metric_table(study: Study, metric: Metric) -> Table:
    """A row for each setting. With several samplers, they are the columns and each learner has its own row."""
    scores = _scores(study, metric)
    by_sampler = len({method.sampler_label for method in study.methods}) > 1
    places = {
        ((method.learner_label,), method.sampler_label) if by_sampler else ((), method.label): number
        for number, method in enumerate(study.methods)
    }
    row_keys, columns = (list(dict.fromkeys(place[side] for place in places)) for side in (0, 1))
    rows = []
    for number, setting in enumerate(study.settings):
        for key in row_keys:
            found = [scores.get((number, places.get((key, column), -1))) for column in columns]
            rows.append([one_line(setting.dataset), setting.label, *key, *(s.cell if s else NO_VALUE for s in found)])
    keys = ["Data set", "Setting", *["Learner"] * by_sampler]
    return Table(
        f"{study.name}-{metric.name}",
        f"{metric.title} ({direction(metric)})",
        [*keys, *map(str, columns)],
        rows,
        sentences(metric.meaning, _legend(study)),
        keys=len(keys),
        records=[score.record for score in scores.values()],
    )


def _by_method(study: Study) -> Table:
    scores = [_scores(study, metric) for metric in study.scores]
    return Table(
        f"{study.name}-overview",
        f"Scores on {one_line(study.settings[0].dataset)} ({study.settings[0].label})",
        ["Method", *(f"{metric.title} {'↑' if metric.higher_is_better else '↓'}" for metric in study.scores)],
        [[label, *(column[0, method].cell for column in scores)] for method, label in enumerate(study.labels)],
        _legend(study),
        records=[score.record for column in scores for score in column.values()],
    )


def _by_dataset(study: Study) -> Table:
    metric = study.headline
    rows: list[list[Cell | str]] = [[label] for label in study.labels]
    for settings in study.datasets.values():
        standing = comparisons.standing(study, metric, settings)
        shared = (~np.isnan(standing.values)).sum(axis=(0, 2))
        for method, value in enumerate(standing.means):
            flag = study.shortfall(settings, method)
            if not shared[method] or (standing.order and shared[method] < shared.max()):
                rows[method].append(Cell("–", "", flag=flag))
            else:
                is_best = len(standing.order) > 1 and method in standing.best
                rows[method].append(Cell(f"{value:.3f}", value, best=is_best, flag=flag))
    note = sentences(
        "The mean over each data set's settings and folds.",
        len(study.sound) > 1 and "Bold: the best on that data set.",
        _has_gaps(study) and "Means are over the fits that the methods share; brackets count a method's own.",
    )
    title = f"{metric.title} by data set ({direction(metric)})"
    return Table(f"{study.name}-overview", title, ["Method", *map(one_line, study.datasets)], rows, note)


def _marked_pairs(study: Study) -> list[comparisons.Pair]:
    return comparisons.sampler_pairs(study) or comparisons.control_pairs(study)


def _scores(study: Study, metric: Metric) -> dict[tuple[int, int], _Score]:
    values, pairs, labels = study.scores[metric], _marked_pairs(study), study.labels
    means, deviations, folds = mean(values, axis=2), deviation(values), (~np.isnan(values)).sum(axis=2)
    tests = comparisons.pair_tests(study, metric, pairs)
    outcomes = tests.outcomes("plain")
    pair_of = {method: number for number, (method, _) in enumerate(pairs)}
    planned, ok, failed = (study.counts[name] for name in ("planned", "ok", "failed"))
    scores = {}
    for number, setting in enumerate(study.settings):
        best = comparisons.best_methods(study, metric, [number])
        for method in np.flatnonzero(planned[number]).tolist():
            at, pair = (number, method), pair_of.get(method)
            cell = Cell(
                f"{means[at]:.3f}" if folds[at] else "–",
                spread=f"{deviations[at]:.3f}" if folds[at] > 1 else "",
                outcome="" if pair is None else str(outcomes[number, pair]),
                best=method in best,
                flag=study.shortfall(number, method) if ok[at] < planned[at] else "",
            )
            record = {
                "dataset": setting.dataset,
                "setting": setting.label,
                "method": labels[method],
                "leaking": study.methods[method].leaking,
                "metric": metric.name,
                "mean": means[at],
                "std": deviations[at],
                "folds": folds[at],
                "planned": planned[at],
                "failed": failed[at],
                "best": cell.best,
                "against": "" if pair is None else labels[pairs[pair][1]],
                "outcome": cell.outcome,
                **{f"p_{test}": "" if pair is None else p[number, pair] for test, p in tests.pvalues.items()},
            }
            scores[at] = _Score(cell, record)
    return scores


def _has_gaps(study: Study) -> bool:
    return bool((study.counts["ok"] < study.counts["planned"]).any())


def _legend(study: Study) -> str:
    if (study.counts["planned"] < 2).all():
        return sentences("One split, so there is no deviation and no test.", len(study.sound) > 1 and "Bold: the best.")
    by_sampler = comparisons.sampler_pairs(study)
    against = "the same learner without a sampler" if by_sampler else study.labels[comparisons.control(study)]
    return sentences(
        "Mean ± standard deviation over the folds.",
        len(study.sound) > 1 and "Bold: the best in that setting.",
        _marked_pairs(study)
        and f"{MARKS['win']} better and {MARKS['loss']} worse than {against} (paired t-test, {comparisons.ALPHA}).",
        _has_gaps(study)
        and "Brackets count the fits behind a mean; bold and marks use only folds that both sides have.",
    )
