"""Converting many files without losing any: which output belongs to which input, and what to do when one fails."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from lit_bwe.audio.reader import SUFFIXES, find_audio
from lit_bwe.errors import UserError
from lit_bwe.files import atomic
from lit_bwe.progress import cores, progress

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    source: Path
    target: Path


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
    else:
        jobs = [job for path in inputs for job in _mirror(path, output, suffix)]

    sources = {_identity(job.source) for job in jobs}
    claimed: dict[str, Job] = {}
    for job in jobs:
        if job.target.exists() and _identity(job.target) in sources:
            raise UserError(f"{job.target} is an input, and inputs are never overwritten; choose another output")
        other = claimed.setdefault(str(job.target).casefold(), job)  # many file systems ignore case
        if other is not job:
            raise UserError(f"{other.source} and {job.source} would both become {job.target}; rename one")
    if skip_existing:
        return [job for job in jobs if not job.target.exists()]
    for job in jobs:
        if job.target.exists() and not overwrite:
            raise UserError(f"{job.target} exists; pass --overwrite to replace it or --skip-existing to keep it")
    return jobs


def convert_all(jobs: Sequence[Job], convert: Callable[[Path, Path], None], description: str) -> int:
    """Runs `convert(source, temporary_target)` on all cores. Names each file that fails, and returns their number."""

    def succeeds(job: Job) -> bool:
        try:
            with atomic(job.target) as partial:
                convert(job.source, partial)
        except (UserError, OSError) as error:
            logger.error("%s", error if str(job.source) in str(error) else f"{job.source}: {error}")
            return False
        finally:
            advance(1)
        return True

    with progress(description, len(jobs)) as advance, ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(succeeds, jobs)).count(False)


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
