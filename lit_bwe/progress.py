"""Sizing long work and showing how far it is."""

import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
MOST_WORKERS_ON_WINDOWS = 61


def cores() -> int:
    """The cores that this process may use, within its container's quota and the size of a process pool."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([count, MOST_WORKERS_ON_WINDOWS] if sys.platform == "win32" else [count, *_quotas()])


def _quotas() -> Iterator[int]:
    """The CPU quotas of this process's control group and those above it, in whole cores."""
    for line in OWN_CGROUPS.read_bytes().splitlines() if OWN_CGROUPS.exists() else ():
        _, controllers, name = os.fsdecode(line).split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]  # version 1 or 2
        group = Path(name.lstrip("/"))
        for folder in (CGROUPS / controllers / level for level in (group, *group.parents)):
            with suppress(OSError, ValueError):  # a level without a quota has no file, or says "max" or -1
                quota, period = (int(word) for file in files for word in (folder / file).read_text().split())
                if quota > 0:
                    yield math.ceil(quota / period)


@contextmanager
def progress(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yields `advance(amount)`, which moves a bar on standard error if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda amount: None
        return

    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(escape(description), total=total)
        yield lambda amount: bar.advance(task, amount)


def collect(description: str, results: Iterable[T], total: int) -> list[T]:
    """`list(results)`, with a bar."""
    collected = []
    with progress(description, total) as advance:
        for result in results:
            collected.append(result)
            advance(1)
    return collected
