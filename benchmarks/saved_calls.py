"""Calls and wideband sound as people save them. Whatever varies is drawn from the generator that is passed in."""

import io
from collections.abc import Callable
from functools import partial

import av
import numpy as np
from numpy.random import Generator
from scipy import signal

from lit_bwe import audio
from lit_bwe.audio import NARROW_RATE, WIDE_RATE

Change = Callable[[np.ndarray, int, Generator], np.ndarray]  # samples and their rate, to as many samples


def decibels(random: Generator, low: float, high: float) -> float:
    return float(10 ** (random.uniform(low, high) / 20))


def peaking_at(samples: np.ndarray, peak: float) -> np.ndarray:
    return (samples * (peak / (np.abs(samples).max() + 1e-9))).astype(np.float32)


def shaped(samples: np.ndarray, rate: int, gain: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    size = 1 << (len(samples) + 500).bit_length()
    response = gain(np.fft.rfftfreq(size, 1 / rate)).astype(np.float32)
    return np.fft.irfft(np.fft.rfft(samples.astype(np.float32), size) * response)[: len(samples)]


def coloured(samples: np.ndarray, rate: int, random: Generator, spread: float = 5, slope: float = 0) -> np.ndarray:
    """Through a random equaliser, whose bands deviate by `spread` dB from `slope` dB an octave."""
    hertz = np.array([50, 200, 500, 1000, 2000, 3000, 4000, 5000, 6500, 8000, 24000])
    gains = random.normal(0, spread, len(hertz)) + slope * np.log2(hertz / 1000)
    return shaped(samples, rate, lambda at: np.interp(at, hertz, 10 ** (gains / 20)))


def dull(samples: np.ndarray, rate: int, random: Generator) -> np.ndarray:
    order = random.integers(1, 3)
    corner = random.uniform(400, 3000) + 800 * (order - 1)
    if random.random() < 0.5:
        return signal.lfilter(*signal.butter(order, corner, fs=rate), samples).astype(np.float32)
    return shaped(samples, rate, lambda hertz: (1 + (hertz / corner) ** (2 * order)) ** -0.5)


def reverberant(samples: np.ndarray, rate: int, random: Generator) -> np.ndarray:
    length = int(rate * random.uniform(0.2, 1.2))
    room = coloured(random.normal(size=length), rate, random, 2, random.uniform(-3, 0)) * np.logspace(0, -3, length)
    room *= decibels(random, -10, 8) / np.linalg.norm(room)
    room[0] += 1
    return signal.oaconvolve(samples, room.astype(np.float32))[: len(samples)]


def hissing(samples: np.ndarray, rate: int, random: Generator, snr: tuple[float, float] = (15, 50)) -> np.ndarray:
    noise = random.standard_normal(len(samples), np.float32)
    noise = coloured(noise, rate, random, random.choice([0, 0, 5]), random.choice([0, 0, -3, -3, -6, 3, 6]))
    if random.random() < 0.2:  # a whine
        noise += noise.std() * np.sin(np.arange(len(noise)) * (2 * np.pi * random.uniform(50, 7900) / rate))
    if random.random() < 0.1:  # only above the telephone band
        noise = shaped(noise, rate, lambda hertz: hertz > random.uniform(3500, 5000))
    return samples + noise * (samples.std() / (noise.std() + 1e-9) / decibels(random, *snr))


def clicking(samples: np.ndarray, rate: int, random: Generator) -> np.ndarray:
    """From one click to twenty a second: impulses, bursts of up to 5 ms, or dropouts."""
    samples, peak = samples.copy(), np.abs(samples).max()
    length, dropouts = random.choice([1, 1, rate // 2000, rate // 200]), random.random() < 0.2
    for start in random.integers(len(samples), size=1 + int(len(samples) / rate * decibels(random, -30, 26))):
        click = samples[start : start + length * (4 if dropouts else 1)]
        click += -click if dropouts else random.choice([-1, 1], len(click)) * peak * decibels(random, -20, 6)
    return samples.clip(-1, 1)


def clipped(samples: np.ndarray, rate: int, random: Generator) -> np.ndarray:
    loud = peaking_at(samples, decibels(random, 2, 26))
    return (np.tanh(loud) if random.random() < 0.15 else loud.clip(-1, 1)) * min(1, decibels(random, -20, 10))


def eight_bits(samples: np.ndarray, rate: int, random: Generator) -> np.ndarray:
    steps = peaking_at(samples, 127 * decibels(random, -18, 0))
    dither = random.triangular(-1, 0, 1, len(steps)) if random.random() < 0.3 else 0
    return (np.floor(steps + dither + random.choice([0, 0.5])) / 128).astype(np.float32)


def coded(container: str, codec: str, kilobits: list[int], samples: np.ndarray, rate: int, random: Generator):
    """Through a file, which keeps the codec's delay out of the result."""
    codec_rate = {"g722": WIDE_RATE, "libopus": 48000}.get(codec, rate)
    frame = av.AudioFrame.from_ndarray(
        audio.resample(samples.astype(np.float32), rate, codec_rate)[None], "flt", "mono"
    )
    frame.rate, frame.pts, file = codec_rate, 0, io.BytesIO()
    with av.open(file, "w", container) as output:
        stream = output.add_stream(codec, codec_rate, {"compression_level": "7", "aac_coder": "fast"}, layout="mono")
        stream.bit_rate = int(random.choice(kilobits)) * 1000
        output.mux([*stream.encode(frame), *stream.encode(None)])
    file.seek(0)
    with av.open(file) as source:
        decoded = _converted([*source.decode(audio=0), None], av.AudioResampler("flt"))
    return audio.fit_length(audio.resample(decoded, codec_rate, rate), len(samples))


DAMAGE: dict[str, Change] = {
    "16 bits": lambda samples, rate, random: samples,
    "clicks": clicking,
    "clipping": clipped,
    "hiss": hissing,
    "8 bits": eight_bits,
    "µ-law": partial(coded, "wav", "pcm_mulaw", [0]),
    "A-law": partial(coded, "wav", "pcm_alaw", [0]),
    "IMA ADPCM": partial(coded, "wav", "adpcm_ima_wav", [0]),
    "MS ADPCM": partial(coded, "wav", "adpcm_ms", [0]),
    "G.722": partial(coded, "wav", "g722", [64]),
    "MP3": partial(coded, "mp3", "libmp3lame", [16, 24, 32, 48]),
    "AAC": partial(coded, "mp4", "aac", [24, 32, 48]),
    "Opus": partial(coded, "ogg", "libopus", [16, 24]),
}


def with_ffmpeg(narrow: np.ndarray, rate: int) -> np.ndarray:
    frame = av.AudioFrame.from_ndarray(narrow[None], "flt", "mono")
    frame.rate = NARROW_RATE
    return _converted([frame, None], av.AudioResampler(rate=rate))


def _converted(frames: list[av.AudioFrame | None], resampler: av.AudioResampler) -> np.ndarray:
    return np.concatenate([part.to_ndarray()[0] for frame in frames for part in resampler.resample(frame)])


def _times(narrow: np.ndarray, rate: int) -> np.ndarray:
    return np.arange(len(narrow) * rate // NARROW_RATE) * NARROW_RATE / rate


UPSAMPLERS: dict[str, Callable[[np.ndarray, int], np.ndarray]] = {
    "soxr": lambda narrow, rate: audio.resample(narrow, NARROW_RATE, rate),
    "FFmpeg": with_ffmpeg,
    "short filter": lambda narrow, rate: signal.resample_poly(narrow, rate, NARROW_RATE),
    "linear": lambda narrow, rate: np.interp(_times(narrow, rate), np.arange(len(narrow)), narrow).astype(np.float32),
    "repeated": lambda narrow, rate: narrow[_times(narrow, rate).astype(int)],
}


def music(length: int, random: Generator) -> np.ndarray:
    """Chords of plucked or held notes at 16 kHz, from mellow to bright, with or without drums."""
    sound, beat = np.zeros(length, np.float32), int(WIDE_RATE * random.uniform(0.12, 1))
    slope, decay, drums = random.uniform(0.3, 2), random.choice([0, 3, 10]), random.choice([0, 0.05, 0.5])
    times = np.arange(2 * beat, dtype=np.float32) / WIDE_RATE
    for start in range(0, length, beat):
        chord = drums * random.standard_normal(len(times), np.float32) * np.exp(-times * random.uniform(8, 40))
        for pitch in 110 * 2 ** (random.integers(48, size=random.integers(1, 4)) / 12):
            partials = np.arange(1, int(7800 / pitch) + 1)
            table = np.fft.irfft([0, *(partials**-slope * np.exp(random.normal(0, 0.5, len(partials))))], 1 << 14)
            note = table[(np.arange(len(times)) * (pitch / WIDE_RATE * len(table))).astype(int) % len(table)]
            chord += peaking_at(note, 1) * np.exp(-times * decay)
        envelope = np.interp(times, [0, 0.01, times[beat], times[beat] + 0.1], [0, 1, 1, 0])
        sound[start : start + len(chord)] += (chord * envelope)[: length - start]
    return sound
