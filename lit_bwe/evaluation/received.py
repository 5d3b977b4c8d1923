"""An utterance at the far end of a line, and what a model makes of it."""

from typing import NamedTuple, Self

import numpy as np

from lit_bwe.audio import Rates, fit_length, resample
from lit_bwe.channels import Channel
from lit_bwe.inference import Enhancer, upsampler


class Received(NamedTuple):
    """`samples` are at `rates.input`, which for a wideband line is above the models'. The rest is at `rates.output`."""

    samples: np.ndarray
    reference: np.ndarray
    rates: Rates

    @classmethod
    def through(cls, channel: Channel, speech: np.ndarray, rates: Rates) -> Self:
        rates = widened(rates, channel.at(rates.input).rate)
        return cls(*channel.pair(speech, rates), rates)

    def at(self, rate: int) -> np.ndarray:
        length = Rates(rate, self.rates.output).to_input(len(self.reference))
        return fit_length(resample(self.samples, self.rates.input, rate), length)

    def enhanced(self, enhancer: Enhancer | None = None) -> np.ndarray:
        """With no model, it is what the listener gets."""
        enhancer = enhancer or upsampler(self.rates)
        return resample(enhancer(self.at(enhancer.rates.input)), enhancer.rates.output, self.rates.output)


def widened(rates: Rates, line_rate: int) -> Rates:
    return rates._replace(input=min(max(line_rate, rates.input), rates.output))
