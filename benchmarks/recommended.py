"""The figures of docs/recommended.md.

    python benchmarks/recommended.py single --data DIR      accuracy and calibration on real candidates
    python benchmarks/recommended.py multi --data DIR       the multi-label sets, beside HALE
    python benchmarks/recommended.py ablate --data DIR      one ingredient taken out at a time
    python benchmarks/recommended.py aside --data DIR       data that played no part in the design
    python benchmarks/recommended.py cost                   CPU time as rows grow, beside scikit-learn's Nystroem ridge
    python benchmarks/recommended.py join RUN...            mean ranks and the balancer's gains, from sweeps

DIR holds the public data sets at any depth. Folds and noise are those of a sweep with the same seed.
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import shortlist
from shortlist import HALE, PartialLabelClassifier, PartialMultiLabelClassifier, metrics, noise, stats
from shortlist._blocks import to_dense
from shortlist._preparation import fit_preparation
from shortlist._random import derive_seed
from shortlist._recommended import companions, denoising, disambiguation, partial_multi_label, pilot, scalings, smoother
from shortlist.model_selection import assign_folds

SINGLE = {"lost": "lost.mat", "msrcv2": "msrcv2.mat", "fgnet": "fgnet.mat", "birdsong": "birdsong.mat"}
MULTI = {
    "emotions": "emotions.arff",
    "birds": "birds-t*.arff",
    "medical": "medical.arff",
    "scene": "scene-t*.arff",
    "mirflickr": "mirflickr*.mat",
    "bibtex": "bibtex.arff",
}
MULTI_ASIDE = {"yeastbp": "yeastbp.mat", "delicious": "delicious-test.txt"}
BUNDLED = ("iris", "wine", "breast_cancer", "digits")
OWN_CANDIDATES = ("mirflickr", "yeastbp")
HALE_SCALES = {"mirflickr": "none", "bibtex": "unit", "yeastbp": "unit", "delicious": "unit"}  # else min-max
RIVALS = ("PLKNN", "PLSVM", "CLPL", "IPAL", "LALO", "SURE", "PLAGGD")

Scores = dict[str, Any]


@dataclass(frozen=True)
class Fold:
    X: Any
    candidates: np.ndarray
    truth: np.ndarray
    X_test: Any
    test_truth: np.ndarray
    seed: int

    def scaled(self, scale: str) -> "Fold":
        preparation = fit_preparation(self.X, scale)
        return replace(self, X=preparation.apply(self.X), X_test=preparation.apply(self.X_test))


def split(X: Any, candidates: Any, truth: Any, seed: int, n_folds: int, used: int) -> Iterator[Fold]:
    candidates, truth, folds = to_dense(candidates), to_dense(truth), assign_folds(X.shape[0], n_folds, seed=seed)
    for fold in range(min(used, n_folds)):
        train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        yield Fold(X[train], candidates[train], truth[train], X[test], truth[test], seed)


@cache
def load(folder: Path, name: str) -> Any:
    pattern = (SINGLE | MULTI | MULTI_ASIDE)[name]
    if not (paths := sorted(folder.rglob(pattern), reverse=True)):  # a training file, then its test file
        raise SystemExit(f"There is no {pattern} under {folder}.")
    return shortlist.read(paths if len(paths) > 1 else paths[0], drop_unlabeled=True)


def public_folds(options: argparse.Namespace, name: str) -> Iterator[Fold]:
    data = load(options.data, name)
    for seed in options.seeds:
        candidates = data.candidates
        if name not in SINGLE and name not in OWN_CANDIDATES:
            candidates = noise.false_labels(data.truth, 3, derive_seed(seed, "noise", name, "r=3"))
        yield from split(data.X, candidates, data.truth, seed, 10, options.folds)


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """Over ten bins of equal width."""
    return np.abs(np.bincount(np.minimum(10 * confidence, 9).astype(int), confidence - right)).sum() / len(right)


def single_scores(learner: Any, fold: Fold) -> Scores:
    learner.fit(fold.X, fold.candidates)
    y, predicted = fold.test_truth.argmax(axis=1), learner.predict(fold.X_test)
    classes = np.flatnonzero(fold.truth.any(axis=0) | fold.test_truth.any(axis=0))
    recovered = learner.transduction_ == fold.truth.argmax(axis=1)
    scores = {"accuracy": np.mean(y == predicted), "macro_f": metrics.macro_f(y, predicted, classes)}
    scores["recovered"] = recovered.mean()
    several = fold.candidates.sum(axis=1) > 1
    if isinstance(learner, PartialLabelClassifier):
        scores["ece"] = (learner.predict_proba(fold.X_test).max(axis=1), y == predicted)
        if several.any():
            confidence, right = learner.label_distributions_.max(axis=1)[several], recovered[several]
            scores["surest_tenth"] = right[np.argsort(-confidence)[: max(len(right) // 10, 1)]].mean()
            scores["training_ece"] = (confidence, right)
    return scores


def multi_scores(learner: Any, fold: Fold) -> Scores:
    learner.fit(fold.X, fold.candidates)
    chosen = learner.transduction_
    return {
        "average_precision": metrics.average_precision(fold.test_truth, learner.decision_function(fold.X_test)),
        "hamming_loss": metrics.hamming_loss(fold.test_truth, learner.predict(fold.X_test)),
        "recovered_f": 2 * (chosen * fold.truth).sum() / (chosen.sum() + fold.truth.sum()),
    }


def show(label: str, results: list[Scores]) -> None:
    """Means over folds. Calibration errors pool the folds' rows, since a small sample alone would inflate them."""
    cells = []
    for key, first in results[0].items():
        values = [result[key] for result in results]
        pooled = isinstance(first, tuple)
        value = calibration_error(*map(np.concatenate, zip(*values, strict=True))) if pooled else np.mean(values)
        cells.append(f"{key} {value:.4f}")
    print(f"{label:42} {len(results):2} folds  " + "  ".join(cells), flush=True)


