"""A recording at any sample rate to the model's output rate: what is enhanced, and how long the result is."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

from lit_bwe.audio.blocks import split
from lit_bwe.audio.samples import NARROW_RATE, resample_chunks
from lit_bwe.dsp import band_edge
from lit_bwe.dsp.limiter import soft_knee
from lit_bwe.inference.enhancer import MOST_THREADS, Enhancer
from lit_bwe.inference.splicing import Chunks, splice
from lit_bwe.inference.survey import WHOLE, Section, survey


@dataclass
class Recording:
    """`chunks()` may be called twice. `seconds` is only a guide for sharing out the work."""

    name: str
    chunks: Callable[[], Chunks]
    rate: float
    channels: int
    seconds: float
    enhanced_seconds: list[float] = field(default_factory=list)  # of each channel, once its result is spent


def enhance_recording(recording: Recording, enhancer: Enhancer, force: bool) -> Iterator[np.ndarray]:
    """Chunks at the output rate, as long as the recording in all. Wideband sections are kept, unless `force` is set."""
    rate, channels, rates = recording.rate, recording.channels, enhancer.rates
    frames = 0

    def counted() -> Iterator[np.ndarray]:
        nonlocal frames
        for chunk in recording.chunks():
            frames += len(chunk)
            yield chunk

    sections, peak = [[WHOLE]] * channels, np.inf
    if rate > rates.input and not force:
        sections, peak = survey(recording.chunks(), channels, rate, rates.input / 2)

    if sections == [[WHOLE]] * channels:
        results = _enhanced(counted(), channels, rate, enhancer, recording.seconds)
    else:
        # The channels are enhanced side by side, so they share the threads.
        each = replace(
            enhancer, threads=max(1, min(enhancer.threads, MOST_THREADS) // max(1, sum(map(bool, sections))))
        )

        def enhanced_section(chunks: Chunks, section: Section) -> Chunks:
            return _enhanced(
                chunks, 1, rates.output, each, max(0, min(section.stop, recording.seconds) - section.start)
            )

        kept = _resampled(counted(), channels, rate, rates.output)
        if rate != rates.output or peak > 1:  # what needs no change gets none
            kept = map(soft_knee, kept)
        results = splice(kept, rates.output, sections, enhanced_section)

    written = 0
    for chunk in results:
        chunk = chunk[: round(frames * rates.output / rate) - written]
        written += len(chunk)
        yield chunk
    recording.enhanced_seconds = [sum(min(stop, frames / rate) - start for start, stop in own) for own in sections]


def _enhanced(chunks: Chunks, channels: int, rate: float, enhancer: Enhancer, seconds: float) -> Chunks:
    narrow = _resampled(chunks, channels, rate, enhancer.rates.input)
    if rate > enhancer.rates.input == NARROW_RATE:
        blocks = split(narrow, 4 * NARROW_RATE, band_edge.CONTEXT, band_edge.CONTEXT, band_edge.PERIOD)
        narrow = (band_edge.refill_band_edge(block.samples)[block.start : block.stop] for block in blocks)
    return enhancer.blocks(narrow, seconds)


def _resampled(chunks: Chunks, channels: int, from_rate: float, to_rate: float) -> Chunks:
    """With some silence at the end, so that rounding never leaves the result a sample short."""
    silence = np.zeros((0 if from_rate == to_rate else int(from_rate) // 1000, channels), np.float32)
    return resample_chunks(chain(chunks, [silence]), channels, from_rate, to_rate)
