"""What inference needs from a model, whichever library runs it."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import soxr

from lit_bwe.audio import NARROW_TO_WIDE, Rates
from lit_bwe.inference.blocks import round_up

State = dict[str, Any]  # arrays or tensors, with the batch as their first axis


@dataclass(frozen=True)
class ModelSpec:
    """What a `Model` states about itself."""

    parameters: int
    macs_per_second: float
    context: int
    stride: int
    input_rate: int = NARROW_TO_WIDE.input
    output_rate: int = NARROW_TO_WIDE.output

    @property
    def rates(self) -> Rates:
        return Rates(self.input_rate, self.output_rate)


class Network(ABC):
    spec: ModelSpec

    @abstractmethod
    def __call__(self, narrow: np.ndarray) -> np.ndarray:
        """One whole block at 8 kHz to twice as many samples, before the soft knee."""


class SteppingNetwork(Network):
    """A network with a pure `step`, which any number of threads may call. Signals are (batch, samples)."""

    delay: int
    hops_per_step = 127  # small enough for the processor's cache, large enough to hide each operator's overhead

    @property
    def for_packets(self) -> "SteppingNetwork":
        """The same network, set up for many short steps."""
        return self

    @abstractmethod
    def fresh_state(self, batch: int) -> State: ...

    @abstractmethod
    def step(self, chunk: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        """`chunk` holds a whole number of strides; the output lags by `delay` input samples."""

    def advance(self, narrow: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        """`step` for any whole number of strides, in even pieces of bounded size."""
        batch, length = narrow.shape
        most = self.hops_per_step * self.spec.stride
        if length <= most:
            return self.step(narrow, state)
        size = round_up(math.ceil(length / math.ceil(length / most)), self.spec.stride)
        wide = np.empty((batch, 2 * length), np.float32)
        for start in range(0, length, size):
            wide[:, 2 * start : 2 * (start + size)], state = self.step(narrow[:, start : start + size], state)
        return wide, state

    def finish(self, narrow: np.ndarray, state: State) -> np.ndarray:
        """Advances over the end of a signal, of any length, and over enough silence to push its output out."""
        batch, length = narrow.shape
        padded = np.zeros((batch, round_up(max(1, length + self.delay), self.spec.stride)), np.float32)
        padded[:, :length] = narrow
        return self.advance(padded, state)[0][:, : 2 * (length + self.delay)]

    def __call__(self, narrow: np.ndarray) -> np.ndarray:
        return self.finish(narrow[None], self.fresh_state(1))[0, 2 * self.delay :]


class Upsample(Network):
    """Plain resampling: the baseline that restores nothing."""

    def __init__(self, rates: Rates = NARROW_TO_WIDE) -> None:
        self.spec = ModelSpec(0, 0, 1024, rates.period, *rates)

    def __call__(self, narrow: np.ndarray) -> np.ndarray:
        return soxr.resample(narrow, *self.spec.rates, "HQ")
