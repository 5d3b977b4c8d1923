"""Reads the folders that a report compares: runs, studies and evaluations."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from lit_bwe.errors import UserError
from lit_bwe.evaluation import results
from lit_bwe.evaluation.results import BASELINE, REFERENCE, Evaluation
from lit_bwe.files import read_csv, read_json, read_yaml
from lit_bwe.reports import study as studies
from lit_bwe.reports.study import Study

logger = logging.getLogger(__name__)

RUN_FILE = "run.json"
RUN_FORMAT = 1


@dataclass(frozen=True)
class Run:
    name: str
    settings: dict[str, Any]
    """Its config by dotted key, without the options that only name it."""
    curves: dict[str, tuple[np.ndarray, np.ndarray]]
    """Steps and values of each logged key."""
    wandb_id: str | None


@dataclass
class Sources:
    runs: list[Run] = field(default_factory=list)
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
        elif (folder / results.INDEX).is_file():
            evaluation = Evaluation.load(folder)
            sources.evaluations.append((folder.name, replace(evaluation, data=tail(evaluation.data, 2))))
        else:
            cause = "was not written by fit, sweep or evaluate -o" if folder.exists() else "does not exist"
            raise UserError(f"{folder} {cause}; name the folder of each run, study or evaluation, as in runs/*")
    for folder, name in run_names(runs).items():
        sources.runs.append(read_run(folder, name))
        for split in ("test", "validation"):
            if (folder / split / results.INDEX).is_file():
                sources.evaluations.append((name, relabelled(Evaluation.load(folder / split), name, split)))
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


def read_run(folder: Path, name: str) -> Run:
    tracked = read_json(folder / RUN_FILE, RUN_FORMAT)["wandb"]
    config = dict(dotted(read_yaml(folder / "config.yaml")))
    settings = {key: value for key, value in config.items() if not key.startswith(("wandb.", "run.dir", "run.name"))}
    return Run(name, settings, read_curves(folder / "metrics.csv"), tracked and tracked["id"])


def read_curves(path: Path) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    points = defaultdict(list)
    for row in read_csv(path, ["step"]) if path.is_file() else []:
        try:
            step = float(row.pop("step")) + 1  # Lightning numbers the first step 0
            values = {key: float(cell) for key, cell in row.items() if cell}
        except ValueError as error:
            raise UserError(f"{path} has a value that is not a number ({error})") from error
        for key, value in values.items():
            if math.isfinite(value):
                points[key].append((step, value))
    return {key: tuple(np.array(pairs).T) for key, pairs in points.items()}


def dotted(config: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    if not isinstance(config, dict):
        yield prefix.rstrip("."), config
        return
    for key, value in config.items():
        yield from dotted(value, prefix if key == "init_args" else f"{prefix}{key}.")


def relabelled(evaluation: Evaluation, name: str, split: str) -> Evaluation:
    """A run scores its model under the model's name, which other runs share."""

    def label(old: str) -> str:
        return old if old in (BASELINE, REFERENCE) else name

    return Evaluation(
        f"{tail(evaluation.data, 1)} ({split})".strip(),
        {label(old): facts for old, facts in evaluation.models.items()},
        [replace(score, model=label(score.model)) for score in evaluation.scores],
        [replace(e, signals={label(old): wide for old, wide in e.signals.items()}) for e in evaluation.examples],
    )
