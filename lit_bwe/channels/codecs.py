"""The codecs that libsndfile has: G.711, GSM and the formats in which calls get stored."""

import io
from dataclasses import dataclass

import numpy as np
import soundfile

from lit_bwe.audio import NARROW_RATE, fit_length, to_pcm16
from lit_bwe.channels.base import Channel


@dataclass(frozen=True)
class Codec(Channel):
    """`container` and `subtype` are soundfile's names. `compression` runs from 0, the best, to 1."""

    container: str
    subtype: str
    compression: float | None = None

    def code(self, pcm: np.ndarray) -> np.ndarray:
        file = io.BytesIO()
        soundfile.write(file, pcm, NARROW_RATE, self.subtype, format=self.container, compression_level=self.compression)
        file.seek(0)
        return fit_length(to_pcm16(soundfile.read(file, dtype="float32")[0]), len(pcm))
