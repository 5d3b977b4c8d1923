"""The timer that the benchmarks share."""

import time
from collections.abc import Callable
from typing import Any


def timed(
    work: Callable[[], Any], repeats: int = 1, clock: Callable[[], float] = time.process_time
) -> tuple[float, Any]:
    """The least time of the repeats, and the result."""
    times = []
    for _ in range(repeats):
        start = clock()
        result = work()
        times.append(clock() - start)
    return min(times), result
