"""Reads the folders that a report compares: runs, studies and evaluations."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from lit_bwe.errors import UserError
from lit_bwe.evaluation.results import BASELINE, REFERENCE, Evaluation
from lit_bwe.runs import study as studies
from lit_bwe.runs.evaluation import INDEX, load_evaluation
from lit_bwe.runs.run import RUN_FILE, RunRecord, read_run
from lit_bwe.runs.study import Study

logger = logging.getLogger(__name__)


@dataclass
class Sources:
    runs: list[RunRecord] = field(default_factory=list)
    studies: list[Study] = field(default_factory=list)
    evaluations: list[tuple[str, Evaluation]] = field(default_factory=list)


def read_sources(folders: Sequence[Path], top: int) -> Sources:
    """A study brings its `top` trials along as runs."""
    sources = Sources()
    runs: list[Path] = []
    for folder in dict.fromkeys(folder.resolve() for folder in folders):
        if (folder / studies.FILE).is_file():
            sources.studies.append(Study.load(folder))
            runs += leading_runs(sources.studies[-1], folder, top)
        elif (folder / RUN_FILE).is_file():
            runs.append(folder)
        elif (folder / INDEX).is_file():
            evaluation = load_evaluation(folder)
            sources.evaluations.append((folder.name, replace(evaluation, data=tail(evaluation.data, 2))))
        else:
            cause = "was not written by fit, sweep or evaluate -o" if folder.exists() else "does not exist"
            raise UserError(f"{folder} {cause}; name the folder of each run, study or evaluation, as in runs/*")
    for folder, name in run_names(runs).items():
        sources.runs.append(read_run(folder, name))
        for split in ("test", "validation"):
            if (folder / split / INDEX).is_file():
                sources.evaluations.append((name, relabelled(load_evaluation(folder / split), name, split)))
    return sources


def leading_runs(study: Study, folder: Path, top: int) -> Iterator[Path]:
    chosen = dict.fromkeys(trial.folder for trial in (*study.front(), *study.ranked()) if trial.outcome == "complete")
    for name in list(chosen)[:top]:
        if (path := folder / Path(str(name)).name).joinpath(RUN_FILE).is_file():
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


def relabelled(evaluation: Evaluation, name: str, split: str) -> Evaluation:
    """A run scores its model under the model's name, which other runs share."""

    def label(old: str) -> str:
        return old if old in (BASELINE, REFERENCE) else name

    return Evaluation(
        f"{tail(evaluation.data, 1)} ({split})".strip(),
        {label(old): facts for old, facts in evaluation.models.items()},
        [replace(score, model=label(score.model)) for score in evaluation.scores],
        [replace(e, signals={label(old): wide for old, wide in e.signals.items()}) for e in evaluation.examples],
        evaluation.rates,
    )
