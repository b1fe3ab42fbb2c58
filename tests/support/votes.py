"""Made-up votes, and a way to look at those that were read."""

import numpy as np
import pandas as pd


def blobs(n_rows=300, shares=(1, 1, 1), gap=2.5, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.choice(len(shares), n_rows, p=np.divide(shares, sum(shares)))
    return gap * np.eye(len(shares))[truth] + rng.normal(size=(n_rows, len(shares))), truth


def crowd(truth, accuracies, per_row, seed=0):
    """A column for each person, with -1 to abstain. Mistakes are independent and even."""
    rng, n_labels = np.random.default_rng(seed), truth.max() + 1
    shape = (len(truth), len(accuracies))
    wrong = (truth[:, None] + rng.integers(1, n_labels, shape)) % n_labels
    asked = rng.random(shape).argsort(axis=1) < per_row
    return np.where(asked, np.where(rng.random(shape) < accuracies, truth[:, None], wrong), -1)


def rules(truth, labels, recall=0.3, precision=0.9, seed=0):
    """A column for each rule, which gives its one label or -1."""
    rng, columns = np.random.default_rng(seed), []
    for label in labels:
        share = np.mean(truth == label)
        stray = recall * share * (1 - precision) / precision / (1 - share)
        columns.append(np.where(rng.random(len(truth)) < np.where(truth == label, recall, stray), label, -1))
    return np.column_stack(columns)


def majority_accuracy(wide, truth):
    """On the rows that have a vote, with ties given their share."""
    counts = (wide[:, :, None] == np.arange(truth.max() + 1)).sum(axis=1)
    top = counts == counts.max(axis=1, keepdims=True)
    return (top[np.arange(len(truth)), truth] / top.sum(axis=1))[counts.any(axis=1)].mean()


def long_form(wide):
    rows, sources = np.nonzero(wide >= 0)
    return pd.DataFrame({"id": rows, "annotator": [f"p{source}" for source in sources], "label": wide[rows, sources]})


def said(data):
    """The votes of a data set as (id, source, label)."""
    frame = data.votes.to_frame()
    ids = frame.row if data.ids is None else data.ids[frame.row].tolist()
    return list(zip(ids, frame.source, frame.label, strict=True))
