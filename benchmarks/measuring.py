"""What the benchmarks share: clocks, a local cluster, and finding the public data."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from distributed import Client


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def best_of(repeats: int, *works: Callable[[], Any]) -> list[float]:
    """Each work's shortest time, taking turns so that a busy moment does not favour one."""
    return [min(times) for times in zip(*([timed(work)[0] for work in works] for _ in range(repeats)), strict=True)]


def local_client(workers: int, memory: str = "auto") -> Client:
    return Client(
        n_workers=workers, threads_per_worker=1, memory_limit=memory, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )


def find(data: Path, name: str) -> Path:
    for path in sorted(data.rglob("*")):
        if path.name.lower() == name:
            return path
    raise SystemExit(f"{name} is not under {data}.")
