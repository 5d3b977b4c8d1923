"""Comparing models and anyone's finished files on a folder of references."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from lit_bwe import audio, inference
from lit_bwe.audio import Rates
from lit_bwe.channels import Channel
from lit_bwe.errors import UserError
from lit_bwe.evaluation.folders import match_folders, read_reference
from lit_bwe.evaluation.metrics import STANDARD
from lit_bwe.evaluation.results import BASELINE, REFERENCE, Evaluation, ModelSummary
from lit_bwe.evaluation.scoring import EXAMPLES, Outputs, assemble, spread
from lit_bwe.evaluation.speakers import speaker_of
from lit_bwe.evaluation.systems import choose_rates, name_systems
from lit_bwe.evaluation.workers import worker_pool
from lit_bwe.progress import collect, cores

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Task:
    path: Path
    outputs: Outputs
    channel: Channel | None
    estimates: dict[str, list[Path]]


def evaluate(
    data: Path,
    channels: Sequence[Channel],
    models: Sequence[str] = (),
    estimates: Sequence[str] = (),
    metrics: Sequence[str] = STANDARD,
    workers: int | None = None,
) -> Evaluation:
    if estimates and len(channels) > 1:
        raise UserError("a folder of estimates came through one channel; name that one, or none")
    paths = audio.find_audio(data)
    sources, folders = name_systems([BASELINE, *models] if channels else [], estimates)
    ready = {label: match_folders(data, Path(folder)) for label, folder in folders.items()}
    examples = set(spread(paths, EXAMPLES))
    lines: Sequence[Channel | None] = channels or [None]
    tasks = [
        Task(
            path,
            Outputs(
                line.label if line else "unknown", speaker_of(path), path.relative_to(data).as_posix(), path in examples
            ),
            line,
            {label: files[path] for label, files in ready.items()},
        )
        for line in lines
        for path in paths
    ]
    pool = worker_pool(min(workers or cores(), len(tasks)))
    try:
        described = dict(zip(sources, pool.map(_describe, sources.values()), strict=True))
        own = {label: rates for label, (_, rates) in described.items() if label != BASELINE}
        rates = choose_rates(None, own, paths, False)
        results = collect("Scoring", pool.map(partial(_run, sources, metrics, rates), tasks), len(tasks))
    finally:
        pool.shutdown(cancel_futures=True)
    for notice in dict.fromkeys(notice for _, notices in results for notice in notices):
        logger.warning("%s", notice)
    systems = {label: model for label, (model, _) in described.items()}
    systems |= {label: ModelSummary(folder) for label, folder in folders.items()}
    return assemble(str(data), systems, [outputs for outputs, _ in results], metrics, rates)


def _run(sources: dict[str, str], metrics: Sequence[str], rates: Rates, task: Task) -> tuple[Outputs, list[str]]:
    outputs, notices = task.outputs, []
    try:
        reference = read_reference(task.path, rates)
        if task.channel:
            narrow, reference = task.channel.pair(reference, rates)
        outputs.signals[REFERENCE] = reference
        for label, source in sources.items():
            outputs.enhance(label, inference.upsampler(rates) if source == BASELINE else _load(source), narrow)
        for label, files in task.estimates.items():
            if len(files) != 1:
                raise UserError(f"{task.path} has {len(files)} estimates of its name, not one")
            outputs.signals[label] = audio.fit_length(audio.read_mono(files[0], rates.output), len(reference))
    except UserError as error:
        notices.append(f"{error}; it counts as failed")
    return outputs.scored(metrics, rates), notices


@cache
def _load(source: str) -> inference.Enhancer:
    return inference.load(source, threads=1)


def _describe(source: str) -> tuple[ModelSummary, Rates]:
    enhancer = _load(source)
    return ModelSummary(source, enhancer.parameters, enhancer.macs_per_second), enhancer.rates
