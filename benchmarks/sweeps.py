"""The preset `cimap-uci` on two workers and on one, against a loop that does each fit from scratch."""

import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_fscore_support
from sklearn.preprocessing import MinMaxScaler
from threadpoolctl import threadpool_limits

import baselines
import shortlist
from measuring import find, local_client, task_seconds

SAMPLE_PER_METHOD = 4  # of the 280 fits for each data set, sampler and learner


def _from_scratch(path: Path, fits: list[dict]) -> float:
    """The seconds that these fits take in a plain loop. Reading is not counted, and it does not compute MAUC."""
    data = shortlist.read(path, truth=-1, drop=[0], max_imbalance=50)
    y, folds = data.truth.argmax(axis=1), shortlist.model_selection.assign_folds(len(data.X))
    start = time.perf_counter()
    with threadpool_limits(1):
        for fit in fits:
            epsilon, test = None if np.isnan(fit["epsilon"]) else fit["epsilon"], folds == fit["fold"]
            Y = shortlist.noise.partial_labels(y, fit["p"], int(fit["r"]), epsilon, random_state=0)[~test]
            scaler = MinMaxScaler().fit(data.X[~test])
            X = scaler.transform(data.X[~test])
            if fit["sampler"] != "none":
                X, Y = baselines.cimap(X, Y, fit["sampler"], np.random.default_rng(0))
            scores = baselines.LEARNERS[fit["learner"]](X, Y, scaler.transform(data.X[test]))
            precision_recall_fscore_support(y[test], scores.argmax(axis=1), average="macro", zero_division=0)
    return time.perf_counter() - start


def _loop_seconds(results: pd.DataFrame, data: Path) -> float:
    """The loop's time for all fits if it were split perfectly over two processes, from an even sample."""
    sample = results.groupby(["dataset", "sampler", "learner"]).sample(SAMPLE_PER_METHOD, random_state=0)
    with ProcessPoolExecutor(2, mp_context=get_context("spawn")) as pool:
        halves = [
            pool.submit(_from_scratch, find(data, f"{name}.data"), fits[half::2].to_dict("records"))
            for name, fits in sample.groupby("dataset")
            for half in (0, 1)
        ]
        return sum(half.result() for half in halves) * len(results) / len(sample) / 2


def _sweep(data: Path, out: Path, workers: int) -> tuple[float, float]:
    """The seconds from the cluster's start to the report, and the share of them that the workers spent in tasks."""
    start = time.perf_counter()
    with local_client(workers) as client, task_seconds(client) as busy:
        command = ["sweep", "cimap-uci", "--data", data, "--out", out, "--scheduler", client.scheduler.address]
        subprocess.run([sys.executable, "-m", "shortlist_pipeline", *command], check=True, capture_output=True)
        seconds = time.perf_counter() - start
    return seconds, busy.total() / workers / seconds


def cimap_uci(data: Path, scratch: Path) -> None:
    two, busy = _sweep(data, scratch / "cimap-uci", 2)
    results = pd.read_parquet(scratch / "cimap-uci/results.parquet")
    print(f"cimap-uci, {len(results):,} fits: {two:.0f} s on two workers, busy {busy:.0%} of the time", flush=True)
    loop = _loop_seconds(results, data)
    print(f"  a loop from scratch on two processes: {loop:.0f} s, {loop / two:.1f} times as long", flush=True)
    one, _ = _sweep(data, scratch / "cimap-uci-one", 1)
    times = ["fit_seconds", "predict_seconds"]
    same = results.drop(columns=times).equals(
        pd.read_parquet(scratch / "cimap-uci-one/results.parquet").drop(columns=times)
    )
    print(f"  one worker: {one:.0f} s, {one / two:.2f} times as long; the same table: {same}")
