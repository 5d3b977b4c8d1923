"""A recording at any sample rate to 16 kHz: what to enhance, what to leave alone, and how long the result is."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, tee

import numpy as np

from lit_bwe.audio.samples import NARROW_RATE, WIDE_RATE, resample_chunks
from lit_bwe.dsp import band_edge
from lit_bwe.dsp.bandwidth import wideband_channels
from lit_bwe.dsp.limiter import soft_knee
from lit_bwe.inference.blocks import split
from lit_bwe.inference.enhancer import Enhancer

Chunks = Iterable[np.ndarray]  # each (frames, channels)
SECTION_SECONDS = 4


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
    """Chunks at 16 kHz, as long as the recording in all. Channels with a high band keep it, unless `force` is set."""
    rate, channels = recording.rate, recording.channels
    frames = 0

    def counted() -> Iterator[np.ndarray]:
        nonlocal frames
        for chunk in recording.chunks():
            frames += len(chunk)
            yield chunk

    keep, peak = np.zeros(channels, bool), np.inf
    if rate > NARROW_RATE and not force:
        keep, peak = survey(recording)

    # Some silence at the end, so that rounding in the resamplers never leaves the result a sample short.
    source = chain(counted(), [np.zeros((0 if rate == NARROW_RATE else int(rate) // 1000, channels), np.float32)])
    limit = soft_knee if rate != WIDE_RATE or peak > 1 else np.asarray  # what needs no change gets none
    if keep.all():
        results: Chunks = map(limit, resample_chunks(source, channels, rate, WIDE_RATE))
    elif keep.any():
        originals, copies = tee(resample_chunks(source, channels, rate, WIDE_RATE))
        narrow = _narrowed((chunk[:, ~keep] for chunk in copies), int(np.sum(~keep)), WIDE_RATE)
        results = _merged(map(limit, originals), enhancer.blocks(narrow), keep)
    else:
        results = enhancer.blocks(_narrowed(source, channels, rate), recording.seconds)

    written = 0
    for chunk in results:
        chunk = chunk[: round(frames * WIDE_RATE / rate) - written]
        written += len(chunk)
        yield chunk
    recording.enhanced_seconds = [0.0 if kept else frames / rate for kept in keep]


def survey(recording: Recording) -> tuple[np.ndarray, float]:
    """Which channels have a high band anywhere, and the highest peak."""
    peak = 0.0

    def sections() -> Iterator[np.ndarray]:
        nonlocal peak
        wide = resample_chunks(recording.chunks(), recording.channels, recording.rate, WIDE_RATE)
        for section in split(wide, SECTION_SECONDS * WIDE_RATE, before=WIDE_RATE, after=0, stride=2):
            peak = max(peak, float(np.abs(section.samples).max()))
            yield section.samples

    return wideband_channels(sections(), recording.channels), peak


def _narrowed(chunks: Chunks, channels: int, rate: float) -> Chunks:
    narrow = resample_chunks(chunks, channels, rate, NARROW_RATE)
    if rate <= NARROW_RATE:
        return narrow
    blocks = split(narrow, SECTION_SECONDS * NARROW_RATE, band_edge.CONTEXT, band_edge.CONTEXT, band_edge.PERIOD)
    return (band_edge.refill_band_edge(block.samples)[block.start : block.stop] for block in blocks)


def _merged(originals: Chunks, enhanced: Chunks, keep: np.ndarray) -> Iterator[np.ndarray]:
    seconds = (split(chunks, WIDE_RATE, 0, 0, 1) for chunks in (originals, enhanced))
    for original, replacement in zip(*seconds, strict=False):  # only the added silence can differ in length
        length = min(original.stop, replacement.stop)
        merged = original.samples[:length].copy()
        merged[:, ~keep] = replacement.samples[:length]
        yield merged
