"""What shows, step by step, whether the upper half of a signal's spectrum belongs to the voice in the lower half.

Frequencies are given for 16 kHz, where a step lasts 32 ms and the edge in question is at 4 kHz.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

STEP, FRAME, HOP = 512, 256, 128  # bins are 62.5 Hz apart
WINDOW = np.hanning(FRAME + 1)[:-1].astype(np.float32) ** 2  # side lobes far below any real high band
WINDOW /= np.linalg.norm(WINDOW)
BANDS = np.array([2, 6, 10, 16, 24, 32, 40, *range(48, 80, 4), *range(80, 129, 8)])  # finest around the edge
REGIONS = np.array([2, 32, 56, 72, 96, 120])  # the voice's body, its top, the edge, and two parts of the high band
FLOOR = 1e-10  # the noise of 16 bits, so that floats and integers look alike
NEARBY = 16  # steps to either side


def band_cues(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (steps, cues) of a mono signal, none of which depends on its gain, and the level of each band in bels."""
    padded = np.pad(samples.astype(np.float32, copy=False), (HOP // 2, HOP // 2 + -len(samples) % STEP), "reflect")
    spectra = np.fft.rfft(sliding_window_view(padded, FRAME)[::HOP] * WINDOW).reshape(-1, STEP // HOP, FRAME // 2 + 1)
    frames = spectra.real**2 + spectra.imag**2 + FLOOR
    power = frames.mean(1)
    levels, total = np.log10(_means(power, BANDS)), np.log10(power[:, 2:].mean(1, keepdims=True))
    regions = np.log10(_means(power, REGIONS))

    # Noise is flat where a voice has formants and music has partials. A click is gone by the next frame.
    flatness = _means(np.log10(power), REGIONS) - regions
    steadiness = np.log10(_means(frames, REGIONS).min(1)) - regions
    # An image at 8 kHz - f is the conjugate of the sound at f, times nearly the same factor in neighbouring bins.
    pairs, strips = (spectra * spectra[..., ::-1]).mean(1), np.arange(0, 65, 16)
    mirrored = np.abs(_means(pairs, strips)) / _means(np.sqrt(power * power[:, ::-1]), strips)
    # Clipped steps have a low crest, and all peak alike.
    peak = np.log10(np.abs(padded[HOP // 2 : -HOP // 2]).reshape(-1, STEP).max(1, keepdims=True) ** 2 + FLOOR)
    loudness = np.hstack([peak, total, regions])
    under_loudest, over_quietest = loudness - nearby(loudness, np.maximum), loudness - nearby(loudness, np.minimum)
    return np.hstack(
        [levels - total, flatness, steadiness, mirrored, peak - total, under_loudest, over_quietest]
    ), levels


def nearby(values: np.ndarray, extreme: np.ufunc) -> np.ndarray:
    """The highest or lowest value within half a second of each step."""
    padded = np.pad(values, [(NEARBY, NEARBY), (0, 0)], "edge")
    return extreme.reduce([padded[shift : shift + len(values)] for shift in range(2 * NEARBY + 1)])


def _means(bins: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return np.add.reduceat(bins[..., : edges[-1]], edges[:-1], -1) / np.diff(edges).astype(np.float32)
