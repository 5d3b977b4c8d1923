"""Scores a model's output during validation and testing, on spare cores and over all processes."""

import hashlib
import time
from concurrent.futures import Future
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch

from lit_bwe import inference
from lit_bwe.audio import NARROW_RATE
from lit_bwe.evaluation.metrics import score
from lit_bwe.evaluation.results import BASELINE, REFERENCE, Evaluation, Example, ModelSummary, Score
from lit_bwe.evaluation.scoring import EXAMPLE_LENGTH
from lit_bwe.evaluation.statistics import mean
from lit_bwe.evaluation.workers import worker_pool
from lit_bwe.models.base import Model
from lit_bwe.models.registry import model_label
from lit_bwe.training.data.batches import Batch

MOST_PENDING = 64
Item = TypeVar("Item")

# An input's scores never change, so later validations and runs in this process reuse them.
_input_scores: dict[bytes, dict[str, float]] = {}


@dataclass
class Row:
    place: int
    batch: Batch  # only its names
    seconds: float
    output: Future[dict[str, float]]
    input: Future[dict[str, float]] | None
    digest: bytes


class Scorer:
    """One pass over a split: `add` each batch, then `finish`."""

    def __init__(self, model: Model, workers: int) -> None:
        self.label = model_label(model)
        self.enhancer, self.upsample = inference.from_model(model), inference.load(BASELINE)
        self.pool = worker_pool(workers)
        self.rows: list[Row] = []
        self.examples: list[tuple[int, Example]] = []
        self.busy = 0.0

    def add(self, place: int, batch: Batch) -> np.ndarray:
        """Returns the model's output as a user would get it. `place` orders the batches of all processes."""
        narrow, reference = (batch[key][0].float().cpu().numpy() for key in ("narrow", "wide"))
        start = time.process_time()
        estimate = self.enhancer(narrow)
        self.busy += time.process_time() - start
        upsampled = self.upsample(narrow)

        digest = hashlib.sha256(narrow.tobytes() + reference.tobytes()).digest()
        baseline = None if digest in _input_scores else self.pool.submit(score, reference, upsampled)
        names = {key: batch[key] for key in ("channel", "speaker", "utterance")}
        output = self.pool.submit(score, reference, estimate)
        self.rows.append(Row(place, names, len(narrow) / NARROW_RATE, output, baseline, digest))
        if len(self.rows) > MOST_PENDING:  # waiting audio takes memory
            self.rows[-MOST_PENDING].output.result()
        if batch["is_example"]:
            signals = {REFERENCE: reference, BASELINE: upsampled, self.label: estimate}
            cut = {label: signal[:EXAMPLE_LENGTH] for label, signal in signals.items()}
            self.examples.append((place, Example(batch["channel"], batch["utterance"], cut)))
        return estimate

    def finish(self, data: str, on_cpu: bool) -> Evaluation:
        """Every process gets the same result."""
        scores = []
        for row in self.rows:
            if row.input:
                _input_scores[row.digest] = row.input.result()
            for label, values in ((BASELINE, _input_scores[row.digest]), (self.label, row.output.result())):
                scores.append((row.place, Score(label, seconds=row.seconds, values=values, **row.batch)))
        self.pool.shutdown()
        speed = sum(row.seconds for row in self.rows) / self.busy if on_cpu and self.busy else None
        facts = ModelSummary(self.label, self.enhancer.parameters, self.enhancer.macs_per_second, speed)
        models = {BASELINE: ModelSummary(BASELINE, 0, 0), self.label: facts}
        return Evaluation(data, models, gathered(scores), gathered(self.examples))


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
