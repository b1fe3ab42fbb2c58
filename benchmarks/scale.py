"""HALE and CIMAP at NUS-WIDE's shape and at ten times that, on two workers of 2 GB each."""

import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from distributed import Client
from sklearn.neighbors import NearestNeighbors

import generated
from measuring import local_client, task_seconds, timed
from shortlist._blocks import fixed_spans
from shortlist._learners.hale import match, row_graph
from shortlist._numerics.reconstruction import convex_weights, reconstruct, vote
from shortlist.metrics import average_precision
from shortlist.neighbors._index import Graph
from shortlist_pipeline import run_sweep
from shortlist_pipeline._store import Location, Store, open_store, write_store

NUS_WIDE_ROWS = 133_441


def _peak_gigabytes() -> float:
    """This process's high-water mark. Linux only."""
    return int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e9


def _hale(store: Store, scratch: Path, client: Client) -> tuple[float, pd.Series]:
    spec = {"datasets": [{"path": str(store.location)}], "learners": ["hale"], "task": "partial-multi-label"}
    seconds, results = timed(lambda: run_sweep(spec, scratch / "hale", client=client))
    shutil.rmtree(scratch / "hale")
    if results["status"].item() != "ok":
        raise SystemExit(results["error"].item())
    return seconds, results.iloc[0]


def _cimap(store: Store, scratch: Path, client: Client) -> tuple[float, int]:
    """On a copy without the truth, since CIMAP takes one of each row's candidates to be true."""
    blocks = fixed_spans(store.n_rows, store.X.row_bytes)
    pieces = ({"X": store.X[span], "candidates": store.candidates[span]} for span in blocks)
    store, out = write_store(Location(scratch / "given.zarr"), pieces, vars(store)), scratch / "balanced.zarr"
    command = [
        "rebalance",
        str(store.location),
        "--sampling",
        "smote",
        "--out",
        out,
        "--scheduler",
        client.scheduler.address,
    ]
    seconds, _ = timed(
        lambda: subprocess.run(
            [sys.executable, "-m", "shortlist_pipeline", *command], check=True, stdout=subprocess.DEVNULL
        )
    )
    n_rows = open_store(out).n_rows
    shutil.rmtree(out)
    store.location.remove()
    return seconds, n_rows


def _exact(store: Store) -> tuple[float, float]:
    """The seconds of scikit-learn's search alone, and HALE's average precision on the neighbours that it finds."""
    n = int((~store.is_test[:]).sum())
    X, X_test = store.X[:n], store.X[n:]
    search = NearestNeighbors(n_neighbors=10, n_jobs=-1).fit(X)
    seconds, ((distances, indices), (_, near)) = timed(lambda: (search.kneighbors(), search.kneighbors(X_test)))
    P, _ = match(
        row_graph(Graph(indices, distances.astype(np.float64))), store.candidates[:n], None, max_iter=5, tol=1e-6
    )
    scores = vote("vote", near, reconstruct(convex_weights, X_test, X, near), P)
    return seconds, average_precision(store.truth[n:], scores)


def _show_longest(stages: Counter[str]) -> None:
    longest = ", ".join(f"{name} {seconds:.0f}" for name, seconds in stages.most_common(12))
    print(f"  {stages.total():.0f} s in tasks: {longest}", flush=True)


def scale(scratch: Path) -> None:
    stores = [generated.as_store(Location(scratch / f"{times}.zarr"), times * NUS_WIDE_ROWS) for times in (1, 10)]
    with local_client(2, "2GB") as client:
        workers = client.run(os.getpid)
        print(
            f"HALE, {NUS_WIDE_ROWS:,} rows, first run on new workers: {_hale(stores[0], scratch, client)[0]:.0f} s",
            flush=True,
        )
        times, fits = [], []
        for store in stores:
            with task_seconds(client) as stages:
                seconds, fit = _hale(store, scratch, client)
            print(
                f"HALE, {store.n_rows:,} rows, warm: {seconds:.1f} s, recall@10 {fit.neighbor_recall:.3f}, "
                f"average precision {fit.average_precision:.4f}",
                flush=True,
            )
            _show_longest(stages)
            with task_seconds(client) as stages:
                rebalancing, n_rows = _cimap(store, scratch, client)
            print(
                f"CIMAP-SMOTE, {store.n_rows:,} rows to {n_rows:,}, written as a store: {rebalancing:.1f} s", flush=True
            )
            _show_longest(stages)
            times.append(np.array([seconds, rebalancing, seconds + rebalancing]))
            fits.append(fit)
        print(
            "Ten times the rows take {:.1f} (HALE), {:.1f} (CIMAP) and {:.1f} (both) times as long".format(
                *times[1] / times[0]
            )
        )
        print(f"  the same worker processes as at the start: {client.run(os.getpid) == workers}")
        print(
            f"  peak memory: workers {max(client.run(_peak_gigabytes).values()):.2f} GB, "
            f"client {_peak_gigabytes():.2f} GB",
            flush=True,
        )
    seconds, precision = _exact(stores[0])
    print(f"scikit-learn's exact search alone: {seconds:.0f} s, {seconds / times[0][0]:.1f} times HALE's")
    print(f"  average precision with it {precision:.4f}; ours differs by {fits[0].average_precision - precision:+.4f}")
