"""Cuts a signal of any length into overlapping blocks, and joins their results without seams."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from lit_bwe.audio.rates import Rates


class Block(NamedTuple):
    """`samples[start:stop]` is the block's own part; the rest is context."""

    samples: np.ndarray
    start: int
    stop: int


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def split(chunks: Iterable[np.ndarray], size: int, before: int, after: int, stride: int) -> Iterator[Block]:
    """Regroups chunks into blocks of about `size` samples whose context begins on a multiple of `stride`."""
    size, before = round_up(size, stride), round_up(before, stride)
    held: list[np.ndarray] = []
    length = start = 0
    for chunk in chunks:
        held.append(chunk)
        length += len(chunk)
        while length > start + size + after:
            samples = held[0] if len(held) == 1 else np.concatenate(held)
            yield Block(samples[: start + size + after], start, start + size)
            spent = max(0, start + size - before)
            held, length, start = [samples[spent:]], length - spent, start + size - spent
    if length > start:
        yield Block(np.concatenate(held), start, length)


def convert_blocks(
    convert: Callable[[np.ndarray], np.ndarray], blocks: Iterable[Block], rates: Rates, threads: int
) -> Iterator[np.ndarray]:
    """Converts each channel of each (frames, channels) block, in order, with a bounded queue."""

    def own_part(block: Block, channel: int) -> np.ndarray:
        wide = convert(np.ascontiguousarray(block.samples[:, channel]))
        return wide[rates.to_output(block.start) : rates.to_output(block.stop)]

    if threads == 1:
        for block in blocks:
            yield np.stack([own_part(block, channel) for channel in range(block.samples.shape[1])], 1)
        return

    pool = ThreadPoolExecutor(threads)
    waiting: deque[list[Future[np.ndarray]]] = deque()
    try:
        for block in blocks:
            channels = block.samples.shape[1]
            waiting.append([pool.submit(own_part, block, channel) for channel in range(channels)])
            while (len(waiting) - 1) * channels >= threads:
                yield np.stack([part.result() for part in waiting.popleft()], 1)
        while waiting:
            yield np.stack([part.result() for part in waiting.popleft()], 1)
    finally:
        pool.shutdown(cancel_futures=True)
