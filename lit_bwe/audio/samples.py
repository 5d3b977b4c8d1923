"""Audio in memory: float32 with full scale at 1, and time along the first axis."""

import numpy as np
import soxr

NARROW_RATE = 8000
WIDE_RATE = 16000


def resample(samples: np.ndarray, from_rate: float, to_rate: float) -> np.ndarray:
    """Linear-phase and without delay."""
    return samples if from_rate == to_rate else soxr.resample(samples, from_rate, to_rate, "HQ")


def to_pcm16(samples: np.ndarray) -> np.ndarray:
    return np.clip(np.rint(samples * 32768), -32768, 32767).astype(np.int16)


def from_pcm16(samples: np.ndarray) -> np.ndarray:
    return samples.astype(np.float32) / 32768


def fit_length(samples: np.ndarray, length: int) -> np.ndarray:
    """Cuts the end off, or adds silence to it."""
    if len(samples) >= length:
        return samples[:length]
    return np.concatenate([samples, np.zeros((length - len(samples), *samples.shape[1:]), samples.dtype)])
