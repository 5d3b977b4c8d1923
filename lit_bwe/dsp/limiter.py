"""A memoryless soft knee, so that files and streams treat peaks alike."""

import numpy as np

KNEE = 0.85
CEILING = 32767 / 32768


def soft_knee(samples: np.ndarray) -> np.ndarray:
    """Leaves samples within ±KNEE as they are and bends louder ones smoothly towards full scale."""
    loud = np.abs(samples) > KNEE
    if not loud.any():
        return samples
    peaks = samples[loud].astype(np.float64)
    excess = (np.abs(peaks) - KNEE) / (CEILING - KNEE)
    limited = samples.copy()
    # Slower to saturate than tanh: peaks of 1.2 and 1.5 stay apart in 16 bits, with no flat top.
    limited[loud] = np.sign(peaks) * (KNEE + (CEILING - KNEE) * excess / np.hypot(1, excess))
    return limited
