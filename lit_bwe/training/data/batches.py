"""Data sets whose items are whole batches. Each depends on its number alone, so workers and resuming change nothing."""

import logging
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.random import Generator
from torch.utils.data import Dataset, DistributedSampler

from lit_bwe.audio import NARROW_RATE, WIDE_RATE, fit_length, resample
from lit_bwe.channels import Channel
from lit_bwe.errors import UserError
from lit_bwe.training.data.augmentation import Augmentation, pair_without_speech
from lit_bwe.training.data.corpus import Utterance

logger = logging.getLogger(__name__)

Batch = dict[str, Any]
LEAD_IN = (800, 1600)  # 100 to 200 ms for the codec to settle, which also moves its frames against the clip
LEAD_OUT = 160
REDRAWS = 8


@dataclass
class Clips(Dataset[Batch]):
    """An endless series of random clips, each coded afresh. `length` is in samples at 8 kHz.

    Besides `narrow`, `wide` and `bandwidth`, a batch has `has_speech`, and `intact`: `narrow` without line faults.
    """

    utterances: Sequence[Utterance]
    weights: np.ndarray
    channels: Mapping[Channel, float]
    length: int
    batch_size: int
    seed: int
    augmentation: Augmentation | None = None

    def __post_init__(self) -> None:
        self._limits = np.cumsum(self.weights)

    def __getitem__(self, number: int) -> Batch:
        return stack([self.clip(np.random.default_rng([self.seed, number, row])) for row in range(self.batch_size)])

    def clip(self, random: Generator) -> Batch:
        channel, change = draw_channel(self.channels, random), self.augmentation
        lead = int(random.integers(*LEAD_IN))
        wide = self._excerpt(channel, lead, random)
        if change and random.random() < change.talker_change:
            cut = random.integers(len(wide))
            wide[cut:] = self._excerpt(channel, lead, random)[cut:]
        limit, has_speech = bandwidth(wide), not change or random.random() >= change.no_speech
        if not has_speech:
            sent, wide = pair_without_speech(len(wide), channel, random)
        else:
            sent, wide = change.pair(wide, channel, random) if change else (channel.downsample(wide), wide)
        heard = {line: line.transmit(sent)[lead : lead + self.length] for line in {channel, channel.intact}}
        target = wide[2 * lead : 2 * (lead + self.length)]
        if not has_speech:  # a codec turns noise down, and a model that learnt to undo that would raise uncoded noise
            target = target * min(1, heard[channel].std() / (sent[lead : lead + self.length].std() + 1e-9))
        return _row(heard[channel], target, limit) | {"intact": heard[channel.intact], "has_speech": has_speech}

    def _excerpt(self, channel: Channel, lead: int, random: Generator) -> np.ndarray:
        """Damage deep inside a file shows only now, and should not end a long run."""
        for _ in range(REDRAWS):
            try:
                return self._draw(channel, lead, random)
            except UserError as error:
                logger.warning("%s; drawing another clip", error)
        return self._draw(channel, lead, random)

    def _draw(self, channel: Channel, lead: int, random: Generator) -> np.ndarray:
        utterance = self.utterances[np.searchsorted(self._limits, random.random() * self._limits[-1])]
        rate = utterance.rate * (self.augmentation.draw_speed(random) if self.augmentation else 1)
        scale, length = rate / NARROW_RATE, lead + self.length + LEAD_OUT
        start = int(random.integers(max(0, utterance.frames - round(self.length * scale)) + 1)) - round(lead * scale)
        wide = resample(utterance.read(start, start + math.ceil(length * scale)), rate, WIDE_RATE)
        return fit_length(wide, 2 * length) * np.float32(_gain(utterance, channel) if channel.sets_level else 1)


@dataclass
class Utterances(Dataset[Batch]):
    """One utterance, or its first `seconds`, in each batch. Numbers past the end give a batch with no samples."""

    items: Sequence[tuple[Utterance, Channel]]
    seconds: float | None = None
    examples: Collection[Utterance] = ()

    def __getitem__(self, number: int) -> Batch:
        if number >= len(self.items):
            return stack([_row(np.zeros(0, np.float32), np.zeros(0, np.float32), WIDE_RATE / 2)])
        utterance, channel = self.items[number]
        narrow, wide = channel.pair(utterance.wideband(self.seconds))
        batch = stack([_row(narrow, fit_length(wide, 2 * len(narrow)), bandwidth(wide))])
        names = {"channel": channel.label, "speaker": utterance.speaker, "utterance": utterance.name}
        return batch | names | {"is_example": utterance in self.examples}


class BatchNumbers(DistributedSampler[int]):
    """Deals `count` batch numbers to each process, from the turn that `start` gives when an epoch begins.

    Lightning leaves a `DistributedSampler` in place, where its own would repeat items to even out the processes.
    """

    def __init__(self, count: int, rank: int, processes: int, start: Callable[[], int] = int) -> None:
        self.count, self.rank, self.num_replicas, self.start, self.shuffle = count, rank, processes, start, False

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[int]:
        start = self.start()
        yield from (turn * self.num_replicas + self.rank for turn in range(start, start + self.count))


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


def bandwidth(wide: np.ndarray) -> float:
    """The frequency above which a recording has lost its sound to a filter or a codec."""
    size = 256
    frames = fit_length(wide, max(size, len(wide) // size * size)).reshape(-1, size)
    power = np.square(np.abs(np.fft.rfft(frames * np.hanning(size)))).mean(0)
    hertz = np.fft.rfftfreq(size, 1 / WIDE_RATE)
    return float(hertz[power >= np.median(power[(hertz > 4300) & (hertz < 6300)]) / 100][-1])


def stack(rows: list[Batch]) -> Batch:
    return {key: np.stack([row[key] for row in rows]) for key in rows[0]}


def _row(narrow: np.ndarray, wide: np.ndarray, limit: float) -> Batch:
    return {"narrow": narrow, "wide": wide, "bandwidth": np.float32(limit)}


@lru_cache(1 << 16)
def _gain(utterance: Utterance, channel: Channel) -> float:
    return channel.gain(utterance.wideband())
