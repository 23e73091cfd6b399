"""The cores and the memory that this process may use: the machine's, or its container's if those are less."""

import os
import sys
from contextlib import suppress

_GROUPS = "/sys/fs/cgroup"  # version 2 of control groups has its files here, and version 1 in folders


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _CORES_ALLOWED or cores)


def machine_memory() -> int:
    """In bytes. `ulimit -v` also counts."""
    if sys.platform == "win32":
        return 8 << 30
    import resource

    sizes = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    if (cap := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        sizes.append(cap)
    return min(sizes + _limits("memory.max") + _limits("memory/memory.limit_in_bytes"))


def _limits(*names: str) -> list[int]:
    """The numbers in these files, or none if they set no limit."""
    numbers: list[int] = []
    with suppress(OSError, ValueError):
        for name in names:
            with open(f"{_GROUPS}/{name}", "rb") as file:
                numbers += map(int, file.read().split())
        if min(numbers) > 0:
            return numbers
    return []


def _cores_allowed() -> int | None:
    quota = _limits("cpu.max") or _limits("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")
    return -(-quota[0] // quota[1]) if quota else None


_CORES_ALLOWED = _cores_allowed()
