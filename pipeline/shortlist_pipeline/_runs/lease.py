"""An expiring lease that keeps a second driver out of a run.

Leases are numbered files and the highest counts. Taking one means creating the next number, which only one can do.
"""

import json
import os
import socket
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from shortlist._errors import InputError
from shortlist_pipeline._messages import Stopped, log
from shortlist_pipeline._runs.folder import RunFolder, read_json, write_json
from shortlist_pipeline._store import Location

RENEW_SECONDS = 2.0
EXPIRE_SECONDS = 60.0


@dataclass(frozen=True)
class Lease:
    """Held by whichever process renewed it last, so it can be handed to another."""

    folder: RunFolder
    number: int
    token: str

    @classmethod
    def acquire(cls, folder: RunFolder) -> "Lease":
        number, record = _latest(folder)
        if record is not None and _is_live(record):
            _await_expiry(folder, number, record)
        lease = cls(folder, number + 1, uuid.uuid4().hex)
        if not lease._file.create(json.dumps(lease._record()).encode()):
            raise InputError(f"{folder} is in use: another sweep has just started there. Wait for it to end.")
        _file_of(folder, number).remove()
        return lease

    def renew(self) -> None:
        if _latest(self.folder)[0] > self.number:
            raise Stopped(f"Another sweep has taken over {self.folder}.")
        write_json(self._file, self._record())

    def release(self) -> None:
        """The file stays, so that numbers only rise and a driver that slept through its successor learns of it."""
        with suppress(OSError):  # then it expires
            if (read_json(self._file) or {}).get("token") == self.token:
                try:
                    write_json(self._file, {"released": True})
                except OSError:  # the disk is full
                    self._file.remove()

    def is_cancelled(self) -> bool:
        return (read_json(self.folder.cancellation) or {}).get("token") == self.token

    @property
    def _file(self) -> Location:
        return _file_of(self.folder, self.number)

    def _record(self) -> dict[str, Any]:
        process = {"host": socket.gethostname(), "machine": _machine(), "pid": os.getpid()}
        return {"token": self.token, **process, "renewed": time.time()}


def holder(folder: RunFolder) -> dict[str, Any] | None:
    """The lease of the driver that is working on the run, if any is."""
    record = _latest(folder)[1]
    return record if record is not None and _is_live(record) else None


def _file_of(folder: RunFolder, number: int) -> Location:
    return folder.leases / f"{number}.json"


def _latest(folder: RunFolder) -> tuple[int, dict[str, Any] | None]:
    stems = [name.removesuffix(".json") for name in folder.leases.names()]
    number = max((int(stem) for stem in stems if stem.isdecimal()), default=0)
    record = read_json(_file_of(folder, number)) if number else None
    if number and record is None:  # it may be in the middle of being created
        time.sleep(0.2)
        record = read_json(_file_of(folder, number))
    sound = record is not None and isinstance(record.get("renewed"), float) and isinstance(record.get("pid"), int)
    return number, record if sound else None


def _is_live(record: dict[str, Any]) -> bool:
    if time.time() - record["renewed"] > EXPIRE_SECONDS:
        return False
    if record.get("machine") != _machine():
        return True
    try:
        return psutil.Process(record["pid"]).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True


def _await_expiry(folder: RunFolder, number: int, record: dict[str, Any]) -> None:
    """Return once the lease has lapsed, or refuse as soon as its holder shows a sign of life."""
    who = f"process {record['pid']} on {record.get('host')}"
    if record.get("machine") != _machine():
        log.info("%s was last held by %s. Waiting up to %g s for a sign of it.", folder, who, EXPIRE_SECONDS)
        deadline = time.monotonic() + EXPIRE_SECONDS  # whatever that machine's clock says
        while (latest := _latest(folder)) == (number, record):
            if time.monotonic() > deadline or not _is_live(record):
                return
            time.sleep(RENEW_SECONDS / 4)
        if latest[1] is None:
            return
    raise InputError(
        f"{folder} is in use by another sweep ({who}). "
        f"Follow it with `shortlist status {folder}`, or stop it with `shortlist cancel {folder}`."
    )


def _machine() -> str:
    """Equal for two processes only if they can see each other's process ids."""
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {Path('/proc/self/ns/pid').readlink()}"
    return socket.gethostname()
