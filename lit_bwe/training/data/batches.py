"""Data sets whose items are whole batches. Each depends on its number alone, so workers and resuming change nothing."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch.utils.data import Dataset

from lit_bwe.audio import NARROW_TO_WIDE, Rates, fit_length
from lit_bwe.channels import Channel
from lit_bwe.training.data.recordings import Utterance

Batch = dict[str, Any]


@dataclass
class Utterances(Dataset[Batch]):
    """One utterance, or its first `seconds`, in each batch. Numbers past the end give a batch with no samples."""

    items: Sequence[tuple[Utterance, Channel]]
    rates: Rates
    seconds: float | None = None
    examples: Collection[Utterance] = ()

    def __getitem__(self, number: int) -> Batch:
        if number >= len(self.items):
            return stack([row(np.zeros(0, np.float32), np.zeros(0, np.float32), 0)])
        utterance, channel = self.items[number]
        if utterance.call:
            count = int(min(utterance.seconds, self.seconds or math.inf) * self.rates.input)
            narrow, wide = utterance.recorded_pair(0, count, self.rates)
        else:
            narrow, wide = channel.pair(utterance.resampled(self.rates.output, self.seconds), self.rates)
        batch = stack([row(narrow, fit_length(wide, self.rates.to_output(len(narrow))), bandwidth(wide, self.rates))])
        names = {"channel": channel.label, "speaker": utterance.speaker, "utterance": utterance.name}
        return batch | names | {"is_example": utterance in self.examples}


def bandwidth(speech: np.ndarray, rates: Rates = NARROW_TO_WIDE) -> float:
    """The frequency above which speech at `rates.output` has lost its sound to a filter or a codec."""
    size, edge = round(0.016 * rates.output), rates.input / 2
    frames = fit_length(speech, max(size, len(speech) // size * size)).reshape(-1, size)
    power = np.square(np.abs(np.fft.rfft(frames * np.hanning(size)))).mean(0)
    hertz = np.fft.rfftfreq(size, 1 / rates.output)
    above_edge = power[(hertz > edge + 300) & (hertz < edge + 2300)]
    return float(hertz[power >= np.median(above_edge) / 100][-1])


def row(narrow: np.ndarray, wide: np.ndarray, bandwidth: float) -> Batch:
    return {"narrow": narrow, "wide": wide, "bandwidth": np.float32(bandwidth)}


def stack(rows: list[Batch]) -> Batch:
    return {key: np.stack([each[key] for each in rows]) for key in rows[0]}
