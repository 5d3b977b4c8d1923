"""Enhancing whole arrays and files."""

import logging
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from lit_bwe.audio import Reader, Source, Writer
from lit_bwe.audio.batch import convert_all
from lit_bwe.audio.jobs import Plan
from lit_bwe.audio.samples import as_float, check_limits
from lit_bwe.errors import UserError
from lit_bwe.inference.enhancer import Enhancer
from lit_bwe.inference.loading import DEFAULT_MODEL, load
from lit_bwe.inference.recording import Recording, enhance_recording
from lit_bwe.inference.summary import Outcome, summary

logger = logging.getLogger(__name__)


def enhance(
    samples: ArrayLike,
    rate: float,
    model: str | Path | Enhancer = DEFAULT_MODEL,
    force: bool = False,
    strength: float | None = None,
    keep_noise: bool | None = None,
) -> np.ndarray:
    """Telephone speech, (frames,) or (frames, channels) at any rate, to float32 at the model's output rate.

    The duration stays the same. What is wideband already comes back unenhanced, unless `force` is set.
    `strength` and `keep_noise` are as for `load`.
    """
    array = as_float(samples)
    if array.ndim not in (1, 2):
        raise UserError(f"samples must be (frames,) or (frames, channels), not {array.shape}")
    table = array[:, None] if array.ndim == 1 else array
    check_limits(rate, table.shape[1])
    recording = Recording("the input", lambda: [np.ascontiguousarray(table)], rate, table.shape[1], len(table) / rate)
    enhancer = load(model, strength=strength, keep_noise=keep_noise)
    wide = np.concatenate([table[:0], *enhance_recording(recording, enhancer, force)])
    return wide[:, 0] if array.ndim == 1 else wide


def enhance_files(jobs: Plan, enhancer: Enhancer, threads: int, force: bool = False, sample_type: str = "int16") -> int:
    """Says how much of each file was enhanced, and returns the number that failed."""
    total, rate = sum(job.size for job in jobs), enhancer.rates.output
    outcomes: dict[Path, Outcome] = {}

    def convert(source: Source, target: Path) -> Iterator[float]:
        size = source.file.stat().st_size  # each file gets threads in proportion to its share of the bytes
        share = replace(enhancer, threads=max(1, math.ceil(enhancer.threads * size / max(total, size, 1))))
        with (
            Reader(source) as reader,
            Writer(target, rate, reader.channels, sample_type, reader.seconds, jobs.comment) as writer,
        ):
            recording = Recording(
                str(source), lambda: map(as_float, reader.blocks()), reader.rate, reader.channels, reader.seconds
            )
            seconds = 0.0
            for chunk in enhance_recording(recording, share, force):
                writer.write(chunk)
                seconds += len(chunk) / rate
                yield seconds / max(seconds, reader.seconds, 1)
        if not seconds:
            raise UserError(f"{source} holds no samples")
        outcomes[source.path] = Outcome(str(source), seconds, recording.enhanced_seconds)

    failed = convert_all(jobs, convert, "Enhancing", threads)
    written = [outcomes[job.source.path] for job in jobs if job.source.path not in failed]
    for line in summary(written, len(failed), sum(map(len, jobs.left_out.values()))):
        logger.info("%s", line)
    return len(failed)
