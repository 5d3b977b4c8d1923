"""A sweep file: preset, objective, budget, constraints and space."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import optuna

from lit_bwe.errors import UserError, unknown
from lit_bwe.evaluation.metrics import METRICS, STANDARD
from lit_bwe.files import read_yaml
from lit_bwe.search.space import Space, check_keys, fit_key, number
from lit_bwe.training.presets import find_config

KEYS = ("preset", "objective", "constraints", "trials", "hours", "fit", "space")
TUNING_KEYS = ("sampler", "pruner", "seed", "heartbeat_seconds")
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
FOLDERS = (PACKAGE / "sweeps", PACKAGE.parent / "sweeps")  # in a wheel, in a checkout


@dataclass(frozen=True)
class Sweep:
    name: str
    preset: str
    objective: dict[str, str]
    constraints: dict[str, dict[str, float]]
    trials: int
    hours: float | None
    fit: list[tuple[str, Any]]
    space: Space
    sampler_name: str
    pruner_name: str
    seed: int
    heartbeat_seconds: int

    @property
    def leading(self) -> str:
        return next(iter(self.objective))

    def sampler(self, trial_number: int) -> optuna.samplers.BaseSampler:
        seed = (self.seed * 100_003 + trial_number) % 2**32
        if self.sampler_name == "tpe":
            return optuna.samplers.TPESampler(seed=seed, multivariate=True)
        return optuna.samplers.RandomSampler(seed)

    def pruner(self) -> optuna.pruners.BasePruner:
        if self.pruner_name == "median":
            return optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=2)
        return optuna.pruners.NopPruner()

    def excess(self, measures: dict[str, float]) -> dict[str, float]:
        """How far each constrained measure lies beyond its bounds: 0 or less if it is within them."""
        return {
            name: max(bounds.get("min", -math.inf) - measures[name], measures[name] - bounds.get("max", math.inf))
            for name, bounds in self.constraints.items()
            if name in measures
        }

    def identity(self) -> dict[str, Any]:
        """What must stay the same for a study's trials to be comparable."""
        return {
            "preset": read_yaml(Path(self.preset)) if Path(self.preset).is_absolute() else self.preset,
            "objective": ", ".join(f"{best}imize {name}" for name, best in self.objective.items()),
            "constraints": self.constraints,
            "space": self.space.given,
            "fit": {fit_key(key): value for key, value in self.fit if not LOCAL_SETTINGS.fullmatch(fit_key(key))},
        }


def find_sweep(source: str) -> Path:
    if Path(source).is_file():
        return Path(source)
    if Path(source).suffix:
        raise UserError(f"{source} is not a file")
    shipped = {path.stem: path for path in sorted(next(f for f in FOLDERS if f.is_dir()).glob("*.yaml"))}
    if source not in shipped:
        raise unknown("sweep", source, shipped)
    return shipped[source]


def load_sweep(source: str, overrides: Sequence[tuple[str, Any]] = (), **changes: Any) -> Sweep:
    """`overrides` are further `fit` settings, and `changes` replace the file's own keys or its name."""
    path = find_sweep(source)
    given = read_yaml(path)
    try:
        check_keys("its top level", given, KEYS + TUNING_KEYS)
        changed = {key: value for key, value in changes.items() if value is not None}
        return parse_sweep({"name": path.stem} | given | changed, path.parent, overrides)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def parse_sweep(given: dict[str, Any], folder: Path, overrides: Sequence[tuple[str, Any]]) -> Sweep:
    preset = given.get("preset")
    if not isinstance(preset, str):
        raise UserError("preset must name a preset, such as amrconvnet-small, or a config file")
    if Path(preset).suffix:
        preset = str((folder / Path(preset).expanduser()).resolve())
    find_config(preset)
    space, objective = Space(given.get("space")), parse_objective(given.get("objective"))
    fit = [*flatten(mapping(given, "fit")), *overrides]
    if both := space.fit_keys() & {fit_key(key) for key, _ in fit}:
        raise UserError(f"{min(both)} is searched, so it cannot also be set")
    if taken := RESERVED.keys() & {*space.fit_keys(), *(key for key, _ in fit)}:
        raise UserError(f"{min(taken)} cannot be set: {RESERVED[min(taken)]}")
    if "hours" in given and number("hours", given["hours"]) <= 0:
        raise UserError("hours must be above 0")
    sampler = one_of(given, "sampler", ("tpe", "random", "grid"))
    # Optuna cannot prune for several objectives, and a grid is run in order to see every point through.
    pruners = ("none",) if len(objective) > 1 else ("none", "median") if sampler == "grid" else ("median", "none")
    return Sweep(
        name=given["name"],
        preset=preset,
        objective=objective,
        constraints={name: parse_bounds(name, bounds) for name, bounds in mapping(given, "constraints").items()},
        trials=whole(given, "trials", len(space.grid()) if sampler == "grid" else None),
        hours=given.get("hours"),
        fit=fit,
        space=space,
        sampler_name=sampler,
        pruner_name=one_of(given, "pruner", pruners),
        seed=whole(given, "seed", 0, least=0),
        heartbeat_seconds=whole(given, "heartbeat_seconds", 20),
    )


def parse_objective(given: Any) -> dict[str, str]:
    names = given if isinstance(given, list) else [given]
    if not names or not all(isinstance(name, str) for name in names):
        raise UserError("objective must name a metric, such as pesq_wb, or list several measures")
    if "loss" in names[0] or names[0] in COSTS or "_gain" in names[0]:
        raise UserError(f"the objective must start with a validation metric such as pesq_wb, which {names[0]} is not")
    for name in names:
        if best_of(name) == "zero":
            raise UserError(f"{name} is best at 0, so make it a constraint, not an objective")
    return {name: best_of(name) for name in names}


def best_of(measure: str) -> str:
    """A measure is a cost, or METRIC or METRIC_gain with an optional /CHANNEL."""
    metric = str(measure).partition("/")[0].removesuffix("_gain")
    if measure not in COSTS and metric not in STANDARD:
        raise unknown("measure", str(measure), [*STANDARD, *COSTS])
    return "min" if measure in COSTS else METRICS[metric].best


def parse_bounds(name: str, bounds: Any) -> dict[str, float]:
    best_of(name)
    check_keys(name, bounds or None, ("min", "max"))
    return {side: number(f"{name}: {side}", value) for side, value in bounds.items()}


def flatten(settings: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, dict) and key in ("trainer", "data", "model", "run", "wandb"):
            yield from ((f"{key}.{inner}", inner_value) for inner, inner_value in value.items())
        else:
            yield str(key), value


def mapping(given: dict[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(given.get(key) or {}, dict):
        raise UserError(f"{key} must be a mapping, with one `name: value` a line")
    return given.get(key) or {}


def one_of(given: dict[str, Any], key: str, choices: Sequence[str]) -> str:
    """The first choice is the default."""
    if (value := given.get(key, choices[0])) not in choices:
        raise unknown(key, str(value), choices)
    return value


def whole(given: dict[str, Any], key: str, default: int | None, least: int = 1) -> int:
    value = given.get(key, default)
    if type(value) is not int or value < least:
        raise UserError(f"{key} must be a whole number of at least {least}, not {value!r}")
    return value
