"""Tells telephone speech that was saved at a high rate from audio with a high band of its own.

Energy above 4 kHz cannot: a crude resampler leaves more there than a dull voice has. So the resampler's mirror images
are set aside, and what remains is compared with the top of the telephone band.
"""

from collections.abc import Iterable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lit_bwe.audio import resample

FRAME = 256  # at 16 kHz, so bins are 62.5 Hz apart
WINDOW = np.hanning(FRAME + 1)[:-1].astype(np.float32) ** 2  # side lobes far below any real high band
WINDOW /= np.linalg.norm(WINDOW)
BELOW, ABOVE = slice(32, 54), slice(72, 120)  # 2 to 3.4 kHz; 4.5 to 7.5 kHz, past most filters' skirts
BAND_BINS = 8
LEAST_DROP = 10 ** (30 / 10)  # the dullest utterance of our training and validation speech falls by 25 dB
DITHER = 10 ** (-90 / 10)  # 16-bit dither lies at -96 dB
MIRROR_COHERENCE = 0.8
LEAST_FRAMES = 16  # with fewer, any two bins look coherent


def has_high_band(samples: np.ndarray, rate: float, edge: float = 4000) -> bool:
    """Whether a mono signal has sound of its own above `edge` hertz."""
    return bool(wideband_channels([resample(samples, rate, 4 * edge)[:, None]], 1)[0])


def wideband_channels(sections: Iterable[np.ndarray], channels: int) -> np.ndarray:
    """Per channel, whether any section of a few seconds, (frames, channels) at 16 kHz, is wideband or in doubt."""
    powers = [[_band_powers(side) for side in section.T] for section in sections]
    if not powers:
        return np.zeros(channels, bool)
    below, above = np.array(powers).transpose(2, 0, 1)
    speech = np.maximum(below, below.mean(0))  # a pause has no drop to show
    return ((above > DITHER) & (above * LEAST_DROP > speech)).any(0)


def _band_powers(samples: np.ndarray) -> tuple[float, float]:
    """The mean power just below 4 kHz, and that of the strongest 500 Hz above it that is no mirror image."""
    if len(samples) < FRAME:
        samples = np.pad(samples, FRAME // 2)
    spectra = np.fft.rfft(sliding_window_view(samples, FRAME)[:: FRAME // 2] * WINDOW)
    power = (spectra.real**2 + spectra.imag**2).mean(0).astype(np.float64)
    own = power
    if len(spectra) >= LEAST_FRAMES:
        # An image at 8 kHz - f is the conjugate of the sound at f, times the same factor in every frame.
        shared = np.abs(np.mean(spectra * spectra[:, ::-1], 0, np.complex128)) ** 2
        own = np.where(shared > MIRROR_COHERENCE * power * power[::-1], 0, power)
    return power[BELOW].mean(), own[ABOVE].reshape(-1, BAND_BINS).mean(1).max()
