"""Enhancing a call while it goes on."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from lit_bwe.audio.samples import as_float
from lit_bwe.dsp.limiter import soft_knee
from lit_bwe.errors import UserError
from lit_bwe.inference.enhancer import Enhancer
from lit_bwe.inference.loading import DEFAULT_MODEL, load
from lit_bwe.inference.network import State, SteppingNetwork


class Stream:
    """Live audio through a model. Its outputs, joined, are what a file would give: aligned, and of the same duration.

    A stream holds only its own state, so many of them, on any threads, can share one loaded model. With `channels`,
    it carries that many independent calls in step as (frames, channels), which costs much less per call.
    """

    _state: State
    _waiting: np.ndarray  # input that does not yet fill a stride

    def __init__(
        self,
        model: str | Path | Enhancer = DEFAULT_MODEL,
        channels: int | None = None,
        strength: float | None = None,
        keep_noise: bool | None = None,
    ) -> None:
        network = load(model, strength=strength, keep_noise=keep_noise).adjusted
        if not isinstance(network, SteppingNetwork):
            raise UserError("this model needs the whole signal and cannot stream; use wideline or wideline-live")
        if channels is not None and channels < 1:
            raise UserError(f"a stream needs at least one channel, not {channels}")
        self.rates = network.spec.rates
        self._network = network.for_packets
        self._frame_shape = () if channels is None else (channels,)
        self._batch = channels or 1
        self._restart()

    @property
    def latency(self) -> float:
        """The most seconds of further input that a sample waits for, computing time apart."""
        return (self._network.delay + self._network.spec.stride) / self.rates.input

    def process(self, samples: ArrayLike) -> np.ndarray:
        """Takes any number of samples at `rates.input`, and returns what is ready, as float32 at `rates.output`."""
        packet = as_float(samples)
        if not packet.ndim or packet.shape[1:] != self._frame_shape:
            expected = f"(frames, {self._batch})" if self._frame_shape else "(frames,); for more, pass `channels`"
            raise UserError(f"the samples have shape {packet.shape}, but this stream takes {expected}")
        narrow = np.concatenate([self._waiting, packet.reshape(-1, self._batch).T], 1)
        whole = narrow.shape[1] - narrow.shape[1] % self._network.spec.stride
        wide = narrow[:, :0]
        if whole:
            wide, self._state = self._network.advance(narrow[:, :whole], self._state)
        self._waiting = narrow[:, whole:]
        return self._deliver(wide)

    def flush(self) -> np.ndarray:
        """Ends the audio: returns the rest of its output, and leaves the stream ready for more."""
        rest = self._deliver(self._network.finish(self._waiting, self._state))
        self._restart()
        return rest

    def clear(self, channel: int) -> None:
        """Forgets one channel's call, so that a new call can take its place while the others go on."""
        for piece in (self._waiting, *self._state.values()):
            piece[channel] = 0

    def _restart(self) -> None:
        self._state = self._network.fresh_state(self._batch)
        self._waiting = np.zeros((self._batch, 0), np.float32)
        self._lead_in = self.rates.to_output(self._network.delay)  # output from before the first sample

    def _deliver(self, wide: np.ndarray) -> np.ndarray:
        dropped = min(self._lead_in, wide.shape[1])
        self._lead_in -= dropped
        return soft_knee(wide[:, dropped:].T.reshape(-1, *self._frame_shape))
