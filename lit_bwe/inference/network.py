"""What inference needs from a model, whichever library runs it."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lit_bwe.audio import NARROW_TO_WIDE, Rates, fit_length, resample
from lit_bwe.audio.blocks import round_up
from lit_bwe.models.rates import checked_rates

State = dict[str, Any]  # arrays or tensors, with the batch as their first axis


@dataclass(frozen=True)
class ModelSpec:
    """What a `Model` states about itself."""

    parameters: int
    macs_per_second: float
    context: int
    stride: int  # a multiple of `rates.period`
    input_rate: int = NARROW_TO_WIDE.input
    output_rate: int = NARROW_TO_WIDE.output

    @cached_property
    def rates(self) -> Rates:
        return checked_rates(self.input_rate, self.output_rate)


class Network(ABC):
    spec: ModelSpec

    @abstractmethod
    def __call__(self, narrow: np.ndarray) -> np.ndarray:
        """One whole block to the same stretch at the output's rate, before the soft knee."""


class SteppingNetwork(Network):
    """A network with a pure `step`, which any number of threads may call. Signals are (batch, samples)."""

    delay: int
    floor_name = ""  # of the piece of state that limits suppression, if there is one
    step_seconds = 1.27  # small enough for the processor's cache, large enough to hide each operator's overhead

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
        rates = self.spec.rates
        most = round_up(round(self.step_seconds * rates.input), self.spec.stride)
        if length <= most:
            return self.step(narrow, state)
        size = round_up(math.ceil(length / math.ceil(length / most)), self.spec.stride)
        wide = np.empty((batch, rates.to_output(length)), np.float32)
        for start in range(0, length, size):
            span = slice(rates.to_output(start), rates.to_output(start + size))
            wide[:, span], state = self.step(narrow[:, start : start + size], state)
        return wide, state

    def finish(self, narrow: np.ndarray, state: State) -> np.ndarray:
        """Advances over the end of a signal, of any length, and over enough silence to push its output out."""
        batch, length = narrow.shape
        padded = np.zeros((batch, round_up(max(1, length + self.delay), self.spec.stride)), np.float32)
        padded[:, :length] = narrow
        return self.advance(padded, state)[0][:, : self.spec.rates.to_output(length + self.delay)]

    def __call__(self, narrow: np.ndarray) -> np.ndarray:
        return self.finish(narrow[None], self.fresh_state(1))[0, self.spec.rates.to_output(self.delay) :]


class Upsample(Network):
    """Plain resampling: the baseline that restores nothing."""

    def __init__(self, rates: Rates = NARROW_TO_WIDE) -> None:
        self.spec = ModelSpec(0, 0, 1024, rates.period, *rates)

    def __call__(self, narrow: np.ndarray) -> np.ndarray:
        return fit_length(resample(narrow, *self.spec.rates), self.spec.rates.to_output(len(narrow)))
