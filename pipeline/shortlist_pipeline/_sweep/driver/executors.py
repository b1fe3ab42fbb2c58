"""Where a driver's tasks run: on a Dask cluster, or one after another in this process."""

import heapq
import itertools
import queue
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from typing import Any, Protocol

from distributed import Client, Future

from shortlist_pipeline._messages import Stopped, log
from shortlist_pipeline._sweep.worker.envelope import call_sealed, seal
from shortlist_pipeline._sweep.worker.tasks import Receipt, Task, clear_workspace, run_task, run_task_blockwise

Ended = tuple[Task, Receipt | BaseException]

_COUNT_SECONDS = 2.0
_CLOSE_SECONDS = 2.0
_RESULT_SECONDS = 30.0  # its worker may have died since, and then it is made again


class Executor(Protocol):
    workers: int

    def submit(self, task: Task, priority: int) -> None:
        """Queue a task. Those of higher priority start first."""

    def wait(self, seconds: float) -> list[Ended]:
        """The tasks that have ended since the last call, each with its receipt or its exception."""

    def close(self) -> None:
        """Drop the tasks that are left."""


class InlineExecutor:
    workers = 1

    def __init__(self) -> None:
        self._waiting: list[tuple[int, int, Task]] = []
        self._numbers = itertools.count()

    def submit(self, task: Task, priority: int) -> None:
        heapq.heappush(self._waiting, (-priority, next(self._numbers), task))

    def wait(self, seconds: float) -> list[Ended]:
        task = heapq.heappop(self._waiting)[2]
        return [(task, run_task(task))]

    def close(self) -> None:
        clear_workspace()


class DaskExecutor:
    """A task of a data set named in `blockwise` runs in a thread here, so that it takes up no worker's slot."""

    def __init__(self, client: Client, blockwise: Collection[str]) -> None:
        self.workers = len(client.nthreads())
        self._client, self._blockwise, self._address = client, blockwise, client.scheduler.address
        self._counted = time.monotonic()
        self._futures: list[Future] = []  # finished ones too, or the dashboard's progress bars would forget them
        self._ended: queue.SimpleQueue[tuple[Task, Any]] = queue.SimpleQueue()
        self._large: queue.PriorityQueue[tuple[int, int, Task]] = queue.PriorityQueue()
        self._numbers = itertools.count()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._work_blockwise, name="shortlist-blockwise", daemon=True)
        self._thread.start()

    def submit(self, task: Task, priority: int) -> None:
        if task.units[0].split.source.name in self._blockwise:
            self._large.put((-priority, next(self._numbers), task))
            return
        self._require_scheduler()
        future = self._client.submit(call_sealed, seal(run_task, task), key=task.key, priority=priority)
        self._futures.append(future)
        future.add_done_callback(lambda future: self._ended.put((task, future)))

    def wait(self, seconds: float) -> list[Ended]:
        ended = []
        with suppress(queue.Empty):
            ended.append(self._ended.get(timeout=seconds))
            while True:
                ended.append(self._ended.get_nowait())
        results = [(task, self._result(end) if isinstance(end, Future) else end) for task, end in ended]
        self._require_scheduler()
        if time.monotonic() - self._counted > _COUNT_SECONDS or any(isinstance(r, BaseException) for _, r in results):
            self._count_workers()
        return results

    def close(self) -> None:
        self._stop.set()
        self._thread.join(_CLOSE_SECONDS)
        if self._client.status == "running":
            with suppress(Exception):  # tidying up must not hide why the run ended
                self._client.cancel(self._futures)
                self._client.run(clear_workspace, callback_timeout=_CLOSE_SECONDS, on_error="ignore")
        self._futures.clear()

    def _result(self, future: Future) -> Receipt | BaseException:
        try:
            return future.result(timeout=_RESULT_SECONDS)
        except Exception as error:
            return error

    def _count_workers(self) -> None:
        try:
            workers = len(self._client.nthreads(callback_timeout=30))
        except Exception:
            raise self._lost() from None
        if self.workers and not workers:
            log.warning("All workers are gone. The sweep goes on when new ones join %s.", self._address)
        self.workers, self._counted = workers, time.monotonic()

    def _require_scheduler(self) -> None:
        if self._client.status != "running":
            raise self._lost()

    def _lost(self) -> Stopped:
        return Stopped(f"The connection to the scheduler at {self._address} was lost.")

    def _work_blockwise(self) -> None:
        while not self._stop.is_set():
            try:
                task = self._large.get(timeout=0.1)[2]
            except queue.Empty:
                continue
            try:
                self._ended.put((task, run_task_blockwise(task, self._client, self._stop)))
            except BaseException as error:
                self._ended.put((task, error))
