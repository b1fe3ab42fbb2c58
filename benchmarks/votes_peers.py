"""The peers' labels for the votes in a folder. `votes.py` runs this in the environment that has the peers."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.multiannotator import get_label_quality_multiannotator, get_majority_vote_label
from crowdkit.aggregation import DawidSkene, OneCoinDawidSkene
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from snorkel.labeling.model import LabelModel


def crowdlab(wide: pd.DataFrame, X: sparse.csr_array) -> np.ndarray:
    """As in cleanlab's tutorial: a classifier's cross-validated probabilities, after learning the majority's labels."""
    model = LogisticRegression(max_iter=1000)
    probabilities = cross_val_predict(model, X, get_majority_vote_label(wide), cv=5, method="predict_proba")
    found = get_label_quality_multiannotator(
        wide, probabilities, verbose=False, return_annotator_stats=False, return_detailed_quality=False
    )
    return found["label_quality"]["consensus_label"].to_numpy()


def snorkel(wide: pd.DataFrame, n_labels: int) -> np.ndarray:
    matrix, model = wide.fillna(-1).to_numpy(int), LabelModel(cardinality=n_labels, verbose=False)
    model.fit(matrix, n_epochs=500, seed=0, progress_bar=False)
    return model.predict(matrix, tie_break_policy="random")


def main(folder: Path) -> None:
    np.random.seed(0)  # noqa: NPY002  (cleanlab breaks ties with it)
    votes = pd.read_csv(folder / "votes.csv", dtype=str).fillna("")
    ids, (codes, names) = votes["id"].unique(), pd.factorize(votes["label"], sort=True)
    long = pd.DataFrame({"task": votes["id"], "worker": votes["annotator"], "label": codes})
    labels = {"crowd-kit Dawid-Skene": DawidSkene().fit_predict(long)[ids]}
    if long["worker"].nunique() > 1:  # the others need named sources
        wide = long.pivot(index="task", columns="worker", values="label").loc[ids].reset_index(drop=True)
        X = sparse.csr_array(sparse.load_npz(folder / "X.npz"))
        labels["crowd-kit one coin"] = OneCoinDawidSkene().fit_predict(long)[ids]
        labels["CROWDLAB"] = crowdlab(wide, X[:, np.unique(X.indices)])
        labels["Snorkel"] = snorkel(wide, len(names))
    table = {name: names[np.asarray(chosen, dtype=int)] for name, chosen in labels.items()}
    pd.DataFrame({"id": ids, **table}).to_csv(folder / "labels.csv", index=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
