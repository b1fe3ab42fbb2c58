"""How much memory this process may use. In a container or a cluster's job that is less than the machine has."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_MEMBERSHIPS = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")
# By controller, which is unnamed in cgroups v2: the limit's file, and the statistic of what cannot be reclaimed.
_CGROUP_NAMES = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}


def memory_limit() -> int:
    """The bytes that this process and those beside it may hold in all."""
    return min([psutil.virtual_memory().total, *(limit for limit, _ in _limits())])


def free_memory() -> int:
    """The bytes that this process can still take."""
    return max(min([psutil.virtual_memory().available, *(limit - used for limit, used in _limits())]), 0)


def _limits() -> Iterator[tuple[int, int]]:
    """Each limit that applies, with how much of it is used."""
    for folder, (limit_file, statistic) in _cgroups():
        with suppress(OSError, ValueError, KeyError):  # no such group is mounted, or its limit is "max"
            limit = int((folder / limit_file).read_text())
            statistics = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
            yield limit, int(statistics[statistic])
    if megabytes := _slurm_megabytes():  # a site may enforce it by polling, without cgroups
        yield megabytes * 2**20, psutil.Process().memory_info().rss


def _cgroups() -> Iterator[tuple[Path, tuple[str, str]]]:
    """This process's groups and those above them: a job's limit is on a group that holds its steps."""
    for line in _MEMBERSHIPS.read_text().splitlines() if _MEMBERSHIPS.exists() else ():
        _, controller, path = line.split(":", 2)
        if controller in _CGROUP_NAMES:
            group = Path(path.lstrip("/"))
            for each in (group, *group.parents):
                yield _CGROUPS / controller / each, _CGROUP_NAMES[controller]


def _slurm_megabytes() -> int:
    def number(name: str) -> int:
        return int(text) if (text := os.environ.get(name, "")).isdecimal() else 0

    return number("SLURM_MEM_PER_NODE") or number("SLURM_MEM_PER_CPU") * number("SLURM_CPUS_ON_NODE")
