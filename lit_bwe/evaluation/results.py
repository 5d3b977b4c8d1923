"""An evaluation's results."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from lit_bwe.audio import NARROW_TO_WIDE, Rates
from lit_bwe.dsp.alignment import Alignment
from lit_bwe.evaluation.statistics import Interval, interval

BASELINE = "upsample"  # the model whose output is its input, resampled
REFERENCE = "reference"
INPUT = "input"


@dataclass(frozen=True)
class Score:
    """One utterance through one channel and one model. `values` has NaN where a metric failed."""

    model: str
    channel: str
    speaker: str
    utterance: str
    seconds: float
    values: dict[str, float]

    @property
    def failed(self) -> bool:
        return any(map(math.isnan, self.values.values()))


@dataclass(frozen=True)
class ModelSummary:
    """`speed` is in seconds of audio per second of one core, measured while scoring. None means unknown."""

    source: str
    parameters: int | None = None
    macs_per_second: float | None = None
    speed: float | None = None


@dataclass(frozen=True)
class Example:
    """One utterance at the evaluation's output rate, under `REFERENCE` and under each model's label."""

    channel: str
    utterance: str
    signals: dict[str, np.ndarray]


@dataclass
class Evaluation:
    data: str
    models: dict[str, ModelSummary]
    scores: list[Score]
    examples: list[Example] = field(default_factory=list)
    rates: Rates = NARROW_TO_WIDE
    baseline: str | None = None  # the model that `differences` are taken from
    alignments: dict[str, dict[str, Alignment]] = field(default_factory=dict)  # by estimate or `INPUT`, and utterance
    notes: list[str] = field(default_factory=list)  # what a reader of the figures must know

    @property
    def channels(self) -> list[str]:
        return list(dict.fromkeys(score.channel for score in self.scores))

    @property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys(name for score in self.scores for name in score.values))

    def groups(self) -> dict[tuple[str, str], list[Score]]:
        """The scores of each (channel, model)."""
        groups = defaultdict(list)
        for score in self.scores:
            groups[score.channel, score.model].append(score)
        return dict(groups)

    def summary(self) -> dict[tuple[str, str], dict[str, Interval]]:
        """Each metric's mean over utterances, for each (channel, model)."""
        return {
            key: {name: interval(score.values[name] for score in scores) for name in scores[0].values}
            for key, scores in self.groups().items()
        }

    def differences(self) -> dict[tuple[str, str], dict[str, Interval]]:
        """Like `summary`, for each model less the baseline, over the utterances where both have a value."""
        base = {(score.channel, score.utterance): score.values for score in self.scores if score.model == self.baseline}
        return {
            (channel, model): {
                name: interval(score.values[name] - base[channel, score.utterance][name] for score in scores)
                for name in scores[0].values
            }
            for (channel, model), scores in self.groups().items()
            if base and model != self.baseline
        }
