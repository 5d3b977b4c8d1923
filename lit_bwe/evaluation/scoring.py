"""The scorer behind `evaluate`, validation and testing."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self, TypeVar

import numpy as np

from lit_bwe.audio import Rates
from lit_bwe.evaluation.metrics import score
from lit_bwe.evaluation.results import REFERENCE, Evaluation, Example, ModelSummary, Score

EXAMPLES = 3
EXAMPLE_SECONDS = 10
Item = TypeVar("Item")


@dataclass
class Outputs:
    """One utterance through one channel. `signals` has its reference, and each system's estimate under its label."""

    channel: str
    speaker: str
    utterance: str
    is_example: bool
    signals: dict[str, np.ndarray] = field(default_factory=dict)
    values: dict[str, dict[str, float]] = field(default_factory=dict)
    busy: dict[str, float] = field(default_factory=dict)  # processor seconds in each model
    seconds: float = 0

    def enhance(self, label: str, run: Callable[[], np.ndarray]) -> np.ndarray:
        start = time.process_time()
        self.signals[label] = run()
        self.busy[label] = time.process_time() - start
        return self.signals[label]

    def scored(self, metrics: Sequence[str], rates: Rates) -> Self:
        """With `values` for each estimate that had none, and with no more audio than an example needs."""
        reference = self.signals.get(REFERENCE, np.zeros(0))
        new = (label for label in self.signals if label not in (REFERENCE, *self.values))
        values = self.values | {label: score(reference, self.signals[label], metrics, rates) for label in new}
        kept = {label: x[: EXAMPLE_SECONDS * rates.output] for label, x in self.signals.items() if self.is_example}
        return replace(self, signals=kept, values=values, seconds=len(reference) / rates.output)


def assemble(
    data: str, models: dict[str, ModelSummary], scored: Sequence[Outputs], metrics: Sequence[str], rates: Rates
) -> Evaluation:
    """An utterance that a model has no values for counts as failed."""
    failed = dict.fromkeys(metrics, math.nan)
    scores = [
        Score(label, each.channel, each.speaker, each.utterance, each.seconds, each.values.get(label, failed))
        for each in scored
        for label in models
    ]
    examples = [Example(each.channel, each.utterance, each.signals) for each in scored if each.signals]
    timed = {label: replace(model, speed=_speed(label, scored)) for label, model in models.items()}
    return Evaluation(data, timed, scores, examples, rates)


def _speed(label: str, scored: Sequence[Outputs]) -> float | None:
    busy = sum(each.busy.get(label, 0) for each in scored)
    return sum(each.seconds for each in scored) / busy if busy else None


def spread(items: Sequence[Item], count: int) -> list[Item]:
    """At most `count` items, evenly spaced, so that a sorted corpus gives many speakers."""
    count = min(count, len(items))
    return [items[(2 * place + 1) * len(items) // (2 * count)] for place in range(count)]
