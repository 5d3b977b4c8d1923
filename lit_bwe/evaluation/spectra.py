"""The spectral distances behind LSD, RMS-LSD and High."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import irfft, next_fast_len, rfft
from scipy.signal.windows import hann

LP_ORDER = 20  # at 16 kHz, and in proportion at other rates
LP_HOP_SECONDS = 0.01  # half a frame
ACTIVE_RANGE_DB = 30


def log_spectral_distance(reference: np.ndarray, estimate: np.ndarray) -> float:
    """Between log10 powers floored at 1e-8: RMS over frequency, mean over centred frames."""
    size, hop = 2048, 512
    window = hann(size, sym=False)

    def distances(*pair: np.ndarray) -> np.ndarray:
        first, second = (np.maximum(_power(rfft(frames * window)), 1e-8) for frames in pair)
        return np.sqrt(np.square(np.log10(first / second)).mean(1))

    frames = (sliding_window_view(np.pad(x, size // 2, "reflect"), size)[::hop] for x in (reference, estimate))
    return float(_in_chunks(distances, *frames).mean())


def envelope_error(reference: np.ndarray, estimate: np.ndarray, rate: int) -> tuple[np.ndarray, np.ndarray]:
    """Each bin's frequency, and the estimate's LP envelope over the reference's in dB, as (active frames, bins)."""
    hop = round(LP_HOP_SECONDS * rate)
    size, order = 2 * next_fast_len(round(1.6 * hop)), round(LP_ORDER * rate / 16000)
    window = hann(2 * hop, sym=False)
    frames = [sliding_window_view(x, 2 * hop)[::hop] for x in (reference, estimate)]
    energy = _in_chunks(lambda frames: np.square(frames * window).sum(1), frames[0])
    active = energy > energy.max() * 10 ** (-ACTIVE_RANGE_DB / 10)

    def errors(active: np.ndarray, *pair: np.ndarray) -> np.ndarray:
        first, second = (_envelope(frames[active] * window, size, order) for frames in pair)
        return (second - first).astype(np.float32)

    return np.arange(size // 2 + 1) * rate / size, _in_chunks(errors, active, *frames)


def _envelope(frames: np.ndarray, size: int, order: int) -> np.ndarray:
    """The autocorrelation method's all-pole spectrum with its gain, in dB."""
    correlation = irfft(_power(rfft(frames, size)))[:, : order + 1]
    correlation[:, 0] += 1e-9 * correlation[:, 0] + 1e-12  # keeps silent and band-limited frames solvable
    lags = np.arange(order)
    predictor = np.linalg.solve(correlation[:, abs(lags[:, None] - lags)], correlation[:, 1:, None])[..., 0]
    inverse = np.concatenate([np.ones((len(frames), 1)), -predictor], 1)
    residual = (inverse * correlation).sum(1, keepdims=True)
    return 10 * np.log10(residual / _power(rfft(inverse, size)))


def _power(spectrum: np.ndarray) -> np.ndarray:
    return spectrum.real**2 + spectrum.imag**2


def _in_chunks(function: Callable[..., np.ndarray], *frames: np.ndarray) -> np.ndarray:
    """A few hundred frames at a time, so that the spectra of a long file never exist all at once."""
    starts = range(0, len(frames[0]), 256)
    return np.concatenate([function(*(each[start : start + 256] for each in frames)) for start in starts])
