"""Linear-phase telephone filters, applied without delay."""

from functools import cache

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.signal import firwin, firwin2, oaconvolve

from lit_bwe.audio import WIDE_RATE

# The response of ITU-T G.191's mobile station input filter, measured from its test vectors.
MSIN_DB = {0: -40.0, 50: -25.1, 100: -13.1, 150: -6.5, 195: -3.0, 250: -0.8, 300: -0.1, 400: 0.0}


def apply(taps: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """Filters with an odd number of symmetric taps."""
    return oaconvolve(samples, taps.astype(np.float32), mode="same")


@cache
def msin() -> np.ndarray:
    hertz = np.linspace(0, WIDE_RATE / 2, 2049)
    decibels = PchipInterpolator(list(MSIN_DB), list(MSIN_DB.values()))(np.minimum(hertz, max(MSIN_DB)))
    return firwin2(513, hertz, 10 ** (decibels / 20), nfreqs=len(hertz), window=("tukey", 0.5), fs=WIDE_RATE)


@cache
def low_pass(edge: float, width: float, rate: int = WIDE_RATE) -> np.ndarray:
    """Half amplitude at `edge`, and 80 dB down `width / 2` hertz later."""
    taps = round(5 * rate / width) | 1
    return firwin(taps, edge, window=("kaiser", 7.9), fs=rate)


@cache
def high_pass(corner: float, rate: int = WIDE_RATE) -> np.ndarray:
    """The magnitude response of a second-order Butterworth filter."""
    hertz = np.linspace(0, rate / 2, 2049)
    return firwin2(32 * rate // 1000 | 1, hertz, hertz**2 / np.hypot(hertz**2, corner**2), nfreqs=len(hertz), fs=rate)
