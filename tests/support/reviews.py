"""Made-up tables of labels with their truth, and a person who answers by it."""

import numpy as np
import pandas as pd

LABELS = np.array(["blackbird", "owl", "robin", "wren"])


def labelled(n=1000, seed=0):
    """A table as `clean` writes it, whose confidence is the chance of being right, and the true label of each id."""
    rng = np.random.default_rng(seed)
    confidence = (1 - 0.5 * rng.random(n) ** 4).round(6)
    label = rng.integers(4, size=n)
    other = (label + rng.integers(1, 4, size=n)) % 4
    table = pd.DataFrame(
        {
            "id": [f"{row:04}" for row in range(n)],
            "label": LABELS[label],
            "confidence": confidence,
            "runner_up": LABELS[other],
            "runner_up_confidence": (1 - confidence).round(6),
            "check": False,
            "reason": "",
            "candidates": [";".join(sorted(pair)) for pair in zip(LABELS[label], LABELS[other], strict=True)],
            "note": [f"heard at {row}" for row in range(n)],
        }
    )
    return table, pd.Series(LABELS[np.where(rng.random(n) < confidence, label, other)], table["id"])


def answered(sheet, truth):
    return sheet.assign(answer=truth[sheet["id"]].to_numpy())


def by_id(answers, ids, names):
    """What `read_answers` found, as {id: labels}."""
    names = np.array([*names, *answers.new_labels])
    return {ids[row]: set(names[marks > 0]) for row, marks in zip(answers.rows, answers.labels.toarray(), strict=True)}
