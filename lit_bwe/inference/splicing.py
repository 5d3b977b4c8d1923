"""Replaces sections of a signal as it passes, with a short crossfade at each join."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, tee

import numpy as np

from lit_bwe.audio.blocks import split
from lit_bwe.inference.survey import Section

Chunks = Iterable[np.ndarray]  # each (frames, channels)
Replace = Callable[[Chunks, Section], Chunks]  # gives at least as many frames as it gets
FADE_SECONDS = 0.02


def splice(chunks: Chunks, rate: int, sections: list[list[Section]], replace: Replace) -> Iterator[np.ndarray]:
    """`sections` has a list for each channel. Fades lie inside the sections, so all else stays sample for sample."""
    copies = tee(_seconds(chunks, rate), len(sections))
    channels = [
        _seconds(_spliced(_channel(copy, index), rate, sections[index], replace), rate)
        for index, copy in enumerate(copies)
    ]
    return map(np.hstack, zip(*channels, strict=True))


def _spliced(chunks: Chunks, rate: int, sections: list[Section], replace: Replace) -> Iterator[np.ndarray]:
    joins = [round(time * rate) for section in sections for time in section if time < np.inf]
    for passed, group in groupby(_cut(chunks, joins), lambda numbered: numbered[0]):
        pieces = (piece for _, piece in group)
        if passed % 2:
            section = sections[passed // 2]
            originals, copies = tee(pieces)
            yield from _faded(originals, replace(copies, section), rate, section)
        else:
            yield from pieces


def _cut(chunks: Chunks, joins: list[int]) -> Iterator[tuple[int, np.ndarray]]:
    """Pieces that span no join, each with the number of joins before it."""
    position = 0
    for chunk in chunks:
        first, last = bisect_right(joins, position), bisect_left(joins, position + len(chunk))
        yield from enumerate(np.split(chunk, [join - position for join in joins[first:last]]), first)
        position += len(chunk)


def _faded(originals: Chunks, replacements: Chunks, rate: int, section: Section) -> Iterator[np.ndarray]:
    pairs = zip(_seconds(originals, rate), _seconds(replacements, rate), strict=False)
    for second, (original, replacement) in enumerate(pairs):
        times = section.start + second + np.arange(len(original))[:, None] / rate
        inside = np.minimum(times - section.start if section.start else np.inf, section.stop - times)
        share = (inside / FADE_SECONDS).clip(0, 1).astype(np.float32)
        yield share * replacement[: len(original)] + (1 - share) * original


def _channel(chunks: Chunks, index: int) -> Chunks:
    return (chunk[:, index : index + 1] for chunk in chunks)


def _seconds(chunks: Chunks, rate: int) -> Chunks:
    return (block.samples for block in split(chunks, rate, 0, 0, 1))
