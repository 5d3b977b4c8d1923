"""Converting many files without losing any: which output belongs to which input, and what to do when one fails."""

import logging
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from threading import Event

from lit_bwe.audio.reader import SUFFIXES, find_audio
from lit_bwe.errors import UserError, one_line
from lit_bwe.files import atomic
from lit_bwe.progress import cores, progress

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    source: Path
    target: Path

    @cached_property
    def size(self) -> int:
        return self.source.stat().st_size if self.source.exists() else 0


def plan(
    inputs: Sequence[Path], output: Path, suffix: str = ".wav", overwrite: bool = False, skip_existing: bool = False
) -> list[Job]:
    """One file goes to the file `output`. Otherwise `output` is a folder that mirrors the inputs."""
    for path in inputs:
        if not path.exists():
            raise UserError(f"{path} does not exist")
    if not output.is_dir() and output.suffix.lower() in SUFFIXES:
        if len(inputs) > 1 or inputs[0].is_dir():
            raise UserError(f"{output} names one file, but the input is a folder or several files; give a folder")
        jobs = [Job(inputs[0], output)]
    elif output.exists() and not output.is_dir():
        raise UserError(f"{output} is neither a folder nor an audio file's name")
    else:
        jobs = _keep_apart([job for path in dict.fromkeys(inputs) for job in _mirror(path, output, suffix)])

    sources = {_identity(job.source) for job in jobs}
    claimed: dict[str, Job] = {}
    for job in jobs:
        if job.target.exists() and _identity(job.target) in sources:
            raise UserError(f"{job.target} is an input, and inputs are never overwritten; choose another output")
        other = claimed.setdefault(_spelling(job.target), job)
        if other is not job:
            raise UserError(
                f"{other.source} and {job.source} would both become {job.target}; convert them into separate folders"
            )
    if skip_existing:
        return [job for job in jobs if not job.target.exists()]
    for job in jobs:
        if job.target.exists() and not overwrite:
            raise UserError(f"{job.target} exists; pass --overwrite to replace it or --skip-existing to keep it")
    return jobs


def convert_all(jobs: Sequence[Job], convert: Callable[[Path, Path], Iterable[float] | None], description: str) -> int:
    """Runs `convert(source, temporary_target)` on all cores. Names each file that fails, and returns their number.

    A slow `convert` can be a generator of the fraction done. It then shows progress, and stops early on Ctrl-C.
    """
    stopping = Event()

    def succeeds(job: Job) -> bool:
        done = 0.0
        try:
            with atomic(job.target) as partial:
                for fraction in convert(job.source, partial) or ():
                    if stopping.is_set():
                        raise CancelledError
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
    with progress(description, sum(job.size for job in jobs)) as advance, ThreadPoolExecutor(cores()) as pool:
        try:
            return list(pool.map(succeeds, longest_first)).count(False)
        finally:
            stopping.set()


def _keep_apart(jobs: list[Job]) -> list[Job]:
    """Inputs that differ only in their extension keep it: a.gsm and a.alaw become a.gsm.wav and a.alaw.wav."""
    extensions: dict[str, set[str]] = defaultdict(set)
    for job in jobs:
        extensions[_spelling(job.target)].add(job.source.suffix.lower())

    def apart(job: Job) -> Job:
        if len(extensions[_spelling(job.target)]) == 1:
            return job
        target = job.target.with_name(job.source.name + job.target.suffix)
        logger.info("%s shares its stem with another input, so it becomes %s", job.source, target)
        return Job(job.source, target)

    return [apart(job) for job in jobs]


def _spelling(path: Path) -> str:
    """The same for names that many file systems take for one."""
    return unicodedata.normalize("NFC", str(path)).casefold()


def _mirror(path: Path, output: Path, suffix: str) -> list[Job]:
    if not path.is_dir():
        return [Job(path, output / path.with_suffix(suffix).name)]
    sources = find_audio(path)
    folder, results = path.resolve(), output.resolve()
    if folder in results.parents:  # the results of an earlier run are not inputs
        sources = [source for source in sources if not source.is_relative_to(path / results.relative_to(folder))]
    return [Job(source, output / source.relative_to(path).with_suffix(suffix)) for source in sources]


def _identity(path: Path) -> tuple[int, int]:
    """The same for every name and link of a file."""
    status = path.stat() if path.exists() else path.lstat()
    return status.st_dev, status.st_ino
