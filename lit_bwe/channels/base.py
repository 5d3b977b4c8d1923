"""What every channel offers to `degrade`, training and evaluation."""

import zlib
from dataclasses import dataclass

import numpy as np

from lit_bwe.audio import NARROW_RATE, WIDE_RATE, fit_length, from_pcm16, resample, to_pcm16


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

    def pair(self, wide: np.ndarray, gain: float | None = None) -> tuple[np.ndarray, np.ndarray]:
        """What the listener gets, and the reference at the same gain. A clip passes its utterance's `gain`."""
        reference = wide * np.float32(self.gain(wide) if gain is None else gain)
        return self.transmit(self.downsample(reference)), reference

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
