"""Converting many files side by side: pipes, progress, and what to do when one fails."""

import logging
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

from lit_bwe.audio.formats import PIPE, Source
from lit_bwe.audio.jobs import Job, Plan, is_pipe
from lit_bwe.errors import UserError, one_line
from lit_bwe.files import atomic
from lit_bwe.progress import cores, progress

logger = logging.getLogger(__name__)

Convert = Callable[[Source, Path], Iterable[float] | None]
MOST_NAMED = 10  # of the files left out for one reason


def convert_all(jobs: Plan, convert: Convert, description: str, threads: int | None = None) -> set[Path]:
    """Runs `convert(source, temporary_target)` for each job. Names what is left out, and returns what failed.

    A slow `convert` can be a generator of the fraction done. On Ctrl-C, its reading of `source` ends it.
    """
    with ExitStack() as temporary:
        # Pipes are served here, since only the main thread can be interrupted while it waits for one.
        ready = [_through_files(job, temporary) for job in jobs]
        failed = _convert_files(ready, convert, description, threads or cores())
        for job in ready:
            if job.pipe and job.target.exists():
                _send(job.target, job.pipe)
    for error in jobs.unreadable:
        logger.error("cannot read the folder %s", one_line(error))
        failed.add(Path(error.filename))
    for reason, paths in jobs.left_out.items():
        if paths:
            logger.info("left out (%s): %s", reason, _some(paths))
    return failed


def _convert_files(jobs: Sequence[Job], convert: Convert, description: str, threads: int) -> set[Path]:
    stopping = Event()

    def succeeds(job: Job) -> bool:
        done = 0.0
        try:
            with atomic(job.target, private_as=job.source.file) as partial:
                for fraction in convert(replace(job.source, stopping=stopping), partial) or ():
                    advance(job.size * (fraction - done))
                    done = fraction
        except (UserError, OSError) as error:
            cause = one_line(error)
            logger.error("%s", cause if str(job.source) in cause else f"{job.source}: {cause}")
            return False
        finally:
            advance(job.size * (1 - done))
        return True

    longest_first = sorted(jobs, key=lambda job: -job.size)  # so that the cores finish together
    with progress(description, sum(job.size for job in jobs)) as advance:
        pool = ThreadPoolExecutor(threads)
        try:
            results = zip(longest_first, pool.map(succeeds, longest_first), strict=True)
            return {job.source.path for job, succeeded in results if not succeeded}
        finally:
            stopping.set()
            pool.shutdown(cancel_futures=True)


def _through_files(job: Job, temporary: ExitStack) -> Job:
    """Inputs are read twice and outputs get their header last, so private files stand in for pipes."""
    path = job.source.path
    if not job.pipe and not is_pipe(path):
        return job
    folder = Path(temporary.enter_context(TemporaryDirectory(prefix="lit-bwe-")))
    if is_pipe(path):
        copy = folder / f"input{path.suffix}"
        with nullcontext(sys.stdin.buffer) if path == PIPE else path.open("rb") as pipe, copy.open("wb") as file:
            shutil.copyfileobj(pipe, file)
        job = replace(job, source=replace(job.source, copy=copy))
    return replace(job, target=folder / f"output{job.target.suffix}") if job.pipe else job


def _send(result: Path, path: Path) -> None:
    with result.open("rb") as file, nullcontext(sys.stdout.buffer) if path == PIPE else path.open("wb") as pipe:
        shutil.copyfileobj(file, pipe)
        pipe.flush()


def _some(paths: Sequence[Path]) -> str:
    """All of a few names, or else one for each extension."""
    named = paths if len(paths) <= MOST_NAMED else list({path.suffix.lower(): path for path in paths[::-1]}.values())
    names, rest = ", ".join(map(str, sorted(named))), len(paths) - len(named)
    return f"{names} and {rest:,} more" if rest else names
