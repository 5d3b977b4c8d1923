"""What handsets, lines and recorders do beside coding. Each maps samples at any rate to as many."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.random import Generator

from lit_bwe.audio import find_audio, fit_length, from_pcm16, read_mono, resample, to_pcm16
from lit_bwe.channels.loss import PacketLoss, conceal, silence
from lit_bwe.files import ASSETS

Stage = Callable[[np.ndarray, int, int | None, Generator], np.ndarray]  # samples, rate and the label's number
NOISE_DB = (33, 62)  # below full scale, for a stage with no number
BABBLE_VOICES = 6


def hiss(samples: np.ndarray, rate: int, decibels: int | None, random: Generator) -> np.ndarray:
    """White, or with no number coloured and limited to the telephone band in half of the draws."""
    length = len(samples)
    if decibels is not None or random.random() < 0.5:
        return _add(samples, random.standard_normal(length), decibels, random)
    hertz = np.fft.rfftfreq(length + 256, 1 / rate)
    band = 1 / (1 + (hertz / random.uniform(3200, 4400)) ** 24) * hertz / (hertz + random.uniform(20, 300))
    ripple = np.interp(hertz, np.linspace(0, rate / 2, 5), random.uniform(-5, 5, 5))  # shaped dither has one
    shape = band * (hertz + 300) ** random.uniform(-0.6, 0.3) * 10 ** (ripple / 20)
    noise = np.fft.irfft(np.fft.rfft(random.standard_normal(length + 256)) * shape, length + 256)
    return _add(samples, noise[:length] / noise.std(), decibels, random)


def hum(samples: np.ndarray, rate: int, decibels: int | None, random: Generator) -> np.ndarray:
    """50 or 60 Hz with falling harmonics."""
    harmonics = np.arange(1, 13)
    amplitudes = random.uniform(0.1, 1, len(harmonics)) * harmonics ** -random.uniform(0.5, 2)
    turns = np.outer(np.arange(rate // 10) / rate, harmonics * random.choice([50, 60])) + random.random(len(harmonics))
    cycles = np.sin(2 * np.pi * turns) @ amplitudes * np.sqrt(2) / np.linalg.norm(amplitudes)
    return _add(samples, np.resize(cycles, len(samples)), decibels, random)


def dither(samples: np.ndarray, rate: int, decibels: int | None, random: Generator) -> np.ndarray:
    """Shaped by a converter, so that it rises towards the top of the band."""
    taps = np.array([1, -random.uniform(0.1, 0.9), random.uniform(0, 0.5)])
    noise = np.convolve(random.standard_normal(len(samples) + 2), taps / np.linalg.norm(taps), "valid")
    return _add(samples, noise, decibels, random)


def babble(samples: np.ndarray, rate: int, snr: int | None, random: Generator) -> np.ndarray:
    voices = _demo_speech(rate)
    starts = random.integers(len(voices), size=BABBLE_VOICES)
    noise = np.sum([voices.take(start + np.arange(len(samples)), mode="wrap") for start in starts], 0)
    decibels = random.uniform(10, 30) if snr is None else snr
    return samples + noise * samples.std() / (noise.std() + 1e-9) * 10 ** (-decibels / 20)


def eight_bits(samples: np.ndarray, rate: int, number: int | None, random: Generator) -> np.ndarray:
    """FFmpeg and libsndfile drop the low byte, which turns the faintest noise into loud hiss."""
    return from_pcm16(to_pcm16(samples) >> 8 << 8)


def resampler(samples: np.ndarray, rate: int, number: int | None, random: Generator) -> np.ndarray:
    """A round trip through a converter, which empties the last few hundred hertz."""
    lower = random.uniform(0.92, 1) * rate
    return fit_length(resample(resample(samples, rate, lower), lower, rate), len(samples))


def handset(samples: np.ndarray, rate: int, order: int | None, random: Generator) -> np.ndarray:
    """A Butterworth band-pass with no change of phase: from 300 to 3400 Hz, or with no number a drawn one."""
    size = 1 << (len(samples) + rate // 10).bit_length()
    hertz = np.maximum(np.fft.rfftfreq(size, 1 / rate), 10)
    low, high, slope, ripple = 300.0, 3400.0, order, np.zeros(6)
    if slope is None:
        low, high, slope = random.uniform(120, 340), random.uniform(3150, 3800), int(random.integers(2, 11))
        ripple = random.uniform(-1.5, 1.5, 6)
    top = np.tan(np.pi * np.minimum(hertz / rate, 0.499)) / np.tan(np.pi * high / rate)  # as a digital filter falls
    response = 1 / np.hypot(1, (low / hertz) ** slope) / np.hypot(1, top**slope)
    response *= 10 ** (np.interp(hertz, np.linspace(0, 4000, 6), ripple) / 20)
    return np.fft.irfft(np.fft.rfft(samples, size) * response, size)[: len(samples)]


def clip(samples: np.ndarray, rate: int, percent: int | None, random: Generator) -> np.ndarray:
    limit = np.percentile(np.abs(samples), 100 - (0.2 * 40 ** random.random() if percent is None else percent))
    return np.clip(samples, -limit, limit) if limit else samples


def loss(samples: np.ndarray, rate: int, percent: int | None, random: Generator) -> np.ndarray:
    return conceal(samples, packet_loss("loss", percent).gaps(len(samples), rate, random), rate)


def burst(samples: np.ndarray, rate: int, percent: int | None, random: Generator) -> np.ndarray:
    return conceal(samples, packet_loss("burst", percent).gaps(len(samples), rate, random), rate)


def gaps(samples: np.ndarray, rate: int, percent: int | None, random: Generator) -> np.ndarray:
    return silence(samples, packet_loss("gaps", percent).gaps(len(samples), rate, random))


def packet_loss(stage: str, percent: int | None) -> PacketLoss:
    return PacketLoss((percent or 0) / 100, bursts=stage != "loss")


STAGES: dict[str, Stage] = {
    **{stage.__name__: stage for stage in (hiss, hum, dither, babble, handset, clip, loss, burst, gaps)},
    "8bit": eight_bits,
    "resample": resampler,
}


def _add(samples: np.ndarray, noise: np.ndarray, decibels: int | None, random: Generator) -> np.ndarray:
    """`noise` has unit power."""
    return samples + noise * 10 ** (-(random.uniform(*NOISE_DB) if decibels is None else decibels) / 20)


@cache
def _demo_speech(rate: int) -> np.ndarray:
    utterances = (read_mono(path, rate) for path in find_audio(ASSETS / "demo/train"))
    return np.concatenate([each / each.std() for each in utterances])
