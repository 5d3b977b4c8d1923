"""Processes for work such as PESQ, which holds the interpreter's lock."""

import multiprocessing
import os
import signal
import threading
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import cache
from multiprocessing.util import Finalize

from threadpoolctl import threadpool_limits

from lit_bwe.progress import cores


def worker_pool(workers: int) -> ProcessPoolExecutor:
    """More workers than cores gain nothing, and Windows refuses over 61."""
    return ProcessPoolExecutor(min(workers, cores()), initializer=_start_worker)


def lasting_pool(workers: int) -> ProcessPoolExecutor:
    """Where workers cannot fork, each takes a second to start, so the pool is kept. Call `release` after each use."""
    if _forks():
        return worker_pool(workers)
    try:
        _pool_of(os.getpid(), workers).submit(int)
    except BrokenExecutor:  # a worker was killed
        _pool_of.cache_clear()
    return _pool_of(os.getpid(), workers)


def release(pool: ProcessPoolExecutor) -> None:
    """Forked workers must not linger, since they hold the program's own pipes and sockets open."""
    if _forks():
        pool.shutdown()


def _forks() -> bool:
    return multiprocessing.get_start_method() == "fork"


@cache
def _pool_of(process: int, workers: int) -> ProcessPoolExecutor:
    pool = worker_pool(workers)
    # A child process, such as a sweep's, would otherwise wait for them forever. Their queues close at priority 10.
    Finalize(pool, pool.shutdown, kwargs={"cancel_futures": True}, exitpriority=20)
    return pool


def _start_worker() -> None:
    threadpool_limits(1)
    os.environ["OMP_NUM_THREADS"] = "1"  # for the libraries that it has yet to load
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=exit_with_parent, daemon=True).start()


def exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
