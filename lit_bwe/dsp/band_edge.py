"""Refills the top of the telephone band, which resampling removes.

A codec leaves sound right up to 4 kHz. A model that never trained on resampled calls takes an empty edge to mean
uncoded speech that needs no repair, and can lose over half of its gain.
"""

import numpy as np

from lit_bwe.audio import NARROW_RATE

SHIFT_HZ = 300
PERIOD = 80  # samples after which the shift's phase repeats
CONTEXT = 400
RAMP_HZ = (3750, 3850)  # where the resampler's response falls away
GAIN = 0.45  # AMR's output is about this much weaker at the edge than 300 Hz lower


def refill_band_edge(narrow: np.ndarray) -> np.ndarray:
    """Adds a copy of the band just below the edge, moved up. `narrow` is (frames, channels) at 8 kHz."""
    size = PERIOD << ((len(narrow) + CONTEXT) // PERIOD).bit_length()
    ramp = np.interp(np.fft.rfftfreq(size, 1 / NARROW_RATE), RAMP_HZ, (0, GAIN)).astype(np.float32)
    moved = np.roll(np.fft.rfft(narrow, size, axis=0), SHIFT_HZ * size // NARROW_RATE, 0)
    return narrow + np.fft.irfft(moved * ramp[:, None], size, axis=0)[: len(narrow)]
