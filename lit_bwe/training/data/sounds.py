"""Synthetic noise, rooms, music and signalling tones."""

import numpy as np
from numpy.random import Generator
from scipy.signal import butter, iirpeak, lfilter, oaconvolve

KEYPAD_ROWS, KEYPAD_COLUMNS = (697, 770, 852, 941), (1209, 1336, 1477, 1633)
PROGRESS_TONES = ((425,), (350, 440), (440, 480), (480, 620), (1100,), (2100,))
ROOM_GAIN = 0.75  # so that a model in doubt leaves noise quieter, and not louder


def rms(samples: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(samples))))


def without_speech(length: int, rate: int, random: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Music or a room's noise, and the target for it."""
    if random.random() < 0.35:
        music = _through_microphone(_music(length, rate, random), rate, random.uniform(-38, -18), random)
        return music, music
    noise = equalise(coloured_noise(length, rate, random), rate, random)
    noise = _through_microphone(noise, rate, random.uniform(-68, -35), random)
    return noise, noise * ROOM_GAIN


def equalise(sound: np.ndarray, rate: int, random: Generator) -> np.ndarray:
    for _ in range(2):
        centre = np.exp(random.uniform(np.log(150), np.log(7 / 16 * rate)))
        band = lfilter(*iirpeak(centre, random.uniform(1, 3), fs=rate), sound)
        sound = sound + (10 ** (random.uniform(-6, 6) / 20) - 1) * band
    return sound


def coloured_noise(length: int, rate: int, random: Generator) -> np.ndarray:
    """At unit power."""
    hertz = np.maximum(np.fft.rfftfreq(length, 1 / rate), 60)
    noise = np.fft.irfft(np.fft.rfft(random.standard_normal(length)) * hertz ** -random.uniform(0, 1), length)
    return noise / rms(noise)


def room_response(rate: int, random: Generator) -> np.ndarray:
    length = int(random.uniform(0.15, 0.6) * rate)  # the time to fall by 60 dB
    response = random.standard_normal(length) * np.logspace(0, -3, length)
    response *= 10 ** (random.uniform(-20, -3) / 20) / np.linalg.norm(response)
    response[0] = 1
    return response


def add_tone(sound: np.ndarray, rate: int, random: Generator) -> np.ndarray:
    """A keypad or call progress tone, in place of the sound for as long as it lasts."""
    key = random.choice(KEYPAD_ROWS), random.choice(KEYPAD_COLUMNS)
    pitches = key if random.random() < 0.5 else PROGRESS_TONES[random.integers(len(PROGRESS_TONES))]
    seconds = np.arange(len(sound)) / rate
    start, duration = random.uniform(0, seconds[-1]), random.uniform(0.08, 1)
    gate = np.clip(np.minimum(seconds - start, start + duration - seconds) / 0.005, 0, 1)
    tone = sum(np.sin(2 * np.pi * pitch * seconds) for pitch in pitches)
    return sound * (1 - gate) + tone * gate * rms(sound) * random.uniform(0.5, 2)


def _music(length: int, rate: int, random: Generator) -> np.ndarray:
    """Overlapping plucked and held notes, in a room."""
    music = np.zeros(length)
    for _ in range(random.integers(4, 10) * (1 + length // rate)):
        start, pitch = random.integers(length), 110 * 2 ** (random.integers(-5, 40) / 12)
        seconds = np.arange(min(length - int(start), rate), dtype=np.float32) / rate
        partials = np.arange(1, min(10, int(7000 / pitch) + 1), dtype=np.float32)
        note = np.sin(np.outer(seconds, 2 * np.pi * pitch * partials)) @ partials ** -random.uniform(0.7, 3)
        shape = np.minimum(seconds / 0.005, 1) * (1 - seconds) * np.exp(-seconds * random.uniform(0, 12))
        music[start : start + len(note)] += note * shape * random.uniform(0.2, 1)
    return oaconvolve(music, room_response(rate, random))[:length]


def _through_microphone(sound: np.ndarray, rate: int, decibels: float, random: Generator) -> np.ndarray:
    band = np.exp(random.uniform(np.log(50), np.log(1500))), random.uniform(2500, 15 / 32 * rate)
    sound = lfilter(*butter(2, band, "bandpass", fs=rate), sound)
    return np.clip(sound * 10 ** (decibels / 20) / (rms(sound) + 1e-9), -1, 1).astype(np.float32)
