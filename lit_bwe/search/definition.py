"""A sweep file: preset, objective, budget, constraints and space."""

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, Self

import optuna
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt, field_validator, model_validator

from lit_bwe.errors import UserError, unknown
from lit_bwe.evaluation.metrics import METRICS, STANDARD
from lit_bwe.files import read_yaml
from lit_bwe.search.schema import Schema
from lit_bwe.search.space import Space, fit_key
from lit_bwe.training.presets import find_config

COSTS = ("gmacs", "parameters")
# These may differ between the machines of one study. Whether the speech is the same is checked as trials start.
LOCAL_SETTINGS = re.compile(r"data\.(root|download|num_workers)|trainer\.accelerator|wandb\..*")
RESERVED = {
    "run.dir": "each trial gets a folder under -o",
    "run.monitor": "the objective picks each trial's checkpoint",
    "trainer.devices": "each trial runs on one device, and --workers spreads trials over GPUs",
    "ckpt_path": "the same command resumes a study, and --model.init_from starts trials from given weights",
}
PACKAGE = Path(__file__).parents[1]
SWEEPS = next(filter(Path.is_dir, (PACKAGE / "sweeps", PACKAGE.parent / "sweeps")))  # in a wheel, in a checkout


class Bounds(Schema):
    min: float = -math.inf
    max: float = math.inf


class Sweep(Schema):
    name: str
    preset: str
    objective: dict[str, str]
    """The direction, max or min, of each measure."""
    space: Space
    constraints: dict[str, Bounds] = {}
    fit: list[tuple[str, Any]] = []
    trials: PositiveInt | None = None
    hours: PositiveFloat = math.inf
    sampler: Literal["tpe", "random", "grid"] = "tpe"
    pruner: Literal["median", "none"] | None = None
    seed: NonNegativeInt = 0
    heartbeat_seconds: PositiveInt = 20

    @field_validator("objective", mode="before")
    @classmethod
    def _with_directions(cls, given: Any) -> dict[str, str]:
        names = list(map(str, given if isinstance(given, list) and given else [given]))
        if re.match(r"(val/)?loss|\w+_gain", names[0]) or names[0] in COSTS:
            raise UserError(f"must start with a validation metric such as pesq_wb, which {names[0]} is not")
        if centred := [name for name in names if best_of(name) == "zero"]:
            raise UserError(f"{centred[0]} is best at 0, so make it a constraint")
        return {name: best_of(name) for name in names}

    @model_validator(mode="after")
    def _check(self) -> Self:
        find_config(self.preset)
        searched, fixed = self.space.fit_keys(), {fit_key(key) for key, _ in self.fit}
        if both := searched & fixed:
            raise UserError(f"{min(both)} is searched, so it cannot also be set")
        if taken := RESERVED.keys() & (searched | fixed):
            raise UserError(f"{min(taken)} cannot be set: {RESERVED[min(taken)]}")
        if self.pruner == "median" and len(self.objective) > 1:
            raise UserError("pruner must be none, since Optuna cannot prune for several objectives")
        if not (self.grid or self.trials):
            raise UserError("trials must say how many to run")
        for name, bounds in self.constraints.items():
            best_of(name)
            if bounds == Bounds():
                raise UserError(f"constraints: {name}: needs a min or a max")
        return self

    @property
    def leading(self) -> str:
        return next(iter(self.objective))

    @property
    def grid(self) -> list[dict[str, Any]]:
        return self.space.grid() if self.sampler == "grid" else []

    def make_sampler(self, trial_number: int) -> optuna.samplers.BaseSampler:
        """Seeded by the trial's number, machines never draw the same, and a resumed study goes on as it would."""
        seed = (self.seed * 100_003 + trial_number) % 2**32
        if self.sampler == "tpe":
            return optuna.samplers.TPESampler(seed=seed, multivariate=True)
        return optuna.samplers.RandomSampler(seed)

    def make_pruner(self) -> optuna.pruners.BasePruner:
        if self.pruner == "median" or not (self.pruner or self.grid):  # a grid is run to see every point through
            return optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=2)
        return optuna.pruners.NopPruner()

    def excess(self, measures: dict[str, float]) -> dict[str, float]:
        """How far each constrained measure lies beyond its bounds: 0 or less if it is within them."""
        known = {name: bounds for name, bounds in self.constraints.items() if name in measures}
        return {name: max(bounds.min - measures[name], measures[name] - bounds.max) for name, bounds in known.items()}

    def identity(self) -> dict[str, Any]:
        """What must stay the same for a study's trials to be comparable."""
        return {
            "preset": read_yaml(Path(self.preset)) if Path(self.preset).is_absolute() else self.preset,
            "objective": ", ".join(f"{best}imize {name}" for name, best in self.objective.items()),
            "constraints": {name: bounds.model_dump(exclude_unset=True) for name, bounds in self.constraints.items()},
            "space": self.space.model_dump(exclude_unset=True),
            "fit": {fit_key(key): value for key, value in self.fit if not LOCAL_SETTINGS.fullmatch(fit_key(key))},
        }


def best_of(measure: str) -> str:
    """A measure is a cost, or METRIC or METRIC_gain with an optional /CHANNEL."""
    metric = measure.partition("/")[0].removesuffix("_gain")
    if measure not in COSTS and metric not in STANDARD:
        raise unknown("measure", measure, [*STANDARD, *COSTS])
    return "min" if measure in COSTS else METRICS[metric].best


def load_sweep(source: str, overrides: Sequence[tuple[str, Any]] = (), **changes: Any) -> Sweep:
    """`overrides` are further `fit` settings, and `changes` replace the file's own keys."""
    path = find_config(source, SWEEPS, "sweep")
    given = read_yaml(path)
    if not isinstance(given, dict) or not isinstance(fit := given.get("fit") or {}, dict):
        raise UserError(f"{path}: a sweep and its fit section must be mappings, with one `name: value` a line")
    given = {"name": path.stem} | given | {key: value for key, value in changes.items() if value is not None}
    if Path(preset := str(given.get("preset"))).suffix:
        given["preset"] = str((path.parent / Path(preset).expanduser()).resolve())
    return Sweep.parse(given | {"fit": [*flatten(fit), *overrides]}, path)


def flatten(settings: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, dict) and key in ("trainer", "data", "model", "run", "wandb"):
            yield from ((f"{key}.{inner}", inner_value) for inner, inner_value in value.items())
        else:
            yield str(key), value
