"""An endless series of random training clips, each coded afresh."""

import logging
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from numpy.random import Generator
from torch.utils.data import Dataset

from lit_bwe.audio import WIDE_RATE, Rates, fit_length, resample
from lit_bwe.channels import Channel, expand
from lit_bwe.errors import UserError
from lit_bwe.training.data.augmentation import Augmentation
from lit_bwe.training.data.batches import Batch, bandwidth, row, stack
from lit_bwe.training.data.recordings import Utterance
from lit_bwe.training.data.sounds import without_speech
from lit_bwe.training.data.surroundings import Surroundings

logger = logging.getLogger(__name__)

LEAD_IN = (0.1, 0.2)  # seconds for the codec to settle, which also moves its frames against the clip
LEAD_OUT = 0.02
REDRAWS = 8


@dataclass
class Clips(Dataset[Batch]):
    """Each item is a whole batch. `length` is in input samples."""

    utterances: Sequence[Utterance]
    weights: np.ndarray
    channels: Mapping[Channel, float]
    rates: Rates
    length: int
    batch_size: int
    seed: int
    augmentation: Augmentation | None = None
    surroundings: Surroundings = field(default_factory=Surroundings)

    def __post_init__(self) -> None:
        self._limits = np.cumsum(self.weights)

    def __getitem__(self, number: int) -> Batch:
        return stack([self.clip(np.random.default_rng([self.seed, number, row])) for row in range(self.batch_size)])

    def clip(self, random: Generator) -> Batch:
        """Damage deep inside a file shows only now, and should not end a long run."""
        for _ in range(REDRAWS):
            try:
                return self._clip(random)
            except UserError as error:
                logger.warning("%s; drawing another clip", error)
        return self._clip(random)

    def _clip(self, random: Generator) -> Batch:
        rates, change = self.rates, self.augmentation
        line = draw_channel(self.channels, random).at(rates.input)
        shortest, longest = (round(seconds * rates.input / rates.period) for seconds in LEAD_IN)
        lead = rates.period * int(random.integers(shortest, longest))
        target = self._speech(line, lead, random)
        if change and random.random() < change.talker_change:
            cut = random.integers(len(target))
            target[cut:] = self._speech(line, lead, random)[cut:]
        has_speech = not change or random.random() >= change.no_speech
        limit = bandwidth(target, rates) if has_speech else rates.output / 2
        if not has_speech:
            sound, target = without_speech(len(target), rates.output, random)
            sent = line.send(sound, rates.output)
        elif change:
            sound, target = change.scene(target, rates.output, self.surroundings, random, line.sets_level)
            sent = change.send(sound, rates.output, line, random)
        else:
            sent = line.send(target, rates.output)
        narrow = self._cropped(line.transmit(sent), line, lead)
        if not has_speech:  # a codec turns noise down, and a model that learnt to undo that would raise uncoded noise
            target = target * min(1, narrow.std() / (self._cropped(sent, line, lead).std() + 1e-9))
        return row(narrow, target[rates.to_output(lead) :][: rates.to_output(self.length)], limit)

    def _cropped(self, samples: np.ndarray, line: Channel, lead: int) -> np.ndarray:
        return resample(samples, line.rate, self.rates.input)[lead : lead + self.length]

    def _utterance(self, random: Generator) -> Utterance:
        return self.utterances[np.searchsorted(self._limits, random.random() * self._limits[-1])]

    def _speech(self, line: Channel, lead: int, random: Generator) -> np.ndarray:
        utterance = self._utterance(random)
        rate = utterance.rate * (self.augmentation.draw_speed(random) if self.augmentation else 1)
        scale, length = rate / self.rates.input, lead + self.length + round(LEAD_OUT * self.rates.input)
        start = int(random.integers(max(0, utterance.frames - round(self.length * scale)) + 1)) - round(lead * scale)
        frames = utterance.read(start, start + math.ceil(length * scale))
        speech = fit_length(resample(frames, rate, self.rates.output), self.rates.to_output(length))
        return speech * np.float32(_gain(utterance, line) if line.sets_level else 1)


class RecordedClips(Clips):
    """Clips of real calls, as they are."""

    def _clip(self, random: Generator) -> Batch:
        utterance = self._utterance(random)
        spare = max(0, utterance.frames - round(self.length * utterance.rate / self.rates.input))
        narrow, wide = utterance.recorded_pair(int(random.integers(spare + 1)), self.length, self.rates)
        return row(narrow, wide, bandwidth(wide, self.rates))


def channel_weights(channels: str | list[str] | dict[str, float]) -> dict[Channel, float]:
    """A group such as `amr` shares its weight among its members."""
    if not isinstance(channels, dict):
        channels = dict.fromkeys([channels] if isinstance(channels, str) else channels, 1.0)
    if any(weight < 0 for weight in channels.values()) or not sum(channels.values()):
        raise UserError("data.channels needs a channel with a weight above zero, and none below")
    weights: dict[Channel, float] = {}
    for label, weight in channels.items():
        members = expand([label])
        for member in members:
            weights[member] = weights.get(member, 0) + weight / len(members)
    return {channel: weight for channel, weight in weights.items() if weight}


def draw_channel(channels: Mapping[Channel, float], random: Generator) -> Channel:
    weights = np.array(list(channels.values()))
    return list(channels)[random.choice(len(weights), p=weights / weights.sum())]


def draw_weights(utterances: Sequence[Utterance], speaker_exponent: float, emphasis: Mapping[str, float]) -> np.ndarray:
    """A speaker's share grows as their minutes to the power `speaker_exponent`, times any emphasis on their folder."""
    seconds: dict[str, float] = defaultdict(float)
    for utterance in utterances:
        seconds[utterance.speaker] += utterance.seconds
    return np.array(
        [
            each.seconds
            * seconds[each.speaker] ** (speaker_exponent - 1)
            * math.prod(factor for word, factor in emphasis.items() if word.lower() in each.name.lower())
            for each in utterances
        ]
    )


@lru_cache(1 << 16)
def _gain(utterance: Utterance, channel: Channel) -> float:
    return channel.gain(utterance.resampled(WIDE_RATE))
