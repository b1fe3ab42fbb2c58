"""Run a sweep in a terminal: its progress, its summary and how to go on."""

import sys
import time
from dataclasses import replace
from datetime import timedelta
from typing import Any

import click
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TextColumn
from rich.progress import Progress as Bar

from shortlist._errors import InputError
from shortlist_pipeline._cli.group import INCOMPLETE
from shortlist_pipeline._report import summary
from shortlist_pipeline._store import Location
from shortlist_pipeline._sweep.api import Running, sweep
from shortlist_pipeline._sweep.progress import Progress
from shortlist_pipeline._sweep.request import Request
from shortlist_pipeline._sweep.unit import NO_ROOM

_LINE_SECONDS = 15


def run_and_show(request: Request, out: str, running: Running, *, resumable: bool = True) -> None:
    location = Location(out)
    display = _Display()
    try:
        run = sweep(request, location, replace(running, show=display.show))
    except BaseException as error:
        if isinstance(error, OSError) and error.errno in NO_ROOM and error.filename is None:
            error.filename = out  # a failed write does not name its file
        if resumable and display.has_started and not isinstance(error, InputError):
            error.add_note(f"The finished fits are kept in {out}. Run the same command again to resume.")
        elif resumable and isinstance(error, KeyboardInterrupt):
            error.add_note("Run the same command again to resume.")
        raise
    finally:
        display.close()
    if run is None:
        click.echo(f"The sweep runs on the cluster now. See `shortlist status {out}` and `shortlist cancel {out}`.")
        return
    Console().print(summary(run))
    if running.report:
        click.echo(f"Report: {location / 'report.html'}")
    if failed := int(run.results["status"].eq("failed").sum()):
        again = " The same command tries them again." if resumable else ""
        click.echo(f"{failed:,} of {len(run.results):,} fits failed.{again}", err=True)
        click.get_current_context().exit(INCOMPLETE)


def _duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


class _Display:
    """A bar on a terminal, and a line now and then in a log."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        columns = (TextColumn("Fits"), BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}"))
        self._bar = Bar(*columns, console=console, redirect_stdout=False) if console.is_terminal else None
        self._task: Any = None
        self._started: float | None = None
        self._printed = 0.0

    @property
    def has_started(self) -> bool:
        return self._started is not None

    def show(self, progress: Progress) -> None:
        now = time.monotonic()
        if self._started is None:
            self._started = self._printed = now
            if self._bar is not None:
                self._task = self._bar.add_task("", total=progress.total)
                self._bar.start()
        ended = progress.done + progress.failed
        remarks = [f"{progress.failed:,} failed"] if progress.failed else []
        remarks.append(f"{_duration(now - self._started)} elapsed")
        if ended < progress.total and progress.seconds_left is not None:
            remarks.append(f"{_duration(progress.seconds_left)} left")
        if self._bar is not None:
            self._bar.update(self._task, completed=ended, description=", ".join(remarks))
        elif now - self._printed > _LINE_SECONDS or ended == progress.total:
            print(f"{ended:,}/{progress.total:,} fits, {', '.join(remarks)}", file=sys.stderr)
            self._printed = now

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()