def ours(name: str, fold: Fold, **settings: Any) -> Scores:
    if name in SINGLE:
        return single_scores(PartialLabelClassifier(random_state=fold.seed, **settings), fold)
    return multi_scores(PartialMultiLabelClassifier(random_state=fold.seed, **settings), fold)


def chosen_sets(options: argparse.Namespace, *names: str) -> list[str]:
    return [name for name in names if not options.only or name in options.only]


def single(options: argparse.Namespace) -> None:
    for name in chosen_sets(options, *SINGLE):
        show(name, [ours(name, fold) for fold in public_folds(options, name)])
        show(f"{name}, IPAL", [single_scores(shortlist.IPAL(), fold) for fold in rival_folds(options, name)])


def rival_folds(options: argparse.Namespace, name: str) -> Iterator[Fold]:
    scale = ("minmax" if name == "birdsong" else "none") if name in SINGLE else HALE_SCALES.get(name, "minmax")
    return (fold.scaled(scale) for fold in public_folds(options, name))


def multi(options: argparse.Namespace, names: Any = MULTI) -> None:
    for name in chosen_sets(options, *names):
        show(name, [ours(name, fold) for fold in public_folds(options, name)])
        show(f"{name}, HALE", [multi_scores(HALE(), fold) for fold in rival_folds(options, name)])


def in_sample(fit: smoother.Fit, U: np.ndarray, P: Any) -> np.ndarray:
    return U @ fit.weights + fit.mean


def independent_posterior(priors: Any, counts: np.ndarray) -> Any:
    """As if each absent label were a false candidate on its own, at the rate that `counts` implies."""
    false = counts @ np.arange(len(counts))
    rate = false / (priors.shape[1] - priors.nnz / priors.shape[0] + false)
    result = priors.copy()
    result.data = priors.data / (priors.data + (1 - priors.data) * rate)
    return result


def as_given(sample: Any) -> list[scalings.Scaling]:
    return [scalings.Scaling("none", sample.shape[1] > 1000, np.ones(sample.shape[1]))]


def ablate(options: argparse.Namespace) -> None:
    both: dict[str, tuple[Callable[[], Any], dict[str, Any]]] = {
        "everything": (nullcontext, {}),
        "no scaling": (lambda: patch.object(pilot, "scalings_to_try", as_given), {}),
        "no feature weights": (lambda: patch.object(pilot, "_MOST_RELEVANCE_STEPS", 0), {}),
        "no leaving out": (lambda: patch.object(smoother.Fit, "left_out", in_sample), {}),
    }
    for_single = {
        "no disambiguation": (lambda: patch.object(disambiguation, "ROUNDS", 0), {}),
        "no division by shares": (lambda: patch.object(disambiguation, "share_power", lambda Y: 0.0), {}),
        "no tilt": (nullcontext, {"tilt": 0}),
    }
    none = companions.Companions(*[np.zeros(0, dtype=int)] * 3, 0.0)
    for_multi = {
        "no count model": (lambda: patch.object(denoising, "posterior", independent_posterior), {}),
        "no division by shares": (lambda: patch.object(denoising, "PRIOR_POWER", 0), {}),
        "no companions": (lambda: patch.object(partial_multi_label, "find_companions", lambda Y: none), {}),
    }
    for name in chosen_sets(options, *SINGLE, *MULTI):
        for label, (change, settings) in (both | (for_single if name in SINGLE else for_multi)).items():
            with change():
                show(f"{name}, {label}", [ours(name, fold, **settings) for fold in public_folds(options, name)])


