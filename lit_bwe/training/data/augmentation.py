"""Random changes that make a small corpus sound like many talkers, rooms and lines."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from scipy.signal import butter, iirpeak, lfilter, oaconvolve

from lit_bwe.audio import WIDE_RATE
from lit_bwe.channels import Channel
from lit_bwe.dsp import filters

KEYPAD_ROWS, KEYPAD_COLUMNS = (697, 770, 852, 941), (1209, 1336, 1477, 1633)
PROGRESS_TONES = ((425,), (350, 440), (440, 480), (480, 620), (1100,), (2100,))
ROOM_GAIN = 0.75  # so that a model in doubt leaves noise quieter, and not louder


@dataclass(frozen=True)
class Augmentation:
    """The share of clips that gets each change. The defaults are Wideline's recipe.

    Args:
        speed: Played 0.85 to 1.18 times as fast.
        talker_change: Cut over to another recording.
        no_speech: Room noise or synthetic music in place of speech.
        equaliser: Two peaks or dips of up to 6 dB.
        reverberation: A synthetic room.
        noise: Coloured room noise at 10 to 40 dB SNR.
        low_cut: No rumble below 65 Hz. A model that finds it in every target invents it in pauses.
        gate: A noise gate, as in conferencing, which makes pauses silent.
        tones: A keypad or call progress tone.
        clipping: An overloaded microphone.
        level_spread: Standard deviation in dB of the level around -26 dBFS.
        high_pass: A handset that cuts below 150 to 320 Hz. It changes only the input.
        downsampler: A low-pass at 3.1 to 4 kHz in place of the channel's own. It changes only the input.
    """

    speed: float = 0.6
    talker_change: float = 0.07
    no_speech: float = 0.0
    equaliser: float = 0.5
    reverberation: float = 0.08
    noise: float = 0.12
    low_cut: float = 0.0
    gate: float = 0.0
    tones: float = 0.03
    clipping: float = 0.02
    level_spread: float = 6.5
    high_pass: float = 0.15
    downsampler: float = 0.7

    def draw_speed(self, random: Generator) -> float:
        return float(np.exp(random.uniform(np.log(0.85), np.log(1.18)))) if random.random() < self.speed else 1.0

    def pair(self, wide: np.ndarray, channel: Channel, random: Generator) -> tuple[np.ndarray, np.ndarray]:
        """What the channel is to transmit, at 8 kHz, and the target."""
        wide = self._scene(wide, random)
        return self._handset(wide, channel, random), wide

    def _scene(self, wide: np.ndarray, random: Generator) -> np.ndarray:
        """What reaches the microphone, and so both the input and the target."""
        changes = (
            (self.equaliser, _equalise),
            (self.reverberation, _reverberate),
            (self.noise, _add_noise),
            (self.low_cut, _cut_rumble),
            (self.gate, _gate),
            (self.tones, _add_tone),
            (self.clipping, _clip),
        )
        for share, change in changes:
            if random.random() < share:
                wide = change(wide, random)
        level = 10 ** (random.normal(-26, self.level_spread) / 20)
        gain = min(level / (_rms(wide) + 1e-9), 0.99 / (np.abs(wide).max() + 1e-9), 100)
        return (wide * gain * random.choice([-1, 1])).astype(np.float32)

    def _handset(self, wide: np.ndarray, channel: Channel, random: Generator) -> np.ndarray:
        if random.random() < self.high_pass:
            # With no change of phase: a model cannot tell one, and would hedge by turning the phase of every call.
            wide = filters.apply(filters.high_pass(10 * int(random.integers(15, 33))), wide)
        if random.random() < self.downsampler:
            edge, width = 50 * int(random.integers(62, 81)), 100 * int(random.integers(2, 9))
            return filters.apply(filters.low_pass(edge, width), wide)[::2]
        return channel.downsample(wide)


def pair_without_speech(length: int, channel: Channel, random: Generator) -> tuple[np.ndarray, np.ndarray]:
    """As `Augmentation.pair`, of music or a room. No handset filters it: with no voice, there is no bass to restore."""
    wide, gain = (_music(length, random), 1.0) if random.random() < 0.35 else (_room(length, random), ROOM_GAIN)
    return channel.downsample(wide), wide * gain


def _rms(samples: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(samples))))


def _equalise(wide: np.ndarray, random: Generator) -> np.ndarray:
    for _ in range(2):
        centre = np.exp(random.uniform(np.log(150), np.log(7000)))
        band = lfilter(*iirpeak(centre, random.uniform(1, 3), fs=WIDE_RATE), wide)
        wide = wide + (10 ** (random.uniform(-6, 6) / 20) - 1) * band
    return wide


def _reverberate(wide: np.ndarray, random: Generator) -> np.ndarray:
    length = int(random.uniform(0.15, 0.6) * WIDE_RATE)  # the time to fall by 60 dB
    response = random.standard_normal(length) * np.logspace(0, -3, length)
    response *= 10 ** (random.uniform(-20, -3) / 20) / np.linalg.norm(response)
    response[0] = 1
    return oaconvolve(wide, response)[: len(wide)]


def _add_noise(wide: np.ndarray, random: Generator) -> np.ndarray:
    return wide + _coloured_noise(len(wide), random) * _rms(wide) * 10 ** (-random.uniform(10, 40) / 20)


def _cut_rumble(wide: np.ndarray, random: Generator) -> np.ndarray:
    return wide - filters.apply(filters.low_pass(65, 50), wide)


def _gate(wide: np.ndarray, random: Generator) -> np.ndarray:
    """It opens 30 ms before a sound and closes as long after it, in 20 ms."""
    power = uniform_filter1d(np.square(wide), 320)
    is_open = maximum_filter1d(power, 960) > power.max() * 10 ** (-random.uniform(25, 40) / 10)
    return wide * uniform_filter1d(is_open.astype(float), 320)


def _coloured_noise(length: int, random: Generator) -> np.ndarray:
    hertz = np.maximum(np.fft.rfftfreq(length, 1 / WIDE_RATE), 60)
    noise = np.fft.irfft(np.fft.rfft(random.standard_normal(length)) * hertz ** -random.uniform(0, 1), length)
    return noise / _rms(noise)


def _room(length: int, random: Generator) -> np.ndarray:
    return _through_microphone(_equalise(_coloured_noise(length, random), random), random.uniform(-68, -35), random)


def _music(length: int, random: Generator) -> np.ndarray:
    """Overlapping plucked and held notes, in a room."""
    wide = np.zeros(length)
    for _ in range(random.integers(4, 10) * (1 + length // WIDE_RATE)):
        start, pitch = random.integers(length), 110 * 2 ** (random.integers(-5, 40) / 12)
        seconds = np.arange(min(length - int(start), WIDE_RATE), dtype=np.float32) / WIDE_RATE
        partials = np.arange(1, min(10, int(7000 / pitch) + 1), dtype=np.float32)
        note = np.sin(np.outer(seconds, 2 * np.pi * pitch * partials)) @ partials ** -random.uniform(0.7, 3)
        shape = np.minimum(seconds / 0.005, 1) * (1 - seconds) * np.exp(-seconds * random.uniform(0, 12))
        wide[start : start + len(note)] += note * shape * random.uniform(0.2, 1)
    return _through_microphone(_reverberate(wide, random), random.uniform(-38, -18), random)


def _through_microphone(wide: np.ndarray, decibels: float, random: Generator) -> np.ndarray:
    band = np.exp(random.uniform(np.log(50), np.log(1500))), random.uniform(2500, 7500)
    wide = lfilter(*butter(2, band, "bandpass", fs=WIDE_RATE), wide)
    return np.clip(wide * 10 ** (decibels / 20) / (_rms(wide) + 1e-9), -1, 1).astype(np.float32)


def _add_tone(wide: np.ndarray, random: Generator) -> np.ndarray:
    key = random.choice(KEYPAD_ROWS), random.choice(KEYPAD_COLUMNS)
    pitches = key if random.random() < 0.5 else PROGRESS_TONES[random.integers(len(PROGRESS_TONES))]
    seconds = np.arange(len(wide)) / WIDE_RATE
    start, duration = random.uniform(0, seconds[-1]), random.uniform(0.08, 1)
    gate = np.clip(np.minimum(seconds - start, start + duration - seconds) / 0.005, 0, 1)
    tone = sum(np.sin(2 * np.pi * pitch * seconds) for pitch in pitches)
    return wide * (1 - gate) + tone * gate * _rms(wide) * random.uniform(0.5, 2)


def _clip(wide: np.ndarray, random: Generator) -> np.ndarray:
    limit = np.abs(wide).max() * random.uniform(0.3, 0.8)
    return np.clip(wide, -limit, limit)
