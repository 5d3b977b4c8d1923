"""The folder that stores a study. What the sweep found is readable without its database."""

import itertools
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from lit_bwe.files import atomic, read_json, write_csv, write_json

FILE = "study.json"
TABLE = "trials.csv"
BEST_CONFIG = "best.yaml"
DATABASE = "study.db"
LOGS = "logs"
FORMAT = 1

Outcome = Literal["complete", "pruned", "failed", "rejected", "interrupted", "running", "waiting"]


@dataclass(frozen=True)
class Trial:
    number: int
    outcome: Outcome
    settings: dict[str, Any] = field(default_factory=dict)
    """What the space drew, by its names."""
    measures: dict[str, float] = field(default_factory=dict)
    """Costs, and the scores of the trial's best validation."""
    history: list[float] = field(default_factory=list)
    """The leading objective at each validation."""
    broken: list[str] = field(default_factory=list)
    """The constraints that the trial does not meet."""
    note: str = ""
    folder: str | None = None
    wandb_id: str | None = None
    seconds: float | None = None

    @property
    def eligible(self) -> bool:
        return self.outcome == "complete" and not self.broken

    @property
    def remark(self) -> str:
        return self.note or (f"breaks {', '.join(self.broken)}" if self.broken else "")


@dataclass(frozen=True)
class Study:
    name: str
    id: str
    objective: dict[str, str]
    """The direction, max or min, of each measure. The first ranks trials and picks each trial's checkpoint."""
    trials: list[Trial]
    importances: dict[str, float]

    @property
    def leading(self) -> str:
        return next(iter(self.objective))

    def merit(self, trial: Trial, measure: str) -> float:
        """Higher is better."""
        return trial.measures[measure] * (1 if self.objective[measure] == "max" else -1)

    def scored(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.outcome in ("complete", "pruned")]

    def ranked(self) -> list[Trial]:
        """Best first: eligible trials, then those that break a constraint, then pruned ones, then the rest."""

        def place(trial: Trial) -> tuple[float, ...]:
            return not trial.eligible, trial.outcome != "complete", *(-self.merit(trial, n) for n in self.objective)

        scored = sorted(self.scored(), key=place)
        return scored + [trial for trial in self.trials if trial.outcome not in ("complete", "pruned")]

    @property
    def best(self) -> Trial | None:
        return next((trial for trial in self.ranked() if trial.eligible), None)

    def front(self, cost: str | None = None) -> list[Trial]:
        """The eligible trials that no other beats in every objective, and in `cost` if that is given."""
        eligible = [trial for trial in self.ranked() if trial.eligible]
        merits = [
            [self.merit(trial, name) for name in self.objective] + ([-trial.measures[cost]] if cost else [])
            for trial in eligible
        ]
        return [
            trial
            for trial, own in zip(eligible, merits, strict=True)
            if not any(other != own and all(a >= b for a, b in zip(other, own, strict=True)) for other in merits)
        ]

    def table(self) -> list[list[str]]:
        """A header, then the trials from best to worst. Those that never trained show only if nothing else does."""
        trials = [trial for trial in self.ranked() if trial.outcome not in ("rejected", "interrupted")] or self.trials
        measures = list(dict.fromkeys([*self.objective, "gmacs"]))
        verdicts = {trial.number: "Pareto front" if place else "best" for place, trial in enumerate(self.front())}
        rows = [["trial", *measures, "outcome", "settings"]]
        for trial in trials:
            verdict = verdicts.get(trial.number, trial.outcome)
            remark = f": {trial.remark}" if trial.remark and trial.outcome != "pruned" else ""
            values = [f"{trial.measures[name]:.3f}" if name in trial.measures else "" for name in measures]
            settings = " ".join(f"{name}={format_setting(value)}" for name, value in trial.settings.items())
            rows.append([str(trial.number), *values, verdict + remark, settings])
        return rows

    def save(self, folder: Path, constraints: Iterable[str] = (), best_config: str | None = None) -> None:
        write_json(folder / FILE, {"format": FORMAT, **asdict(self)})
        measures = [*self.objective, *constraints, "gmacs", "parameters"]
        settings = dict.fromkeys(name for trial in self.trials for name in trial.settings)
        rows = [
            {"trial": trial.number, "outcome": trial.outcome}
            | {name: trial.measures.get(name) for name in measures}
            | {name: _cell(trial.settings.get(name)) for name in settings}
            | {"seconds": trial.seconds, "folder": trial.folder, "remark": trial.remark}
            for trial in self.ranked()
        ]
        write_csv(folder / TABLE, rows)
        if best_config:
            with atomic(folder / BEST_CONFIG) as partial:
                partial.write_text(best_config, encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Study":
        saved = read_json(folder / FILE, FORMAT)
        trials = [Trial(**trial) for trial in saved["trials"]]
        return cls(saved["name"], saved["id"], saved["objective"], trials, saved["importances"])


def new_trial_folder(study: Path, number: int) -> Path:
    """An earlier study of the same name may have left folders, which are never written over."""
    names = (f"trial-{number:03d}" + (f"-{n}" if n > 1 else "") for n in itertools.count(1))
    return next(study / name for name in names if not (study / name).exists())


def log_file(trial_folder: Path) -> Path:
    return trial_folder.parent / LOGS / f"{trial_folder.name}.log"


def format_setting(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(format_setting, value))}]"
    if value is None:
        return "null"
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def _cell(value: object) -> object:
    return json.dumps(value) if isinstance(value, list | dict) else value
