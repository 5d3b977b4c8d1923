"""Codecs and stages one after another. Only the level reaches the reference, so a model learns to undo the rest."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lit_bwe.audio import fit_length, from_pcm16, resample, to_pcm16
from lit_bwe.channels.base import Channel, random_for
from lit_bwe.channels.stages import STAGES


class Step(NamedTuple):
    stage: str
    number: int | None


@dataclass(frozen=True)
class Chain(Channel):
    """`first` sends the speech into `steps`, and `level` is its RMS in dB below full scale."""

    first: Channel
    steps: tuple[Channel | Step, ...]
    level: int | None = None

    @property
    def sets_level(self) -> bool:
        return self.level is not None or self.first.sets_level

    def at(self, rate: int) -> Channel:
        return self if any(isinstance(step, Channel) for step in self.steps) else replace(self, rate=rate)

    def gain(self, wide: np.ndarray) -> float:
        if self.level is None or not wide.any():
            return self.first.gain(wide)
        return 10 ** (-self.level / 20) / float(np.sqrt(np.square(wide, dtype=np.float64).mean()))

    def downsample(self, wide: np.ndarray) -> np.ndarray:
        return self.first.downsample(wide)

    def code(self, pcm: np.ndarray) -> np.ndarray:
        random, samples = random_for(pcm), from_pcm16(pcm)
        for step in self.steps:
            if isinstance(step, Step):
                samples = STAGES[step.stage](samples, self.rate, step.number, random)
            elif step.rate == self.rate:
                samples = step.transmit(samples)
            else:
                coded = step.transmit(step.send(samples.astype(np.float32), self.rate))
                samples = fit_length(resample(coded, step.rate, self.rate), len(pcm))
        return to_pcm16(samples)
