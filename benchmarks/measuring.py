"""What the benchmarks share: clocks, a local cluster, and finding the public data."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from dask.utils import key_split
from distributed import Client, get_task_stream

from shortlist_pipeline._cluster import ClusterConfig, connect


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def best_of(repeats: int, *works: Callable[[], Any]) -> list[float]:
    """Each work's shortest time, taking turns so that a busy moment does not favour one."""
    return [min(times) for times in zip(*([timed(work)[0] for work in works] for _ in range(repeats)), strict=True)]


def local_client(workers: int, memory: str = "auto") -> AbstractContextManager[Client]:
    """The cluster that a command would start."""
    return connect(ClusterConfig(workers=workers, memory=memory))


@contextmanager
def task_seconds(client: Client) -> Iterator[Counter[str]]:
    """The workers' time by the name of the task, filled in on leaving."""
    seconds: Counter[str] = Counter()
    with get_task_stream(client) as stream:
        yield seconds
    for task in stream.data:
        seconds[key_split(task["key"])] += sum(part["stop"] - part["start"] for part in task["startstops"])


def find(data: Path, name: str) -> Path:
    for path in sorted(data.rglob("*")):
        if path.name.lower() == name:
            return path
    raise SystemExit(f"{name} is not under {data}.")
