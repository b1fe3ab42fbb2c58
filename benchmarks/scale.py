"""Block-wise sweeps on two workers of 2 GB each, against an earlier release and against pynndescent alone."""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from threadpoolctl import threadpool_limits

import generated
import replay
import shortlist
from measuring import cpu_timed
from sweeps import configurations

NUS_WIDE_ROWS = 133_441
HALE = {"learners": ["hale"], "task": "partial-multi-label", "noise": [{"r": 1}, {"r": 3}]}


def sweep(label: str, python: str, spec: dict[str, Any], *, record: bool = False, **data: Any) -> dict[str, Any]:
    with TemporaryDirectory() as folder:
        job, result = Path(folder, "job.json"), Path(folder, "result.json")
        job.write_text(json.dumps({"spec": spec, "data": data, "record": record}))
        command = [python, Path(__file__).with_name("one_sweep.py"), job, result]
        subprocess.run(command, check=True, env=os.environ | {"NUMBA_NUM_THREADS": "1"})
        found = json.loads(result.read_text())
    print(
        "{label}, {fits} fits: {seconds:.0f} s, {cpu:.0f} CPU s of which {driver_cpu:.0f} in the driver, {tasks:,} "
        "tasks, workers busy {busy:.0%}\n  least recall {recall:.3f}; in the last fold {last_fold}\n  no worker killed "
        "or paused: {undisturbed}; peaks in GB: worker {worker_gigabytes:.2f}, driver {driver_gigabytes:.2f}, scratch "
        "{scratch_gigabytes:.2f}".format(label=label, **found)
    )
    print("  seconds in tasks:", ", ".join(f"{name} {seconds:.0f}" for name, seconds in found["stages"].items()))
    return found


def _compare(ours: dict[str, Any], theirs: dict[str, Any]) -> None:
    """The release shares nothing between folds, so its time for each fit does not depend on their number."""
    wall, cpu = (theirs[name] / theirs["fits"] / (ours[name] / ours["fits"]) for name in ("seconds", "cpu"))
    print(f"For each fit the release takes {wall:.2f} times as long, and {cpu:.2f} times the CPU time", flush=True)


def hale_folds(release: str | None, size: float, scale: str = "none") -> None:
    data, spec = {"n_rows": int(size * NUS_WIDE_ROWS), "n_features": 500, "folds": 10}, HALE | {"scale": scale}
    ours = sweep(f"HALE, ten folds, scale {scale}", sys.executable, spec, record=True, **data)
    replay.report(ours["record"])
    if release:
        _compare(ours, sweep("The release on the last fold", release, spec, one_fold=True, **data))


def cimap_configurations(release: str | None, size: float, n_configurations: int) -> None:
    data = {"n_rows": int(size * 200_000), "n_features": 32, "folds": 3, "single_label": True}
    noise = configurations(n_configurations)
    spec = {"learners": ["plknn"], "samplers": ["smote"], "task": "partial-label", "noise": noise}
    ours = sweep("CIMAP-SMOTE and PL-KNN, three folds", sys.executable, spec, **data)
    if release:
        sample = spec | {"noise": noise[:2]}
        _compare(ours, sweep("The release on the last fold", release, sample, one_fold=True, **data))


def growth(size: float) -> None:
    """One fit with a tenth of the rows to test, at one and at ten million rows."""
    spec, sizes = HALE | {"noise": [{"r": 3}]}, (int(size * 1e6), int(size * 1e7))
    small, large = (
        sweep(f"HALE, {n:,} x 100", sys.executable, spec, n_rows=n, n_features=100, folds=10, one_fold=True)
        for n in sizes
    )
    wall, cpu = (large[name] / small[name] / 10 for name in ("seconds", "cpu"))
    print(f"At ten times the rows, each takes {wall:.2f} times as long, and {cpu:.2f} times the CPU time")


def one_fit(size: float) -> None:
    """In memory, on one thread."""
    from pynndescent import NNDescent

    data = generated.in_memory(int(size * NUS_WIDE_ROWS))
    X, Y = data["X"], data["candidates"]

    def hale(n_rows: int) -> float:
        n = n_rows - n_rows // 10
        model = shortlist.HALE(neighbors="approximate", random_state=0).fit(X[:n], Y[:n])
        model.decision_function(X[n:n_rows])
        return model.neighbor_recall_

    with threadpool_limits(1):
        hale(10_000)
        ours, recall = cpu_timed(lambda: hale(len(X)))
        theirs, _ = cpu_timed(lambda: NNDescent(X, n_neighbors=30, random_state=0, n_jobs=1).neighbor_graph)
    print(f"HALE's fit and prediction, {len(X):,} x 500: {ours:.1f} CPU s, recall {recall:.3f}")
    print(f"  pynndescent's graph of 30 alone: {theirs:.1f} CPU s; ours takes {ours / theirs:.2f} times that")
