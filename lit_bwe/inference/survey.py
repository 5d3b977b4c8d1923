"""The first reading of a recording above the model's input rate: where each channel is narrowband."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from lit_bwe.audio.blocks import split
from lit_bwe.audio.samples import resample_chunks
from lit_bwe.dsp.band_cues import STEP
from lit_bwe.dsp.bandwidth import CONTEXT, narrow_evidence, narrow_sections


class Section(NamedTuple):
    """In seconds. One that lasts to the end of the recording stops at infinity."""

    start: float
    stop: float


WHOLE = Section(0, np.inf)


def survey(chunks: Iterable[np.ndarray], channels: int, rate: float, edge: float) -> tuple[list[list[Section]], float]:
    """The sections of each channel that have no voice above `edge` hertz, and the highest peak."""
    peak, evidence = 0.0, []
    for block in split(resample_chunks(chunks, channels, rate, 4 * edge), 512 * STEP, CONTEXT, CONTEXT, STEP):
        peak = max(peak, float(np.abs(block.samples).max()))
        own = slice(block.start // STEP, -(-block.stop // STEP))
        evidence.append([narrow_evidence(channel)[own] for channel in block.samples.T])
    if not evidence:
        return [[WHOLE]] * channels, peak
    return [_sections(np.concatenate(parts), STEP / (4 * edge)) for parts in zip(*evidence, strict=True)], peak


def _sections(evidence: np.ndarray, step_seconds: float) -> list[Section]:
    return [
        Section(start * step_seconds, stop * step_seconds if stop < len(evidence) else np.inf)
        for start, stop in narrow_sections(evidence)
    ]
