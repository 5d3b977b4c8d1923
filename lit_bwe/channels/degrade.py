"""A file through a channel, two minutes at a time."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from lit_bwe.audio import WIDE_RATE, Rates, Reader, Source, Writer, fit_length, to_pcm16
from lit_bwe.audio.blocks import Block, split
from lit_bwe.audio.samples import as_float, resample_chunks
from lit_bwe.channels.amr import AMR, DELAY, MAGIC
from lit_bwe.channels.base import Channel
from lit_bwe.errors import UserError

BLOCK = 120 * WIDE_RATE
CONTEXT = 3 * WIDE_RATE // 5  # whole frames of 20 and 30 ms, in which a codec settles
FADE = 80


def degrade_file(channel: Channel, comment: str, source: Source, target: Path) -> Iterator[float]:
    """Yields the fraction done. Each side of a stereo file is a call of its own."""
    with Reader(source) as reader:
        if target.suffix.lower() == ".amr":
            yield from _write_amr(channel, reader, target)
            return
        gains = _gains(channel, reader) if channel.sets_level else np.ones(reader.channels, np.float32)
        with Writer(target, channel.rate, reader.channels, "int16", reader.seconds, comment) as writer:
            for number, coded in enumerate(_coded(channel, _blocks(reader), gains), 1):
                writer.write(coded)
                yield _fraction(number, reader)


def _blocks(reader: Reader) -> Iterator[Block]:
    wide = resample_chunks(map(as_float, reader.blocks()), reader.channels, reader.rate, WIDE_RATE)
    block = None
    for block in split(wide, BLOCK, CONTEXT, CONTEXT, stride=2):
        yield block
    if block is None:
        raise UserError(f"{reader.source} is empty")


def _fraction(blocks: int, reader: Reader) -> float:
    return min(1, blocks * BLOCK / WIDE_RATE / max(reader.seconds, 1))


def _gains(channel: Channel, reader: Reader) -> np.ndarray:
    """For each side. The blocks' gains, weighted by their energy, give the one that the whole file would get."""
    energy, levelled = np.zeros((2, reader.channels))
    for samples, start, stop in _blocks(reader):
        own = np.square(samples[start:stop], dtype=np.float64).sum(0)
        energy += own
        levelled += own * np.square([channel.gain(side) for side in samples[start:stop].T])
    return np.sqrt(levelled / np.maximum(energy, 1e-30)).astype(np.float32)


def _coded(channel: Channel, blocks: Iterable[Block], gains: np.ndarray) -> Iterator[np.ndarray]:
    """Two runs of a codec differ in their waveform, so each block fades in over the end of the one before."""
    rates, tail = Rates(channel.rate, WIDE_RATE), np.zeros((0, 1), np.float32)
    for samples, start, stop in blocks:
        coded = np.stack([channel.transmit(channel.send(side, WIDE_RATE)) for side in (samples * gains).T], 1)
        own, after = np.split(coded[rates.to_input(start) :], [rates.to_input(stop - start)])
        own[: len(tail)] += (tail - own[: len(tail)]) * np.linspace(1, 0, len(tail), dtype=np.float32)[:, None]
        tail = after[:FADE]
        yield own


def _write_amr(channel: Channel, reader: Reader, target: Path) -> Iterator[float]:
    """The bitstream starts one look-ahead into the speech, so that it decodes in line with it."""
    if not isinstance(channel, AMR):
        raise UserError(f"an .amr output needs an AMR channel alone, not {channel.label}; write .wav instead")
    if reader.channels > 1:
        raise UserError(f"{reader.source} has {reader.channels} channels and we write one to an .amr file; write .wav")
    rates = Rates(channel.rate, WIDE_RATE)
    pieces = (
        fit_length(channel.downsample(samples[:, 0])[rates.to_input(start) + DELAY :], rates.to_input(stop - start))
        for samples, start, stop in _blocks(reader)
    )
    with target.open("wb") as file:
        file.write(MAGIC)
        for number, frames in enumerate(channel.encode(map(to_pcm16, pieces)), 1):
            file.write(frames)
            yield _fraction(number, reader)
