"""How long a loaded model takes to predict one record, beside a scikit-learn pipeline on the same columns.

    python benchmarks/latency.py [--rows 2000] [--learner auto]

Times are the median CPU time of a call. The pipeline ends in a logistic regression, the quickest that it could.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from shortlist_pipeline import fit, load_model, save_model

NUMBERS, CATEGORIES = [f"x{at}" for at in range(20)], [f"c{at}" for at in range(5)]
TABLES = {
    "20 numbers": NUMBERS,
    "and 5 categories": [*NUMBERS, *CATEGORIES],
    "and a text": [*NUMBERS, *CATEGORIES, "text"],
}


def make_table(n_rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    rng = np.random.default_rng(0)
    truth = rng.integers(8, size=n_rows)
    table = pd.DataFrame(rng.normal(size=(n_rows, 20)) + 0.4 * rng.normal(size=(8, 20))[truth], columns=NUMBERS)
    for name in CATEGORIES:
        table[name] = [f"kind{kind}" for kind in (truth + rng.integers(5, size=n_rows)) % 10]
    words = np.array(["".join(letters) for letters in rng.choice(list("aeioulmnrst"), (3000, 6))])
    table["text"] = [" ".join(row) for row in words[(rng.zipf(1.2, (n_rows, 15)) * (1 + truth[:, None] % 3)) % 3000]]
    return table, truth


def scikit_learn(table: pd.DataFrame, truth: np.ndarray) -> Any:
    steps: list[tuple[Any, Any]] = [(StandardScaler(), NUMBERS)]
    if CATEGORIES[0] in table:
        steps.append((OneHotEncoder(), CATEGORIES))
    if "text" in table:
        steps.append((TfidfVectorizer(ngram_range=(1, 2)), "text"))
        steps.append((TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5)), "text"))
    return make_pipeline(make_column_transformer(*steps), LogisticRegression(tol=0.01)).fit(table, truth)


def milliseconds(work: Callable[[Any], Any], records: list[dict[str, Any]]) -> float:
    times = []
    for record in records:
        start = time.process_time()
        work(record)
        times.append(time.process_time() - start)
    return 1000 * float(np.median(times))


def measure(table: pd.DataFrame, truth: np.ndarray, learner: str) -> list[float]:
    false = np.random.default_rng(1).integers(8, size=len(truth))
    with TemporaryDirectory() as folder:
        candidates = [f"l{a};l{b}" for a, b in zip(truth, false, strict=True)]
        save_model(fit(table.assign(candidates=candidates), learner=learner), Path(folder) / "model")
        model, pipeline = load_model(Path(folder) / "model"), scikit_learn(table, truth)
        works = (
            model.predict,
            model.prepare,
            lambda record: model.predict(pd.DataFrame([record])),
            lambda record: pipeline.predict(pd.DataFrame([record])),
        )
        return [milliseconds(work, table[:100].to_dict("records")) for work in works]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=2000, help="training rows")
    parser.add_argument("--learner", default="auto")
    options = parser.parse_args()
    table, truth = make_table(options.rows)
    times = {name: measure(table[columns], truth, options.learner) for name, columns in TABLES.items()}
    headings = ["a record", "its encoding", "as a frame", "scikit-learn"]
    print("Milliseconds", pd.DataFrame(times, headings).T.round(2), sep="\n")


if __name__ == "__main__":
    main()
