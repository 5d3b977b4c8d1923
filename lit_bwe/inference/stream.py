"""Enhancing a call while it goes on."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from lit_bwe.audio.samples import NARROW_RATE, as_float
from lit_bwe.dsp.limiter import soft_knee
from lit_bwe.errors import UserError
from lit_bwe.inference.enhancer import Enhancer
from lit_bwe.inference.loading import DEFAULT_MODEL, load
from lit_bwe.inference.network import SteppingNetwork


class Stream:
    """One direction of one call. Its outputs, joined, are what a file would give: aligned, and twice as long.

    A stream holds only its own state, so many of them, on any threads, can share one loaded model.
    """

    def __init__(self, model: str | Path | Enhancer = DEFAULT_MODEL) -> None:
        network = load(model).network
        if not isinstance(network, SteppingNetwork):
            raise UserError("this model needs the whole signal and cannot stream; use wideline or wideline-live")
        self._network = network
        self._restart()

    @property
    def latency(self) -> float:
        """The most seconds of further input that a sample waits for, computing time apart."""
        return (self._network.delay + self._network.facts.stride) / NARROW_RATE

    def process(self, samples: ArrayLike) -> np.ndarray:
        """Takes any number of 8 kHz samples, and returns the 16 kHz float32 samples that are now ready."""
        narrow = as_float(samples)
        if narrow.ndim != 1:
            raise UserError(f"a stream takes one channel, not shape {narrow.shape}; make a Stream for each channel")
        narrow = np.concatenate([self._waiting, narrow])
        whole = len(narrow) - len(narrow) % self._network.facts.stride
        wide = narrow[:0]
        if whole:
            wide, self._state = self._network.advance(narrow[:whole], self._state)
        self._waiting = narrow[whole:]
        return self._deliver(wide)

    def flush(self) -> np.ndarray:
        """Ends the call: returns the rest of its output, and leaves the stream ready for another."""
        rest = self._deliver(self._network.finish(self._waiting, self._state))
        self._restart()
        return rest

    def _restart(self) -> None:
        self._state = self._network.fresh_state()
        self._waiting = np.zeros(0, np.float32)
        self._lead_in = 2 * self._network.delay  # output from before the first sample

    def _deliver(self, wide: np.ndarray) -> np.ndarray:
        dropped = min(self._lead_in, len(wide))
        self._lead_in -= dropped
        return soft_knee(wide[dropped:])
