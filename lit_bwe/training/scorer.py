"""Feeds the scorer during validation and testing, on spare cores and over all processes."""

import hashlib
from concurrent.futures import Future
from typing import TypeVar

import numpy as np
import torch

from lit_bwe.evaluation.metrics import STANDARD
from lit_bwe.evaluation.results import BASELINE, REFERENCE, Evaluation, ModelSummary
from lit_bwe.evaluation.scoring import Outputs, assemble
from lit_bwe.evaluation.statistics import mean
from lit_bwe.evaluation.workers import lasting_pool, release
from lit_bwe.inference import Enhancer, upsampler
from lit_bwe.training.data.batches import Batch

MOST_PENDING = 64
Item = TypeVar("Item")

# An input's scores never change, so later validations and runs in this process reuse them.
_input_scores: dict[bytes, dict[str, float]] = {}


class Scorer:
    """One pass over a split: `add` each batch, then `finish`."""

    def __init__(self, label: str, enhancer: Enhancer, workers: int) -> None:
        self.label, self.enhancer, self.pool = label, enhancer, lasting_pool(workers)
        self.pending: list[tuple[int, bytes, Future[Outputs]]] = []

    def add(self, place: int, batch: Batch) -> np.ndarray:
        """Returns the model's output as a user would get it. `place` orders the batches of all processes."""
        narrow, reference = (batch[key][0].float().cpu().numpy() for key in ("narrow", "wide"))
        rates = self.enhancer.rates
        signals = {REFERENCE: reference, BASELINE: upsampler(rates)(narrow)}
        outputs = Outputs(batch["channel"], batch["speaker"], batch["utterance"], batch["is_example"], signals)
        estimate = outputs.enhance(self.label, lambda: self.enhancer(narrow))
        if batch["narrow"].device.type != "cpu":  # the processor's time says nothing about the speed there
            outputs.busy.clear()
        digest = hashlib.sha256(narrow.tobytes() + reference.tobytes()).digest()
        if digest in _input_scores:
            outputs.values[BASELINE] = _input_scores[digest]
        self.pending.append((place, digest, self.pool.submit(outputs.scored, STANDARD, rates)))
        if len(self.pending) > MOST_PENDING:  # waiting audio takes memory
            self.pending[-MOST_PENDING][2].result()
        return estimate

    def finish(self, data: str) -> Evaluation:
        """Every process gets the same result."""
        _input_scores.update((digest, job.result().values[BASELINE]) for _, digest, job in self.pending)
        release(self.pool)
        scored = gathered([(place, job.result()) for place, _, job in self.pending])
        model = ModelSummary(self.label, self.enhancer.parameters, self.enhancer.macs_per_second)
        models = {BASELINE: ModelSummary(BASELINE, 0, 0), self.label: model}
        return assemble(data, models, scored, STANDARD, self.enhancer.rates)


def gathered(placed: list[tuple[int, Item]]) -> list[Item]:
    """The items of all processes, in the order of their places."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        lists: list[list[tuple[int, Item]]] = [[] for _ in range(torch.distributed.get_world_size())]
        torch.distributed.all_gather_object(lists, placed)
        placed = [each for one in lists for each in one]
    return [item for _, item in sorted(placed, key=lambda each: each[0])]


def curves(evaluation: Evaluation, stage: str) -> dict[str, float]:
    """The values to log: `val/pesq_nb/amr-4.75`, its mean over channels `val/pesq_nb`, and `val_input/...`."""
    values: dict[str, float] = {}
    groups = evaluation.groups()
    for name in evaluation.metrics:
        for model in evaluation.models:
            key = f"{stage}_input/{name}" if model == BASELINE else f"{stage}/{name}"
            means = {
                f"{key}/{channel}": mean(score.values[name] for score in scores)
                for (channel, label), scores in groups.items()
                if label == model
            }
            values |= {key: float(np.mean(list(means.values()))), **means}
    values[f"{stage}/failed"] = sum(score.failed for score in evaluation.scores if score.model != BASELINE)
    return values
