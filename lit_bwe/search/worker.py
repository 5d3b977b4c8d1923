"""A process that trains one trial after another, so that its imports are paid for once.

It reports over a pipe and never sees the database. If the kernel kills it, one trial fails.
"""

import gc
import logging
import multiprocessing
import os
import signal
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from lit_bwe.evaluation.workers import exit_with_parent
from lit_bwe.progress import cores


class Worker:
    def __init__(self, index: int, count: int) -> None:
        self.index, self.count = index, count
        self.process: Any = None

    def start(self, arguments: list[str], log: Path) -> None:
        if not (self.process and self.process.is_alive()):
            context = multiprocessing.get_context("spawn")
            self.pipe, far_end = context.Pipe()
            self.process = context.Process(target=serve, args=(far_end, self.index, self.count))
            self.process.start()
            far_end.close()
        self.send((arguments, log))

    def send(self, message: object) -> None:
        with suppress(OSError):  # the process has died, which `receive` reports
            self.pipe.send(message)

    def receive(self) -> tuple[Any, ...]:
        with suppress(EOFError, OSError):
            return self.pipe.recv()
        self.process.join()
        code = self.process.exitcode
        note = f"its process ended with status {code}" if code >= 0 else f"killed by {signal.Signals(-code).name}"
        return "died", note + (", as when memory runs out" if code == -9 else "")

    def close(self) -> None:
        if self.process:
            self.pipe.close()
            self.process.terminate()  # Lightning ends a fit cleanly on SIGTERM
            self.process.join(15)
            self.process.kill()
            self.process = None


def serve(pipe: Connection, index: int, count: int) -> None:
    del sys.argv[1:]  # W&B records the command line, which may hold the database's password
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer
    multiprocessing.set_start_method(None, force=True)  # loaders start as under `fit`, not by the slower spawn
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=pipe.close)  # so that the pipe ends when this process does
    threading.Thread(target=exit_with_parent, daemon=True).start()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("lit_bwe").setLevel(logging.INFO)
    take_share(index, count)

    from lit_bwe.search.fit import fit

    def may_go_on(*message: object) -> bool:
        pipe.send(message)
        return pipe.recv()

    gc.freeze()  # so that collecting a trial's model does not search all that was imported
    with suppress(EOFError, ConnectionError):  # the parent has closed its end
        while True:
            arguments, log = pipe.recv()
            print_to(log)
            pipe.send(fit(arguments, may_go_on))


def take_share(index: int, count: int) -> None:
    """Each of several workers gets the next GPU, and its own cores, by which `fit` counts its loaders too."""
    if count == 1:
        return
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, cores() // count)))
    if hasattr(os, "sched_setaffinity") and count <= len(allowed := sorted(os.sched_getaffinity(0))):
        os.sched_setaffinity(0, allowed[index::count])

    import torch

    if gpus := torch.cuda.device_count():
        visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(gpus)))).split(",")
        os.environ["CUDA_VISIBLE_DEVICES"] = visible[index % gpus]


def print_to(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as log:
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
            os.dup2(log.fileno(), stream.fileno())
