"""A process that trains one trial after another, so that imports and the corpus index are paid for once.

It reports to the supervisor over a pipe and never sees the database. If the kernel kills it, one trial fails.
"""

import json
import multiprocessing
import os
import signal
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, Literal


@dataclass(frozen=True)
class Job:
    preset: str
    settings: list[tuple[str, Any]]
    folder: Path
    group: str
    monitor: str
    """The measure that picks the best checkpoint."""

    def arguments(self) -> list[str]:
        settings = [
            ("config", self.preset),
            ("wandb.group", self.group),
            *self.settings,
            ("run.dir", str(self.folder)),
            ("run.monitor", f"val/{self.monitor}"),
            ("trainer.devices", 1),
            ("trainer.enable_progress_bar", False),
        ]
        return ["fit", *(f"--{key}={v if isinstance(v, str) else json.dumps(v)}" for key, v in settings)]


@dataclass(frozen=True)
class Event:
    """The worker waits after "built" and "validated" to be told whether to go on."""

    kind: Literal["built", "validated", "finished", "failed"]
    measures: dict[str, float] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)


class Worker:
    def __init__(self, index: int, threads: int) -> None:
        self.index, self.threads = index, threads
        self.process: multiprocessing.process.BaseProcess | None = None

    def start(self, job: Job) -> None:
        if self.process is None or not self.process.is_alive():
            context = multiprocessing.get_context("spawn")
            self.pipe, far_end = context.Pipe()
            self.process = context.Process(target=serve, args=(far_end, self.index, self.threads))
            self.process.start()
            far_end.close()
        self.send(job)

    def send(self, message: Job | bool) -> None:
        with suppress(OSError):  # the process has died, which poll() reports
            self.pipe.send(message)

    def poll(self) -> Event | None:
        assert self.process is not None
        try:
            if self.pipe.poll():
                event = self.pipe.recv()
                if event.facts.get("crashed"):
                    self.close()  # after a CUDA error or a failed allocation, only a new process is sound
                return event
            if self.process.is_alive():
                return None
        except (EOFError, OSError):
            self.process.join()
        code = self.process.exitcode or 0
        note = f"its process ended with status {code}" if code >= 0 else f"killed by {signal.Signals(-code).name}"
        return Event("failed", facts={"note": note + (", as when memory runs out" if code == -9 else "")})

    def close(self) -> None:
        if self.process is not None:
            self.pipe.close()
            self.process.terminate()  # Lightning ends a fit cleanly on SIGTERM
            self.process.join(15)
            self.process.kill()
            self.process = None

    @staticmethod
    def wait(workers: list["Worker"], seconds: float) -> None:
        wait([worker.pipe for worker in workers], seconds)


def serve(pipe: Connection, index: int, threads: int) -> None:
    del sys.argv[1:]  # W&B records the command line, which may hold the database's password
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the supervisor's to handle
    os.environ.setdefault("OMP_NUM_THREADS", str(threads))
    multiprocessing.set_start_method(None, force=True)  # loaders start as under `fit`, not by the slower spawn
    threading.Thread(target=die_with_supervisor, daemon=True).start()

    from lit_bwe.search.trial import prepare_process, train

    prepare_process(index)
    with suppress(EOFError, ConnectionError):  # the supervisor has closed its end
        while True:
            pipe.send(train(pipe.recv(), pipe))


def die_with_supervisor() -> None:
    supervisor = multiprocessing.parent_process()
    assert supervisor is not None
    supervisor.join()
    os._exit(1)
