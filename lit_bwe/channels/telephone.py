"""The uncoded telephone channel of the CQT-ABE paper."""

import math
from dataclasses import dataclass

import numpy as np

from lit_bwe.audio import WIDE_RATE
from lit_bwe.channels.base import Channel

LEVEL_DBOV = -26
EDGE_HZ, TRANSITION_HZ = 3800, 400  # flat to 3.6 kHz and gone by 4 kHz


@dataclass(frozen=True)
class Telephone(Channel):
    """A handset's MSIN high-pass, a low-pass, and a P.56 active speech level of -26 dBov."""

    def gain(self, wide: np.ndarray) -> float:
        from lit_bwe.dsp.level import active_level

        level = active_level(self.filtered(wide), WIDE_RATE)
        return 10 ** ((LEVEL_DBOV - level) / 20) if math.isfinite(level) else 1.0

    def downsample(self, wide: np.ndarray) -> np.ndarray:
        return self.filtered(wide)[::2]

    def filtered(self, wide: np.ndarray) -> np.ndarray:
        from lit_bwe.dsp import filters  # SciPy is not in the base install, and no other channel needs it

        return filters.apply(np.convolve(filters.msin(), filters.low_pass(EDGE_HZ, TRANSITION_HZ)), wide)
