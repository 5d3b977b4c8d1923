"""Packets that never arrive, and what a receiver plays in their place."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

PACKETS_PER_SECOND = 50
MEAN_BURST = 2.5  # packets


@dataclass(frozen=True)
class PacketLoss:
    share: float = 0.0
    bursts: bool = False

    def draw(self, packets: int, random: Generator) -> np.ndarray:
        """Which packets are lost. Bursts follow Gilbert's model of two states."""
        chance = random.random(packets)
        if not self.bursts:
            return chance < self.share
        go_on = max(1 - 1 / MEAN_BURST, self.share)
        begin = (1 - go_on) * self.share / (1 - self.share)
        lost, before = np.zeros(packets, bool), False
        for packet in range(packets):
            lost[packet] = before = chance[packet] < (go_on if before else begin)
        return lost

    def gaps(self, length: int, rate: int, random: Generator) -> np.ndarray:
        """The start and stop, in samples, of each run of lost packets."""
        size = rate // PACKETS_PER_SECOND
        edges = np.flatnonzero(np.diff(self.draw(-(-length // size), random), prepend=False, append=False))
        return np.minimum(edges * size, length).reshape(-1, 2)


def silence(samples: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    samples = samples.copy()
    for start, stop in gaps:
        samples[start:stop] = 0
    return samples


def conceal(samples: np.ndarray, gaps: np.ndarray, rate: int) -> np.ndarray:
    """Repeats the last pitch period, which fades out from 10 to 60 ms, and blends into the next packet."""
    window, shortest, longest, blend = (rate * milliseconds // 1000 for milliseconds in (20, 5, 15, 4))
    history = window + longest
    padded = np.pad(samples, (history, blend))
    for start, stop in gaps + history:
        candidates = sliding_window_view(padded[start - history : start - shortest], window)
        likeness = candidates @ padded[start - window : start] / (np.linalg.norm(candidates, axis=1) + 1e-9)
        period = longest - int(likeness.argmax())
        age = np.arange(stop + blend - start)
        repeated = np.resize(padded[start - period : start], len(age)) * np.interp(age / rate, (0.01, 0.06), (1, 0))
        received = np.interp(age, (stop - start, len(age)), (0, 1))
        padded[start : stop + blend] = received * padded[start : stop + blend] + (1 - received) * repeated
    return padded[history : history + len(samples)]
