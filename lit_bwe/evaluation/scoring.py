"""Scoring models over a corpus and channels, or anyone's files against their references."""

import logging
import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TypeVar

import numpy as np

from lit_bwe import audio, inference
from lit_bwe.channels import Channel
from lit_bwe.errors import UserError
from lit_bwe.evaluation.metrics import SHORTEST_SECONDS, STANDARD, score
from lit_bwe.evaluation.results import BASELINE, REFERENCE, Evaluation, Example, ModelSummary, Score
from lit_bwe.evaluation.speakers import speaker_of
from lit_bwe.evaluation.workers import worker_pool
from lit_bwe.progress import collect, cores

logger = logging.getLogger(__name__)

ESTIMATE = "estimate"
EXAMPLES = 3
EXAMPLE_LENGTH = 10 * audio.WIDE_RATE
Item = TypeVar("Item")


@dataclass(frozen=True)
class Task:
    """One reference through one channel and each of `models`. `estimates` are ready-made files for it."""

    path: Path
    name: str
    channel: Channel | None
    models: dict[str, str]
    estimates: list[Path] | None
    metrics: Sequence[str]
    is_example: bool


@dataclass
class Outcome:
    scores: list[Score] = field(default_factory=list)
    example: Example | None = None
    busy: dict[str, float] = field(default_factory=dict)  # processor seconds in each model
    notices: list[str] = field(default_factory=list)


def evaluate(
    data: Path,
    channels: Sequence[Channel],
    models: Sequence[str] = (),
    estimates: Path | None = None,
    metrics: Sequence[str] = STANDARD,
    workers: int | None = None,
) -> Evaluation:
    """Scores plain upsampling and `models` on each file in `data` through each channel.

    `estimates` is a folder of finished files, named like those in `data`, to score as well. They came through the one
    channel given, or through an unknown one if none is.
    """
    if estimates and len(channels) > 1:
        raise UserError("a folder of estimates came through one channel; name that one, or none")
    paths = audio.find_audio(data)
    ready = by_stem(estimates) if estimates else None
    if ready is not None and not any(stem_below(path, data) in ready for path in paths):
        raise UserError(f"no file in {estimates} has the name and subfolder of one in {data}")
    sources = labelled([BASELINE, *models]) if channels else {}
    examples = set(spread(paths, EXAMPLES))
    lines: Sequence[Channel | None] = channels or [None]
    tasks = [
        Task(
            path,
            path.relative_to(data).as_posix(),
            channel,
            sources,
            None if ready is None else ready[stem_below(path, data)],
            metrics,
            path in examples,
        )
        for channel in lines
        for path in paths
    ]
    pool = worker_pool(min(workers or cores(), len(tasks)))
    try:
        facts = dict(zip(sources, pool.map(_facts, sources.values()), strict=True))
        outcomes = _run_all(pool, tasks)
    finally:
        pool.shutdown(cancel_futures=True)

    scores = [score for outcome in outcomes for score in outcome.scores]
    for label in facts:
        seconds = sum(score.seconds for score in scores if score.model == label)
        busy = sum(outcome.busy.get(label, 0) for outcome in outcomes)
        facts[label] = replace(facts[label], speed=seconds / busy if busy else None)
    if estimates:
        facts[ESTIMATE] = ModelSummary(str(estimates))
    return Evaluation(str(data), facts, scores, [outcome.example for outcome in outcomes if outcome.example])


def spread(items: Sequence[Item], count: int) -> list[Item]:
    """At most `count` items, evenly spaced, so that a sorted corpus gives many speakers."""
    count = min(count, len(items))
    return [items[(2 * place + 1) * len(items) // (2 * count)] for place in range(count)]


def _run_all(pool: Executor, tasks: list[Task]) -> list[Outcome]:
    outcomes = collect("Scoring", pool.map(_run, tasks), len(tasks))
    for notice in dict.fromkeys(notice for outcome in outcomes for notice in outcome.notices):
        logger.warning("%s", notice)
    return outcomes


def _run(task: Task) -> Outcome:
    outcome = Outcome()
    channel = task.channel.label if task.channel else "unknown"
    signals: dict[str, np.ndarray] = {}
    try:
        signals[REFERENCE] = read_reference(task.path)
        if task.channel:
            narrow, signals[REFERENCE] = task.channel.pair(signals[REFERENCE])
        for label, source in task.models.items():
            enhancer = _load(source)
            start = time.process_time()
            signals[label] = enhancer(narrow)
            outcome.busy[label] = time.process_time() - start
        if task.estimates is not None:
            signals[ESTIMATE] = _read_estimate(task, len(signals[REFERENCE]), outcome.notices.append)
    except UserError as error:
        outcome.notices.append(f"{error}; it counts as failed")

    seconds = len(signals.get(REFERENCE, [])) / audio.WIDE_RATE
    failed = dict.fromkeys(task.metrics, math.nan)
    for label in [*task.models, *([] if task.estimates is None else [ESTIMATE])]:
        values = score(signals[REFERENCE], signals[label], task.metrics) if label in signals else failed
        outcome.scores.append(Score(label, channel, speaker_of(task.path), task.name, seconds, values))
    if task.is_example and signals:
        outcome.example = Example(channel, task.name, {label: x[:EXAMPLE_LENGTH] for label, x in signals.items()})
    return outcome


def read_reference(path: Path) -> np.ndarray:
    samples, rate = audio.read(path)
    if len(samples) < SHORTEST_SECONDS * rate or not samples.any():
        raise UserError(f"{path} is silent or shorter than {SHORTEST_SECONDS} s")
    if rate < audio.WIDE_RATE:
        raise UserError(f"{path} is sampled at {rate} Hz, so it is no wideband reference")
    return audio.resample(samples.mean(1), rate, audio.WIDE_RATE)


def _read_estimate(task: Task, length: int, notify: Callable[[str], None]) -> np.ndarray:
    if not task.estimates or len(task.estimates) > 1:
        raise UserError(f"{task.path} has {len(task.estimates or [])} estimates of its name, not one")
    estimate = audio.read_mono(task.estimates[0], audio.WIDE_RATE)
    excess = (len(estimate) - length) / audio.WIDE_RATE
    if abs(excess) > 0.1:
        notify(f"{task.estimates[0]} differs in length from its reference by {excess:+.2f} s; it is cut or padded")
    return audio.fit_length(estimate, length)


@cache
def _load(source: str) -> inference.Enhancer:
    return inference.load(source, threads=1)


def _facts(source: str) -> ModelSummary:
    return ModelSummary(source, _load(source).parameters, _load(source).macs_per_second)


def labelled(sources: Sequence[str]) -> dict[str, str]:
    """Short labels, such as `my-run/best` for a checkpoint in a run folder, where those are distinct."""
    labels = {}
    for source in sources:
        path = Path(source)
        in_run = path.parent.name == "checkpoints"
        labels[source] = f"{path.absolute().parents[1].name}/{path.stem}" if in_run else path.stem
    uses = Counter([*labels.values(), REFERENCE, ESTIMATE])
    return {label if uses[label] == 1 else source: source for source, label in labels.items()}


def stem_below(path: Path, folder: Path) -> Path:
    return path.relative_to(folder).with_suffix("")


def by_stem(folder: Path) -> dict[Path, list[Path]]:
    files = defaultdict(list)
    for path in audio.find_audio(folder):
        files[stem_below(path, folder)].append(path)
    return files
