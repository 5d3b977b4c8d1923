"""Random changes that make a small corpus sound like many talkers, rooms and lines."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from scipy.signal import oaconvolve

from lit_bwe.audio import NARROW_RATE, resample
from lit_bwe.channels import Channel
from lit_bwe.dsp import filters
from lit_bwe.training.data.sounds import add_tone, coloured_noise, equalise, rms
from lit_bwe.training.data.surroundings import Surroundings

BACKGROUND_GAIN = 0.3  # a target with none of it would teach a model to cut into the speech too


@dataclass(frozen=True)
class Augmentation:
    """The share of clips that gets each change. Unless it says otherwise, a change is in the target too.

    Args:
        speed: Played 0.85 to 1.18 times as fast.
        talker_change: Cut over to another recording.
        no_speech: Room noise or synthetic music in place of speech.
        equaliser: Two peaks or dips of up to 6 dB.
        reverberation: A room from `data.rooms`, or else a synthetic one.
        noise: Coloured room noise at 10 to 40 dB SNR.
        low_cut: No rumble below 65 Hz. A model that finds it in every target invents it in pauses.
        gate: A noise gate, as in conferencing, which makes pauses silent.
        tones: A keypad or call progress tone.
        clipping: An overloaded microphone.
        level_spread: Standard deviation in dB of the level around -26 dBFS, unless the channel sets the level.
        high_pass: A handset that cuts below 150 to 320 Hz. It changes only the input.
        downsampler: A low-pass at 3.1 to 4 kHz in place of the channel's own. It changes only the input.
        recorded_noise: Noise from `data.noise`, if that is given, at 10 to 30 dB SNR. The target has it 10 dB lower.
        babble: The same with four to eight voices of the training set.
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
    recorded_noise: float = 0.2
    babble: float = 0.0

    @classmethod
    def of_surroundings(cls, rooms: bool) -> Self:
        """Recorded noise, and rooms if asked, at the usual levels, with no other change."""
        kept = {"recorded_noise", "level_spread"}
        shares = {each.name: 0.0 for each in fields(cls) if each.name not in kept}
        return cls(**shares | {"reverberation": cls.recorded_noise * rooms})

    def draw_speed(self, random: Generator) -> float:
        return float(np.exp(random.uniform(np.log(0.85), np.log(1.18)))) if random.random() < self.speed else 1.0

    def scene(
        self, speech: np.ndarray, rate: int, surroundings: Surroundings, random: Generator, keep_level: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """What reaches the microphone, and the target."""

        def reverberate(sound: np.ndarray, rate: int, random: Generator) -> np.ndarray:
            return oaconvolve(sound, surroundings.room(rate, random))[: len(sound)]

        own_level = rms(speech)
        changes = (
            (self.equaliser, equalise),
            (self.reverberation, reverberate),
            (self.noise, _add_noise),
            (self.low_cut, _cut_rumble),
            (self.gate, _gate),
            (self.tones, add_tone),
            (self.clipping, _clip),
        )
        for share, change in changes:
            if random.random() < share:
                speech = change(speech, rate, random)
        background = np.zeros_like(speech)
        recorded = self.recorded_noise if surroundings.noises else 0
        for share, draw in ((recorded, surroundings.noise), (self.babble, surroundings.babble)):
            if share and random.random() < share:
                noise = draw(len(speech), rate, random)
                background += noise * rms(speech) / (rms(noise) + 1e-6) * 10 ** (-random.uniform(10, 30) / 20)
        sound, target = speech + background, speech + BACKGROUND_GAIN * background
        level = own_level if keep_level else 10 ** (random.normal(-26, self.level_spread) / 20)
        gain = min(level / (rms(sound) + 1e-9), 0.99 / (np.abs(sound).max() + 1e-9), 100)
        polarity = random.choice([-1, 1])
        return (sound * gain * polarity).astype(np.float32), (target * gain * polarity).astype(np.float32)

    def send(self, sound: np.ndarray, rate: int, line: Channel, random: Generator) -> np.ndarray:
        """As `Channel.send`, through some other handset."""
        if random.random() < self.high_pass:
            # With no change of phase: a model cannot tell one, and would hedge by turning the phase of every call.
            sound = filters.apply(filters.high_pass(10 * int(random.integers(15, 33)), rate), sound)
        if line.rate == NARROW_RATE and random.random() < self.downsampler:
            edge, width = 50 * int(random.integers(62, 81)), 100 * int(random.integers(2, 9))
            twice = 2 * line.rate
            return filters.apply(filters.low_pass(edge, width, twice), resample(sound, rate, twice))[::2]
        return line.send(sound, rate)


def _add_noise(sound: np.ndarray, rate: int, random: Generator) -> np.ndarray:
    return sound + coloured_noise(len(sound), rate, random) * rms(sound) * 10 ** (-random.uniform(10, 40) / 20)


def _cut_rumble(sound: np.ndarray, rate: int, random: Generator) -> np.ndarray:
    return sound - filters.apply(filters.low_pass(65, 50, rate), sound)


def _gate(sound: np.ndarray, rate: int, random: Generator) -> np.ndarray:
    """It opens 30 ms before a sound and closes as long after it, in 20 ms."""
    ramp = rate // 50
    power = uniform_filter1d(np.square(sound), ramp)
    is_open = maximum_filter1d(power, 3 * ramp) > power.max() * 10 ** (-random.uniform(25, 40) / 10)
    return sound * uniform_filter1d(is_open.astype(float), ramp)


def _clip(sound: np.ndarray, rate: int, random: Generator) -> np.ndarray:
    limit = np.abs(sound).max() * random.uniform(0.3, 0.8)
    return np.clip(sound, -limit, limit)
