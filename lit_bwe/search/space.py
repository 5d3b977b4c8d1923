"""A sweep's search space: what each name may be, and how a trial draws it."""

import itertools
import json
import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import optuna

from lit_bwe.errors import UserError, unknown


def check_keys(where: str, given: Any, allowed: Collection[str]) -> None:
    if not isinstance(given, dict):
        raise UserError(f"{where} must be a mapping of {', '.join(allowed)}, not {given!r}")
    for key in given:
        if key not in allowed:
            raise UserError(f"{where}: {unknown('key', str(key), list(allowed))}")


def number(where: str, value: Any) -> Any:
    if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
        raise UserError(f"{where} must be a number, not {value!r}")
    return value


def fit_key(key: str) -> str:
    """`fit` takes model.init_args.x and model.x alike, so they must count as one key."""
    return key.removeprefix("--").replace(".init_args.", ".")


@dataclass(frozen=True)
class Range:
    """Whole numbers if its bounds and step are written without a decimal point."""

    low: float
    high: float
    step: float | None = None
    log: bool = False

    @property
    def whole(self) -> bool:
        return all(isinstance(value, int) for value in (self.low, self.high, self.step or 1))

    def draw(self, trial: optuna.trial.BaseTrial, name: str) -> Any:
        if self.whole:
            return trial.suggest_int(name, int(self.low), int(self.high), step=int(self.step or 1), log=self.log)
        return trial.suggest_float(name, self.low, self.high, step=self.step, log=self.log)


@dataclass(frozen=True)
class Choices:
    """Values by label, since Optuna's databases hold only plain choices."""

    values: dict[Any, Any]

    def draw(self, trial: optuna.trial.BaseTrial, name: str) -> Any:
        return trial.suggest_categorical(name, list(self.values))


def parse_dimension(name: str, given: Any) -> Range | Choices:
    if isinstance(given, dict) and "choices" in given:
        check_keys(name, given, ("choices", "length"))
        choices = given["choices"]
        if isinstance(choices, list) and choices:
            return Choices({json.dumps(c) if isinstance(c, list | dict) else c: c for c in choices})
        if isinstance(choices, dict) and choices and all(isinstance(c, dict) for c in choices.values()):
            return Choices(choices)
        raise UserError(f"{name}: choices must be a list of values, or labels that each map fit keys to values")
    check_keys(name, given, ("low", "high", "step", "log", "choices", "length"))
    low, high = (number(f"{name}: {key}", given.get(key)) for key in ("low", "high"))
    step, log = number(f"{name}: step", given["step"]) if "step" in given else None, given.get("log", False)
    if low > high or (step is not None and step <= 0):
        raise UserError(f"{name}: low must not be above high, and step must be above 0")
    if log not in (True, False) or (log and (low <= 0 or step)):
        raise UserError(f"{name}: log is true or false, and true needs low above 0 and no step")
    return Range(low, high, step, log)


class Space:
    """Dotted names are `fit` keys. A plain name is a list's length, or labels bundles of keys."""

    def __init__(self, given: Any) -> None:
        if not isinstance(given, dict) or not given:
            raise UserError("space must map names such as model.lr to a range or choices")
        self.given = {fit_key(str(name)): dimension for name, dimension in given.items()}
        self.dimensions = {name: parse_dimension(name, dimension) for name, dimension in self.given.items()}
        self.lengths = {name: dimension["length"] for name, dimension in self.given.items() if "length" in dimension}
        self.bundles = {name for name, dimension in self.given.items() if isinstance(dimension.get("choices"), dict)}
        for name, length in self.lengths.items():
            if name in self.bundles or not self._counts(length):
                raise UserError(f"{name}: length must be a whole number above 0, or a name in the space that draws one")
        for name in self.dimensions:
            if "." not in name and name not in (*self.bundles, *self.lengths.values()):
                raise UserError(f"{name} sets nothing: write a fit key such as model.{name}, or use it as a length")

    def _counts(self, length: Any) -> bool:
        match self.dimensions.get(length) if isinstance(length, str) and length not in self.lengths else None:
            case Range() as bounds:
                return bounds.whole and bounds.low > 0
            case Choices(values):
                return all(isinstance(value, int) and value > 0 for value in values)
        return isinstance(length, int) and length > 0

    def fit_keys(self) -> set[str]:
        bundled = (key for name in self.bundles for keys in self.given[name]["choices"].values() for key in keys)
        return {name for name in self.dimensions if "." in name} | set(map(fit_key, bundled))

    def draw(self, trial: optuna.trial.BaseTrial) -> tuple[dict[str, Any], dict[str, Any]]:
        """What was drawn by name, and the `fit` settings that follow from it."""
        drawn: dict[str, Any] = {}
        for name in sorted(self.dimensions, key=lambda name: name in self.lengths):
            if name in self.lengths:
                length = drawn.get(self.lengths[name], self.lengths[name])
                drawn[name] = [self._draw(trial, name, f"{name}[{layer}]") for layer in range(length)]
            else:
                drawn[name] = self._draw(trial, name, name)
        settings = {name: value for name, value in drawn.items() if "." in name and name not in self.bundles}
        for name in sorted(self.bundles):
            settings |= self.given[name]["choices"][drawn[name]]
        return {name: drawn[name] for name in self.dimensions}, settings

    def _draw(self, trial: optuna.trial.BaseTrial, name: str, parameter: str) -> Any:
        dimension = self.dimensions[name]
        value = dimension.draw(trial, parameter)
        return dimension.values[value] if isinstance(dimension, Choices) and name not in self.bundles else value

    def grid(self) -> list[dict[str, Any]]:
        axes = {name: d.values for name, d in self.dimensions.items() if isinstance(d, Choices)}
        if self.lengths or len(axes) < len(self.dimensions):
            raise UserError("a grid needs choices for every name, and no length")
        return [dict(zip(axes, point, strict=True)) for point in itertools.product(*axes.values())]
