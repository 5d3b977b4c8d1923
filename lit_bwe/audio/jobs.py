"""Planning the conversion of many files without losing any: which output belongs to which input."""

import logging
import os
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from lit_bwe.audio.folders import walk
from lit_bwe.audio.formats import AUDIO_SUFFIXES, ENCODINGS, HEADER, HEADER_BYTES, HEADERLESS, PIPE, SUFFIXES, Source
from lit_bwe.audio.samples import check_limits
from lit_bwe.audio.writer import has_comment
from lit_bwe.errors import UserError, unknown

logger = logging.getLogger(__name__)

EARLIER, EXISTING, HIDDEN = "written by an earlier run", "whose output exists", "hidden"
NOT_AUDIO, NOT_A_FILE = "not audio by extension or header", "not a regular file"


@dataclass(frozen=True)
class Job:
    """With a `pipe`, the result goes there, and `target` only names its format."""

    source: Source
    target: Path
    pipe: Path | None = None

    @cached_property
    def size(self) -> int:
        return self.source.file.stat().st_size if self.source.file.exists() else 0


class Plan(list[Job]):
    """The jobs, and what became of everything else."""

    def __init__(self) -> None:
        self.left_out: dict[str, list[Path]] = defaultdict(list)  # by reason
        self.unreadable: list[OSError] = []  # one for each folder
        self.comment = ""  # for the outputs in a folder to carry


def plan(
    inputs: Sequence[Path],
    output: Path,
    suffix: str = ".wav",
    overwrite: bool = False,
    skip_existing: bool = False,
    encoding: str | None = None,
    rate: int | None = None,
    comment: str = "",
) -> Plan:
    """One file goes to the file or pipe `output`. Otherwise `output` is a folder that mirrors the inputs.

    Outputs that carry `comment` are not taken for inputs by a later run.
    """
    inputs = list(dict.fromkeys(PIPE if path == Path("/dev/stdin") else path for path in inputs))
    output = PIPE if output == Path("/dev/stdout") else output
    _check(inputs, output, encoding, rate)
    jobs = Plan()
    if is_pipe(output) or (not output.is_dir() and output.suffix.lower() in AUDIO_SUFFIXES):
        if len(inputs) > 1 or inputs[0].is_dir():
            raise UserError(f"{output} names one file, but the input is a folder or several files; give a folder")
        target = output if output.suffix.lower() in SUFFIXES or not is_pipe(output) else Path(f"output{suffix}")
        jobs.append(Job(Source(inputs[0], encoding, rate), target, output if is_pipe(output) else None))
    elif output.exists() and not output.is_dir():
        raise UserError(f"{output} is neither a folder nor an audio file's name")
    else:
        jobs.comment = comment
        found = [job for path in inputs for job in _mirror(Source(path, encoding, rate), output, suffix, jobs)]
        jobs += _keep_apart(found)

    files = [job for job in jobs if not job.pipe]
    _refuse_clashes(files)
    existing = [job for job in files if job.target.exists()]
    if existing and skip_existing:
        jobs.left_out[EXISTING] = [job.source.path for job in existing]
        jobs[:] = [job for job in jobs if not job.target.exists()]
    elif existing and not overwrite:
        raise UserError(f"{existing[0].target} exists; pass --overwrite to replace it or --skip-existing to keep it")
    return jobs


def is_pipe(path: Path) -> bool:
    return path == PIPE or path.is_fifo() or path.is_char_device() or path.is_socket()


def _check(inputs: Sequence[Path], output: Path, encoding: str | None, rate: int | None) -> None:
    if encoding and encoding not in ENCODINGS:
        raise unknown("encoding", encoding, ENCODINGS)
    if rate is not None:
        check_limits(rate, 1)
    if (PIPE in inputs and sys.stdin.isatty()) or (output == PIPE and sys.stdout.isatty()):
        raise UserError("- stands for a pipe, but this is a terminal; redirect it, or name a file")
    for path in inputs:
        if path != PIPE and not path.exists():
            raise UserError(f"{path} does not exist")


def _mirror(given: Source, output: Path, suffix: str, jobs: Plan) -> Iterator[Job]:
    path, results = given.path, output.resolve()
    home = (path if path.is_dir() else path.parent).resolve()
    if not path.is_dir():
        if results == home and has_comment(path, jobs.comment):
            jobs.left_out[EARLIER].append(path)
        else:
            yield Job(given, output / (Path("stdin") if path == PIPE else path).with_suffix(suffix).name)
        return

    any_audio = False
    for file in walk(path, jobs.left_out[HIDDEN].append, jobs.unreadable.append):
        if is_pipe(file):
            jobs.left_out[NOT_A_FILE].append(file)
            continue
        if not _is_audio(file):
            jobs.left_out[NOT_AUDIO].append(file)
            continue
        any_audio = True
        in_results = not home.is_relative_to(results) and file.parent.resolve().is_relative_to(results)
        if in_results or (results.is_relative_to(home) and has_comment(file, jobs.comment)):
            jobs.left_out[EARLIER].append(file)
        else:  # an --encoding that is meant for a folder's .raw files must not spoil its .alaw files
            source = Source(file) if given.encoding and file.suffix.lower() in HEADERLESS else replace(given, path=file)
            yield Job(source, output / file.relative_to(path).with_suffix(suffix))
    if not any_audio and not jobs.unreadable:
        raise UserError(f"{path} holds no audio files")


def _is_audio(path: Path) -> bool:
    if path.suffix.lower() in AUDIO_SUFFIXES:
        return True
    with suppress(OSError), path.open("rb") as file:
        return bool(HEADER.match(file.read(HEADER_BYTES)))
    return False


def _keep_apart(jobs: list[Job]) -> list[Job]:
    """Inputs that differ only in their extension keep it: a.gsm and a.alaw become a.gsm.wav and a.alaw.wav."""
    extensions: dict[str, set[str]] = defaultdict(set)
    for job in jobs:
        extensions[_spelling(job.target)].add(job.source.path.suffix.lower())
    shared = [index for index, job in enumerate(jobs) if len(extensions[_spelling(job.target)]) > 1]
    for index in shared:
        job = jobs[index]
        jobs[index] = replace(job, target=job.target.with_name(job.source.path.name + job.target.suffix))
    if shared:
        job = jobs[shared[0]]
        notice = "%s shares its stem with another input, so it becomes %s; %d inputs keep their extension in this way"
        logger.info(notice, job.source, job.target, len(shared))
    return jobs


def _refuse_clashes(jobs: Sequence[Job]) -> None:
    sources = {_identity(job.source.path) for job in jobs}
    claimed: dict[str, Job] = {}
    for job in jobs:
        if job.target.exists() and _identity(job.target) in sources:
            raise UserError(f"{job.target} is an input, and inputs are never overwritten; choose another output")
        other = claimed.setdefault(_spelling(job.target), job)
        if other is not job:
            raise UserError(
                f"{other.source} and {job.source} would both become {job.target}; convert them into separate folders"
            )


def _spelling(path: Path) -> str:
    """The same for names that many file systems take for one."""
    return unicodedata.normalize("NFC", str(path)).casefold()


def _identity(path: Path) -> tuple[int, int]:
    """The same for every name and link of a file."""
    status = os.fstat(0) if path == PIPE else path.stat() if path.exists() else path.lstat()
    return status.st_dev, status.st_ino
