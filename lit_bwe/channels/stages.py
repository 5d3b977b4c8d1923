"""What a real line adds after the codec. The reference has none of it, so a model learns that it is not speech."""

import re
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from lit_bwe.audio import NARROW_RATE, fit_length, from_pcm16, resample, to_pcm16
from lit_bwe.channels.amr import AMR
from lit_bwe.channels.base import Channel, random_for
from lit_bwe.errors import UserError, unknown

STAGE = re.compile(r"(hiss|hum|dither|loss)(\d\d?)?|(8bit|resample)")
EXAMPLES = ("hiss", "hiss45", "hum", "hum50", "dither60", "8bit", "resample", "loss3")
DRAWN_DB = (33, 62)  # below full scale, for a stage with no number


@dataclass(frozen=True)
class Staged(Channel):
    """`base`, then each of `stages`: a name, and a level in dB below full scale or None to draw one."""

    base: Channel
    stages: tuple[tuple[str, int | None], ...]

    @property
    def sets_level(self) -> bool:
        return self.base.sets_level

    @property
    def intact(self) -> Channel:
        return self.base.intact

    def gain(self, wide: np.ndarray) -> float:
        return self.base.gain(wide)

    def downsample(self, wide: np.ndarray) -> np.ndarray:
        return self.base.downsample(wide)

    def code(self, pcm: np.ndarray) -> np.ndarray:
        random, narrow = random_for(pcm), from_pcm16(self.base.code(pcm))
        for name, decibels in self.stages:
            if name == "8bit":  # FFmpeg and libsndfile drop the low byte, which turns the faintest noise into loud hiss
                narrow = from_pcm16(to_pcm16(narrow) >> 8 << 8)
            elif name == "resample":  # as a converter does, which empties the last few hundred hertz
                rate = random.uniform(0.92, 1) * NARROW_RATE
                narrow = fit_length(resample(resample(narrow, NARROW_RATE, rate), rate, NARROW_RATE), len(pcm))
            else:
                noise = _noise(name, len(pcm), random, decibels is not None)
                narrow = narrow + noise * 10 ** (-(random.uniform(*DRAWN_DB) if decibels is None else decibels) / 20)
        return to_pcm16(narrow)


def with_stages(base: Channel, names: list[str]) -> Channel:
    label, stages = "+".join([base.label, *names]), []
    for name in names:
        if not (match := STAGE.fullmatch(name)) or name == "loss":
            raise unknown("channel stage", name, EXAMPLES)
        number = int(match[2]) if match[2] else None
        if match[1] != "loss":
            stages.append((match[1] or name, number))
        elif isinstance(base, AMR):
            base = replace(base, loss=int(match[2]) / 100)
        else:
            raise UserError(f"only AMR channels can lose frames, not {base.label}")
    return Staged(label, base, tuple(stages)) if stages else replace(base, label=label)


def _noise(name: str, length: int, random: Generator, white: bool) -> np.ndarray:
    if name == "hum":
        return _hum(length, random)
    if name == "dither":
        return _dither(length, random)
    return _hiss(length, random, white)


def _dither(length: int, random: Generator) -> np.ndarray:
    """At unit power: shaped by a converter, so that it rises towards 4 kHz."""
    taps = np.array([1, -random.uniform(0.1, 0.9), random.uniform(0, 0.5)])
    return np.convolve(random.standard_normal(length + 2), taps / np.linalg.norm(taps), "valid")


def _hiss(length: int, random: Generator, white: bool) -> np.ndarray:
    """At unit power: white, or coloured and limited to the telephone band in half of the draws."""
    if white or random.random() < 0.5:
        return random.standard_normal(length)
    hertz = np.fft.rfftfreq(length + 256, 1 / NARROW_RATE)
    band = 1 / (1 + (hertz / random.uniform(3200, 4400)) ** 24) * hertz / (hertz + random.uniform(20, 300))
    ripple = np.interp(hertz, np.linspace(0, NARROW_RATE / 2, 5), random.uniform(-5, 5, 5))  # shaped dither has one
    shape = band * (hertz + 300) ** random.uniform(-0.6, 0.3) * 10 ** (ripple / 20)
    noise = np.fft.irfft(np.fft.rfft(random.standard_normal(length + 256)) * shape, length + 256)
    return noise[:length] / noise.std()


def _hum(length: int, random: Generator) -> np.ndarray:
    """At unit power: 50 or 60 Hz with falling harmonics."""
    harmonics = np.arange(1, 13)
    amplitudes = random.uniform(0.1, 1, len(harmonics)) * harmonics ** -random.uniform(0.5, 2)
    turns = np.outer(np.arange(length) / NARROW_RATE, harmonics * random.choice([50, 60])) + random.random(
        len(harmonics)
    )
    return np.sin(2 * np.pi * turns) @ amplitudes * np.sqrt(2) / np.linalg.norm(amplitudes)
