"""The active speech level of ITU-T P.56, method B."""

import math

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.signal import lfilter

SMOOTHING_SECONDS = 0.03
HANGOVER_SECONDS = 0.2
MARGIN_DB = 15.9
THRESHOLDS = 2.0 ** np.arange(-15, 0)


def active_level(samples: np.ndarray, rate: int) -> float:
    """The level in dBov while speech is present, or minus infinity where none is."""
    if not samples.any():
        return -math.inf
    decay = math.exp(-1 / (SMOOTHING_SECONDS * rate))
    envelope = np.abs(samples, dtype=np.float64)
    for _ in range(2):
        envelope = lfilter([1 - decay], [1, -decay], envelope)
    span = round(HANGOVER_SECONDS * rate) + 1
    held = maximum_filter1d(envelope, span, mode="constant", origin=(span - 1) // 2)  # over the past only
    active = np.array([np.count_nonzero(held >= threshold) for threshold in THRESHOLDS])
    active = active[active > 0]
    levels = 10 * np.log10(np.square(samples, dtype=np.float64).sum() / active)
    excess = levels - 20 * np.log10(THRESHOLDS[: len(active)]) - MARGIN_DB

    # The answer is the level that lies the margin above its own threshold.
    if len(active) == 0 or excess[0] <= 0:
        return -math.inf
    if (excess > 0).all():  # clicks, which never keep the envelope up
        return float(levels[-1])
    upper = int(np.argmax(excess <= 0))
    return float(np.interp(0, excess[[upper, upper - 1]], levels[[upper, upper - 1]]))
