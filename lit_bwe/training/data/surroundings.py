"""Recorded noise, rooms and other talkers for the augmentation to draw on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np
from numpy.random import Generator

from lit_bwe.audio import find_audio, fit_length, resample
from lit_bwe.errors import UserError
from lit_bwe.training.data.recordings import Utterance, open_utterance
from lit_bwe.training.data.sounds import rms, room_response

LONGEST_RESPONSE = 2  # seconds


@dataclass(frozen=True)
class Surroundings:
    noises: Sequence[Path] = ()
    rooms: Sequence[Path] = ()
    talkers: Sequence[Utterance] = ()

    @classmethod
    def find(cls, noise: Path | None, rooms: Path | None, talkers: Sequence[Utterance]) -> Self:
        return cls(find_audio(noise) if noise else (), find_audio(rooms) if rooms else (), talkers)

    def noise(self, length: int, rate: int, random: Generator) -> np.ndarray:
        return _excerpt(_opened(self.noises[int(random.integers(len(self.noises)))]), length, rate, random)

    def babble(self, length: int, rate: int, random: Generator) -> np.ndarray:
        """So many voices that none can be taken for a second talker."""
        places = random.integers(len(self.talkers), size=random.integers(4, 9))
        voices = [_excerpt(self.talkers[place], length, rate, random) for place in places]
        return np.sum([voice / (rms(voice) + 1e-6) for voice in voices], 0)

    def room(self, rate: int, random: Generator) -> np.ndarray:
        """A recorded response from just before its direct sound and at unit gain, or else a synthetic one."""
        if not self.rooms:
            return room_response(rate, random)
        path = self.rooms[int(random.integers(len(self.rooms)))]
        response = _opened(path).resampled(rate, LONGEST_RESPONSE)
        if not response.any():
            raise UserError(f"{path} is silent, so it is no room's response")
        response = response[max(0, int(np.abs(response).argmax()) - rate // 1000) :]
        return response / np.linalg.norm(response)


@lru_cache(1 << 16)
def _opened(path: Path) -> Utterance:
    return open_utterance(path.parent, path.name)


def _excerpt(recording: Utterance, length: int, rate: int, random: Generator) -> np.ndarray:
    """A short recording is looped."""
    frames = math.ceil(length * recording.rate / rate)
    start = int(random.integers(max(0, recording.frames - frames) + 1))
    looped = np.resize(recording.read(start, min(start + frames, recording.frames)), frames)
    return fit_length(resample(looped, recording.rate, rate), length)
