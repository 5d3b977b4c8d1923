"""What every channel offers to `degrade`, training and evaluation."""

import zlib
from dataclasses import dataclass

import numpy as np

from lit_bwe.audio import NARROW_RATE, NARROW_TO_WIDE, WIDE_RATE, Rates, fit_length, from_pcm16, resample, to_pcm16


@dataclass(frozen=True)
class Channel:
    """Maps 16 kHz speech to aligned 8 kHz speech, the same way each time. This one only limits the band."""

    label: str

    @property
    def sets_level(self) -> bool:
        """Whether `gain` needs to see the utterance."""
        return type(self).gain is not Channel.gain

    @property
    def intact(self) -> "Channel":
        """The same channel on a line without faults, such as hiss and lost frames."""
        return self

    def __call__(self, wide: np.ndarray) -> np.ndarray:
        return self.pair(wide)[0]

    def pair(self, speech: np.ndarray, rates: Rates = NARROW_TO_WIDE) -> tuple[np.ndarray, np.ndarray]:
        """From speech at `rates.output`: what the listener gets at `rates.input`, and the speech at the same gain."""
        wide = resample(speech, rates.output, WIDE_RATE)
        gain = np.float32(self.gain(wide))
        if type(self) is Channel:
            received = self.transmit(resample(speech, rates.output, rates.input))
        else:
            received = resample(self.transmit(self.downsample(wide * gain)), NARROW_RATE, rates.input)
        return fit_length(received, rates.to_input(len(speech))), speech * gain

    def gain(self, wide: np.ndarray) -> float:
        """The factor by which the channel sets the level of a whole utterance."""
        return 1.0

    def downsample(self, wide: np.ndarray) -> np.ndarray:
        return fit_length(resample(wide, WIDE_RATE, NARROW_RATE), (len(wide) + 1) // 2)

    def transmit(self, narrow: np.ndarray) -> np.ndarray:
        return from_pcm16(self.code(to_pcm16(narrow))) if len(narrow) else np.zeros(0, np.float32)

    def code(self, pcm: np.ndarray) -> np.ndarray:
        """Encodes and decodes 16-bit samples at 8 kHz, keeping their number and their timing."""
        return pcm


def random_for(pcm: np.ndarray) -> np.random.Generator:
    """Chance that differs between clips and is the same for the same clip."""
    return np.random.default_rng(zlib.crc32(pcm.tobytes()))