def noises(X: np.ndarray, y: np.ndarray, seed: int) -> dict[str, np.ndarray]:
    """Candidates under each kind of noise that the number of classes allows."""
    truth, rng = np.eye(y.max() + 1, dtype=int)[y], np.random.default_rng(seed)
    q = truth.shape[1]
    kinds = {"clean": truth, "even": noise.partial_labels(y, 0.7, min(3, max(q - 2, 1)), random_state=seed)}
    if q > 2:
        kinds["paired"] = noise.partial_labels(y, 1.0, 1, epsilon=0.7, random_state=seed)
        Z = fit_preparation(X, "minmax").apply(X)
        distances = np.square(Z[:, None] - truth.T @ Z / truth.sum(axis=0)[:, None]).sum(axis=2)
        nearest_wrong = np.eye(q, dtype=int)[np.where(truth, np.inf, distances).argmin(axis=1)]
        kinds["look-alike"] = truth + nearest_wrong * (rng.random((len(y), 1)) < 0.7)
    return kinds


def aside(options: argparse.Namespace) -> None:
    for name in chosen_sets(options, *BUNDLED):
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        seed, truth = options.seeds[0], np.eye(y.max() + 1, dtype=int)[y]
        for kind, candidates in noises(X, y, seed).items():
            folds = list(split(X, candidates, truth, seed, 5, options.folds))
            show(f"{name}, {kind}", [single_scores(PartialLabelClassifier(), fold) for fold in folds])
            for rival in RIVALS:
                learner = getattr(shortlist, rival)()
                show(f"{name}, {kind}, {rival}", [single_scores(learner, fold.scaled("minmax")) for fold in folds])
    multi(options, MULTI_ASIDE)


def cost(options: argparse.Namespace) -> None:
    for n in (500, 5000, 20000, 80000):
        X, y = datasets.make_classification(n, 100, n_informative=20, n_classes=10, random_state=0)
        Y, seconds = noise.partial_labels(y, 0.7, 2, random_state=0), {}
        yardstick = make_pipeline(Nystroem(n_components=min(n, 1000), random_state=0), RidgeCV(gcv_mode="svd"))
        for learner in (PartialLabelClassifier(), PartialMultiLabelClassifier(), *[yardstick] * (n <= 20000)):
            started = time.process_time()
            learner.fit(X, Y)
            landmarks = getattr(learner, "chosen_", {}).get("landmarks", 1000)
            seconds[f"{type(learner).__name__} ({landmarks} landmarks)"] = round(time.process_time() - started, 1)
        print(f"{n:6} x 100", seconds, flush=True)


def join(options: argparse.Namespace) -> None:
    keys = ["dataset", "noise", "learner", "sampler", "fold"]
    results = pd.concat(pd.read_parquet(Path(run) / "results.parquet") for run in options.runs)
    scores = results[results.status == "ok"].drop_duplicates(keys).set_index(keys).macro_f.unstack("fold").dropna()
    means = scores.mean(axis=1).unstack(["learner", "sampler"])
    if "auto" in means.columns.levels[0]:
        entrants = means[[column for column in means if column[1] != "auto"]].dropna(subset=[("auto", "none")])
        for name, table in entrants.groupby("dataset"):
            table = table.dropna(axis=1)  # whoever was not run on all these configurations
            summary = pd.DataFrame({"rank": table.rank(axis=1, ascending=False).mean(), "macro_f": table.mean()})
            print(f"\n{name}: {table.shape[1]} entrants, {len(table)} configurations")
            print(summary.sort_values("rank").round(3))
    by_sampler = scores.reorder_levels(["sampler", "dataset", "noise", "learner"])
    for sampler in by_sampler.index.unique("sampler").drop("none"):
        after, before = by_sampler.loc[sampler].align(by_sampler.loc["none"], join="inner")
        gains = (after - before).mean(axis=1)
        outcomes = dict(Counter(map(stats.win_tie_loss, after.to_numpy(), before.to_numpy())))
        print(f"\n{sampler}: mean gain {gains.mean():+.3f} over {len(gains)} tests, {outcomes}")
        print(gains.groupby(["dataset", "learner"]).mean().unstack().round(3))


def main() -> None:
    parts = {part.__name__: part for part in (single, multi, ablate, aside, cost, join)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("runs", nargs="*", help="the folders of the sweeps to join")
    parser.add_argument("--data", type=Path, default=Path())
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these data sets alone")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--folds", type=int, default=10, help="score only the first so many folds")
    options = parser.parse_args()
    with threadpool_limits(1):
        parts[options.part](options)


if __name__ == "__main__":
    main()
