"""Comparing models, and anyone's finished files, on a folder of references."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

from lit_bwe import audio, inference
from lit_bwe.audio import Rates
from lit_bwe.channels import Channel
from lit_bwe.dsp.alignment import Alignment
from lit_bwe.errors import UserError, unknown
from lit_bwe.evaluation import recordings
from lit_bwe.evaluation.folders import match_folders, read_reference
from lit_bwe.evaluation.metrics import STANDARD
from lit_bwe.evaluation.received import Received
from lit_bwe.evaluation.results import BASELINE, INPUT, REFERENCE, Evaluation, ModelSummary
from lit_bwe.evaluation.scoring import EXAMPLES, Outputs, assemble, spread
from lit_bwe.evaluation.speakers import speaker_of, spoken_by
from lit_bwe.evaluation.systems import choose_rates, name_systems
from lit_bwe.evaluation.workers import worker_pool
from lit_bwe.progress import collect

logger = logging.getLogger(__name__)


@dataclass
class Task:
    """One reference through one channel. `files` has the matches of each estimate's label, and those of `INPUT`."""

    path: Path
    channel: Channel | None
    files: dict[str, list[Path]]
    outputs: Outputs
    alignments: dict[str, Alignment] = field(default_factory=dict)
    flaws: list[tuple[str, str]] = field(default_factory=list)  # each with its label
    notices: list[str] = field(default_factory=list)

    def file(self, label: str) -> Path:
        if len(self.files[label]) != 1:
            raise UserError(f"it has {len(self.files[label])} files of that name, not one")
        return self.files[label][0]

    @contextmanager
    def may_fail(self, label: str) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            self.notices.append(f"{label} counts as failed on {self.outputs.utterance}: {error}")


def evaluate(
    data: Path,
    channels: Sequence[Channel] = (),
    models: Sequence[str] = (),
    estimates: Sequence[str] = (),
    *,
    inputs: Path | None = None,
    speakers: Sequence[str] = (),
    metrics: Sequence[str] = STANDARD,
    rates: Rates | None = None,
    baseline: str | None = None,
    workers: int | None = None,
) -> Evaluation:
    """Scores upsampling and `models` on the files in `data`, through each channel or on their recordings in `inputs`.

    `estimates` are folders of finished files. They came through that one line, or through an unknown one if none is
    given. Models and estimates are PATH or NAME=PATH.
    """
    if estimates and len(channels) > 1:
        raise UserError("a folder of estimates came through one channel; name that one, or none")
    sources, folders = name_systems([BASELINE, *models] if channels or inputs else [], estimates)
    if baseline is not None and baseline not in sources | folders:
        raise unknown("baseline", baseline, sources | folders)
    paths = spoken_by(audio.find_audio(data), speakers)
    matches = {label: match_folders(data, Path(folder)) for label, folder in folders.items()}
    stored = [*paths, *(file for files in matches.values() for path in paths for file in files[path])]
    if inputs:
        matches[INPUT] = match_folders(data, inputs)
    examples = set(spread(paths, EXAMPLES))

    def task(path: Path, channel: Channel | None) -> Task:
        line = channel.label if channel else "recorded" if inputs else "unknown"
        outputs = Outputs(line, speaker_of(path), path.relative_to(data).as_posix(), path in examples)
        return Task(path, channel, {label: files[path] for label, files in matches.items()}, outputs)

    lines: Sequence[Channel | None] = channels or [None]
    tasks = [task(path, channel) for channel in lines for path in paths]
    pool = worker_pool(min(workers or len(tasks), len(tasks)))
    try:
        described = dict(zip(sources, pool.map(_describe, sources.values()), strict=True))
        own_rates = {label: own for label, (_, own) in described.items() if sources[label] != BASELINE}
        rates, notes = choose_rates(rates, own_rates, stored, bool(folders))
        tasks = collect("Scoring", pool.map(partial(_run, sources, metrics, rates), tasks), len(tasks))
    finally:
        pool.shutdown(cancel_futures=True)

    systems = {label: model for label, (model, _) in described.items()}
    systems |= {label: ModelSummary(folder) for label, folder in folders.items()}
    found = {
        label: {task.outputs.utterance: task.alignments[label] for task in tasks if label in task.alignments}
        for label in matches
    }
    notes += filter(None, (recordings.describe_moves(label, [*each.values()]) for label, each in found.items()))
    flaws = Counter(flaw for task in tasks for flaw in task.flaws)
    notes += (f"in {count} of {len(paths)} files, {label} {flaw}" for (label, flaw), count in flaws.items())
    for notice in dict.fromkeys([*(notice for task in tasks for notice in task.notices), *notes]):
        logger.warning("%s", notice)
    evaluation = assemble(str(data), systems, [task.outputs for task in tasks], metrics, rates)
    return replace(evaluation, baseline=baseline, alignments=found, notes=notes)


def _run(sources: dict[str, str], metrics: Sequence[str], rates: Rates, task: Task) -> Task:
    outputs, signals = task.outputs, task.outputs.signals
    with task.may_fail(f"the {REFERENCE} or {INPUT}" if INPUT in task.files else f"the {REFERENCE}"):
        reference = read_reference(task.path, rates)
        if task.channel:
            received = Received.through(task.channel, reference, rates)
        elif INPUT in task.files:
            received, task.alignments[INPUT] = recordings.read_recording(task.file(INPUT), reference, rates)
        signals[REFERENCE] = reference = received.reference if sources else reference
        for label, source in sources.items():
            with task.may_fail(label):
                outputs.enhance(label, partial(received.enhanced, None if source == BASELINE else _load(source)))
                if source != BASELINE and received.rates != rates:
                    task.flaws.append((label, f"got {outputs.channel} at only {rates.input / 1000:g} kHz"))
        # Against the input where that is known, so that the line's own phase does not count as the system's lag.
        anchor = audio.fit_length(signals.get(BASELINE, reference), len(reference))
        for label in (label for label in task.files if label != INPUT):
            with task.may_fail(label):
                signals[label], found, flaw = recordings.read_estimate(task.file(label), anchor, rates.output)
                task.alignments |= {label: found} if found else {}
                task.flaws += [(label, flaw)] if flaw else []
    return replace(task, outputs=outputs.scored(metrics, rates))


@cache
def _load(source: str) -> inference.Enhancer:
    return inference.load(source, threads=1)


def _describe(source: str) -> tuple[ModelSummary, Rates]:
    enhancer = _load(source)
    return ModelSummary(source, enhancer.parameters, enhancer.macs_per_second), enhancer.rates
