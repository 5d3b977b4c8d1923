"""Reads the folders that a report compares: runs, studies and evaluations."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from lit_bwe.audio import Rates
from lit_bwe.errors import UserError
from lit_bwe.evaluation.results import BASELINE, REFERENCE, Evaluation
from lit_bwe.runs import study as studies
from lit_bwe.runs.evaluation import INDEX, load_evaluation
from lit_bwe.runs.run import BEST, TEST, VALIDATION, RunRecord, is_run, read_run
from lit_bwe.runs.study import Study, Trial

logger = logging.getLogger(__name__)

Examples = dict[tuple[str, str], Callable[[], np.ndarray]]
"""What reads the audio of each (channel, utterance). A page plays little of it, and all would not fit in memory."""


@dataclass(frozen=True)
class NamedEvaluation:
    name: str
    evaluation: Evaluation
    examples: Mapping[str, Examples] = field(default_factory=dict)
    """By label, in place of the evaluation's own."""


@dataclass(frozen=True)
class Sources:
    runs: list[RunRecord]
    studies: list[tuple[Study, dict[int, str]]]
    """Each with the names under which its leading trials stand in the report."""
    evaluations: list[NamedEvaluation]

    def runs_by_rates(self) -> dict[Rates, list[RunRecord]]:
        """Neither scores nor losses compare across rates."""
        groups: dict[Rates, list[RunRecord]] = {}
        for run in self.runs:
            groups.setdefault(run.rates, []).append(run)
        return groups


def read_sources(folders: Sequence[Path], top: int) -> Sources:
    """A study brings its `top` trials along as runs."""
    searches: dict[Path, Study] = {}
    runs: list[Path] = []
    scored: list[Path] = []
    for folder in dict.fromkeys(folder.resolve() for folder in folders):
        if (folder / studies.FILE).is_file():
            searches[folder] = Study.load(folder)
            runs += leading_runs(searches[folder], folder, top)
        elif is_run(folder):
            runs.append(folder)
        elif (folder / INDEX).is_file():
            scored.append(folder)
        else:
            cause = "was not written by fit, sweep or evaluate -o" if folder.exists() else "does not exist"
            raise UserError(f"{folder} {cause}; name the folder of each run, study or evaluation, as in runs/*")
    names = run_names([*runs, *(trial_folder(folder, study.best) for folder, study in searches.items() if study.best)])
    runs = list(dict.fromkeys(runs))
    evaluations = [read_evaluation(folder, names) for folder in scored]
    evaluations += [
        read_evaluation(run / split, names)
        for run in runs
        for split in (TEST, VALIDATION)
        if (run / split / INDEX).is_file()
    ]
    named = [
        (study, {trial.number: name for trial in study.trials if (name := names.get(trial_folder(folder, trial)))})
        for folder, study in searches.items()
    ]
    return Sources([read_run(run, names[run]) for run in runs], named, evaluations)


def trial_folder(study: Path, trial: Trial) -> Path:
    return study / Path(trial.folder or str(trial.number)).name


def leading_runs(study: Study, folder: Path, top: int) -> Iterator[Path]:
    complete = (trial for trial in (*study.front(), *study.ranked()) if trial.outcome == "complete")
    for path in list(dict.fromkeys(trial_folder(folder, trial) for trial in complete))[:top]:
        if is_run(path):
            yield path
        else:
            logger.warning("%s is missing, so its curves are left out; copy it from the machine that ran it", path)


def run_names(folders: list[Path]) -> dict[Path, str]:
    """A folder's name, with its parent's for a trial, and with more parents where that is not distinct."""
    depth = {folder: 2 if (folder.parent / studies.FILE).is_file() else 1 for folder in folders}
    while True:
        names = {folder: tail(folder, parts) for folder, parts in depth.items()}
        uses = Counter([*names.values(), BASELINE, REFERENCE])
        if not (clashing := [folder for folder, name in names.items() if uses[name] > 1]):
            return names
        depth |= {folder: depth[folder] + 1 for folder in clashing}


def tail(path: str | Path, parts: int) -> str:
    return "/".join(Path(path).parts[-parts:])


def owner(source: str, runs: Mapping[Path, str]) -> str | None:
    """The run whose best checkpoint `source` is. The path was given in some other folder, so only its end is known."""
    end = tuple(part for part in Path(source).parts if part != "..")
    found = [name for run, name in runs.items() if (run / BEST).parts[-len(end) :] == end]
    return found[0] if len(found) == 1 else None


def read_example(folder: Path, place: int, label: str) -> np.ndarray:
    return load_evaluation(folder).examples[place].signals[label]


def read_evaluation(folder: Path, runs: Mapping[Path, str]) -> NamedEvaluation:
    """A run's model takes the run's name, both where the run scored it and where `evaluate` scored its best."""
    stored = load_evaluation(folder)
    if name := runs.get(folder.parent) if folder.name in (TEST, VALIDATION) else None:
        data = f"{tail(stored.data, 1)} ({folder.name})".strip()
        labels = {label: name for label in stored.models if label != BASELINE}
    else:
        name, data = folder.name, tail(stored.data, 2)
        owners = {label: owner(model.source, runs) for label, model in stored.models.items() if label.endswith("/best")}
        labels = {label: run for label, run in owners.items() if run and run not in stored.models}
    examples: dict[str, Examples] = {}
    for place, example in enumerate(stored.examples):
        for label in example.signals:
            by_utterance = examples.setdefault(labels.get(label, label), {})
            by_utterance[example.channel, example.utterance] = partial(read_example, folder, place, label)
    models = {labels.get(label, label): model for label, model in stored.models.items()}
    scores = [replace(score, model=labels.get(score.model, score.model)) for score in stored.scores]
    return NamedEvaluation(name, replace(stored, data=data, models=models, scores=scores, examples=[]), examples)
