"""The spectral distances behind LSD, RMS-LSD and High."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import irfft, rfft
from scipy.signal.windows import hann

from lit_bwe.audio import WIDE_RATE

LP_ORDER = 20
LP_WINDOW, LP_HOP, LP_FFT = 320, 160, 512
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


def envelope_error(reference: np.ndarray, estimate: np.ndarray) -> np.ndarray:
    """The estimate's LP envelope over the reference's in dB, as (active frames, bins)."""
    meant, heard = (sliding_window_view(x, LP_WINDOW)[::LP_HOP] for x in (reference, estimate))
    window = hann(LP_WINDOW, sym=False)
    energy = _in_chunks(lambda frames: np.square(frames * window).sum(1), meant)
    active = energy > energy.max() * 10 ** (-ACTIVE_RANGE_DB / 10)

    def errors(meant: np.ndarray, heard: np.ndarray, active: np.ndarray) -> np.ndarray:
        return (_envelope(heard[active] * window) - _envelope(meant[active] * window)).astype(np.float32)

    return _in_chunks(errors, meant, heard, active)


def band(low: float, high: float) -> np.ndarray:
    """Selects the bins of `envelope_error` from `low` to `high` hertz."""
    hertz = np.fft.rfftfreq(LP_FFT, 1 / WIDE_RATE)
    return (hertz >= low) & (hertz <= high)


def _envelope(frames: np.ndarray) -> np.ndarray:
    """The autocorrelation method's all-pole spectrum with its gain, in dB."""
    correlation = irfft(_power(rfft(frames, LP_FFT)))[:, : LP_ORDER + 1]
    correlation[:, 0] += 1e-9 * correlation[:, 0] + 1e-12  # keeps silent and band-limited frames solvable
    lags = np.arange(LP_ORDER)
    predictor = np.linalg.solve(correlation[:, abs(lags[:, None] - lags)], correlation[:, 1:, None])[..., 0]
    inverse = np.concatenate([np.ones((len(frames), 1)), -predictor], 1)
    residual = (inverse * correlation).sum(1, keepdims=True)
    return 10 * np.log10(residual / _power(rfft(inverse, LP_FFT)))


def _power(spectrum: np.ndarray) -> np.ndarray:
    return spectrum.real**2 + spectrum.imag**2


def _in_chunks(function: Callable[..., np.ndarray], *frames: np.ndarray) -> np.ndarray:
    """A few hundred frames at a time, so that the spectra of a long file never exist all at once."""
    starts = range(0, len(frames[0]), 256)
    return np.concatenate([function(*(each[start : start + 256] for each in frames)) for start in starts])
