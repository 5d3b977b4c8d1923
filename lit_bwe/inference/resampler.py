"""Resampling with a short, fixed wait. soxr's stream works in bursts, which hold audio back for up to 160 ms."""

import math
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lit_bwe.audio import Rates

REACH = 48  # samples of the lower rate on each side
CUTOFF, BETA = 0.95, 8.0  # flat to 90% of the lower rate's band, and 80 dB down beyond it
BLOCK = 1024  # output samples at a time, which bounds the memory


@cache
def _phases(rates: Rates) -> np.ndarray:
    """A Kaiser-windowed sinc for each position that an output sample can have between two input samples."""
    scale, count = min(1, rates.output / rates.input), rates.to_output(rates.period)
    reach = math.ceil(REACH / scale)
    offsets = np.arange(1 - reach, reach + 1) - np.arange(count)[:, None] / count
    taps = np.sinc(CUTOFF * scale * offsets) * np.i0(BETA * np.sqrt(1 - (offsets / reach) ** 2))
    return (taps / taps.sum(1, keepdims=True)).astype(np.float32)


class Resampler:
    """Takes (batch, samples) in any pieces. Its output is aligned, and each sample waits for `reach` input samples."""

    def __init__(self, rates: Rates, batch: int) -> None:
        self.rates = rates
        self.reach = 0 if rates.input == rates.output else _phases(rates).shape[1] // 2
        self.recent = np.zeros((batch, max(0, self.reach - 1)), np.float32)
        self._position = 0  # of the next output's window in `recent`, counted in phases

    def process(self, samples: np.ndarray) -> np.ndarray:
        if not self.reach:
            return samples
        phases, step = _phases(self.rates), self.rates.period
        recent = np.concatenate([self.recent, samples], 1)
        positions = np.arange(self._position, (recent.shape[1] - 2 * self.reach + 1) * len(phases), step)
        output = np.empty((len(recent), len(positions)), np.float32)
        for first in range(0, len(positions), BLOCK):
            starts, rows = np.divmod(positions[first : first + BLOCK], len(phases))
            windows = sliding_window_view(recent, 2 * self.reach, 1)[:, starts]
            output[:, first : first + BLOCK] = np.einsum("bnk,nk->bn", windows, phases[rows])
        used, self._position = divmod(self._position + len(positions) * step, len(phases))
        self.recent = recent[:, used:].copy()
        return output

    def finish(self, samples: np.ndarray) -> np.ndarray:
        """`process` for the last piece."""
        return self.process(np.pad(samples, ((0, 0), (0, self.reach))))
