"""What every channel offers to `degrade`, training and evaluation."""

import zlib
from dataclasses import dataclass, field, replace

import numpy as np

from lit_bwe.audio import NARROW_RATE, NARROW_TO_WIDE, WIDE_RATE, Rates, fit_length, from_pcm16, resample, to_pcm16


@dataclass(frozen=True)
class Channel:
    """Maps speech to aligned 16-bit speech at `rate`, the same way each time. This one only limits the band."""

    label: str
    rate: int = field(default=NARROW_RATE, kw_only=True)

    @property
    def sets_level(self) -> bool:
        """Whether `gain` needs to see the utterance."""
        return type(self).gain is not Channel.gain

    def at(self, rate: int) -> "Channel":
        """A line with no codec takes on the rate that a model asks for. A codec keeps its own."""
        return replace(self, rate=rate) if type(self) is Channel else self

    def __call__(self, wide: np.ndarray) -> np.ndarray:
        """From 16 kHz to the channel's own rate."""
        return self.pair(wide, Rates(self.rate, WIDE_RATE))[0]

    def pair(self, speech: np.ndarray, rates: Rates = NARROW_TO_WIDE) -> tuple[np.ndarray, np.ndarray]:
        """From speech at `rates.output`: what the listener gets at `rates.input`, and the speech at the same gain."""
        if self.sets_level:
            speech = speech * np.float32(self.gain(resample(speech, rates.output, WIDE_RATE)))
        line = self.at(rates.input)
        received = resample(line.transmit(line.send(speech, rates.output)), line.rate, rates.input)
        return fit_length(received, rates.to_input(len(speech))), speech

    def gain(self, wide: np.ndarray) -> float:
        """The factor by which the channel sets the level of a whole utterance at 16 kHz."""
        return 1.0

    def send(self, speech: np.ndarray, rate: int) -> np.ndarray:
        """Speech at any rate as it enters the line."""
        if self.rate == NARROW_RATE:
            return self.downsample(resample(speech, rate, WIDE_RATE))
        return resample(speech, rate, self.rate)

    def downsample(self, wide: np.ndarray) -> np.ndarray:
        """From 16 to 8 kHz, for a narrowband line."""
        return fit_length(resample(wide, WIDE_RATE, NARROW_RATE), NARROW_TO_WIDE.to_input(len(wide)))

    def transmit(self, sent: np.ndarray) -> np.ndarray:
        return from_pcm16(self.code(to_pcm16(sent))) if len(sent) else np.zeros(0, np.float32)

    def code(self, pcm: np.ndarray) -> np.ndarray:
        """Encodes and decodes 16-bit samples at `rate`, keeping their number and their timing."""
        return pcm


def random_for(pcm: np.ndarray) -> np.random.Generator:
    """Chance that differs between clips and is the same for the same clip."""
    return np.random.default_rng(zlib.crc32(pcm.tobytes()))
