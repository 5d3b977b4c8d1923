"""Enhancing whole arrays and files."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from lit_bwe.audio import WIDE_RATE, Reader, Writer
from lit_bwe.audio.batch import Job, convert_all
from lit_bwe.audio.samples import as_float, check_limits
from lit_bwe.errors import UserError
from lit_bwe.inference.enhancer import Enhancer
from lit_bwe.inference.loading import DEFAULT_MODEL, load
from lit_bwe.inference.recording import Recording, enhance_recording


def enhance(
    samples: ArrayLike, rate: float, model: str | Path | Enhancer = DEFAULT_MODEL, force: bool = False
) -> np.ndarray:
    """Telephone speech, (frames,) or (frames, channels) at any rate, to float32 at 16 kHz of the same duration.

    A channel that is wideband already comes back unenhanced, unless `force` is set.
    """
    array = as_float(samples)
    if array.ndim not in (1, 2):
        raise UserError(f"samples must be (frames,) or (frames, channels), not {array.shape}")
    table = array[:, None] if array.ndim == 1 else array
    check_limits(rate, table.shape[1])
    recording = Recording("the input", lambda: [np.ascontiguousarray(table)], rate, table.shape[1], len(table) / rate)
    wide = np.concatenate([table[:0], *enhance_recording(recording, load(model), force)])
    return wide[:, 0] if array.ndim == 1 else wide


def enhance_files(jobs: Sequence[Job], enhancer: Enhancer, force: bool = False, sample_type: str = "int16") -> int:
    """Returns the number of files that failed. Each file gets threads in proportion to its share of the bytes."""
    sizes = {job.source: job.size for job in jobs}
    total = max(1, sum(sizes.values()))

    def convert(source: Path, target: Path) -> Iterator[float]:
        threads = max(1, math.ceil(enhancer.threads * sizes[source] / total))
        return _enhance_file(source, target, replace(enhancer, threads=threads), force, sample_type)

    return convert_all(jobs, convert, "Enhancing")


def _enhance_file(source: Path, target: Path, enhancer: Enhancer, force: bool, sample_type: str) -> Iterator[float]:
    """Yields the fraction done."""
    with Reader(source) as reader, Writer(target, WIDE_RATE, reader.channels, sample_type, reader.seconds) as writer:
        recording = Recording(
            str(source), lambda: map(as_float, reader.blocks()), reader.rate, reader.channels, reader.seconds
        )
        seconds = 0.0
        for chunk in enhance_recording(recording, enhancer, force):
            writer.write(chunk)
            seconds += len(chunk) / WIDE_RATE
            yield seconds / max(seconds, reader.seconds, 1)
    if not seconds:
        raise UserError(f"{source} holds no samples")
