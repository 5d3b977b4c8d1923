"""A sweep's search space: what each name may be, and how a trial draws it."""

import itertools
import json
from typing import Any, Self

from optuna.distributions import FloatDistribution, IntDistribution
from optuna.trial import BaseTrial
from pydantic import RootModel, model_validator

from lit_bwe.errors import UserError
from lit_bwe.search.schema import Schema


def fit_key(key: str) -> str:
    """`fit` takes model.init_args.x and model.x alike, so they must count as one key."""
    return key.removeprefix("--").replace(".init_args.", ".")


class Dimension(Schema):
    low: float | int | None = None
    high: float | int | None = None
    step: float | int | None = None
    log: bool = False
    choices: list[Any] | dict[Any, Any] | None = None
    length: int | str | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.bounds if self.choices else None in (self.low, self.high):
            raise UserError("needs either low and high, or choices")
        if not all(isinstance(keys, dict) for keys in self.bundles.values()):
            raise UserError("choices must be a list of values, or labels that each map fit keys to values")
        if self.bounds:
            (IntDistribution if self.whole else FloatDistribution)(**self.bounds)  # Optuna checks the range
        return self

    @property
    def bounds(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True, exclude={"choices", "length"})

    @property
    def whole(self) -> bool:
        return all(isinstance(value, int) for value in self.choices or self.bounds.values())

    @property
    def bundles(self) -> dict[Any, Any]:
        return self.choices if isinstance(self.choices, dict) else {}

    @property
    def labelled(self) -> dict[Any, Any]:
        """Optuna's databases hold only plain choices."""
        return {json.dumps(value) if isinstance(value, list | dict) else value: value for value in self.choices or ()}

    def draw(self, trial: BaseTrial, name: str) -> Any:
        if self.choices:
            return self.labelled[trial.suggest_categorical(name, list(self.labelled))]
        return (trial.suggest_int if self.whole else trial.suggest_float)(name, **self.bounds)


class Space(RootModel[dict[str, Dimension]]):
    """Dotted names are `fit` keys. A plain name is a list's length, or labels bundles of keys."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.root = {fit_key(name): dimension for name, dimension in self.root.items()}
        if not self.root:
            raise UserError("must map names such as model.lr to a range or choices")
        for name, dimension in self.root.items():
            if dimension.length is not None and (dimension.bundles or not self._counts(dimension.length)):
                raise UserError(f"{name}: length must be a whole number above 0, or a name in the space that draws one")
            if "." not in name and not dimension.bundles and all(name != each.length for each in self.root.values()):
                raise UserError(f"{name} sets nothing: write a fit key such as model.{name}, or use it as a length")
        return self

    def _counts(self, length: int | str) -> bool:
        if isinstance(length, int):
            return length > 0
        count = self.root.get(length)
        return bool(count and count.whole and not count.length and min(count.choices or [count.low or 0]) > 0)

    def fit_keys(self) -> set[str]:
        bundled = (key for dimension in self.root.values() for keys in dimension.bundles.values() for key in keys)
        return {name for name in self.root if "." in name} | set(map(fit_key, bundled))

    def draw(self, trial: BaseTrial) -> tuple[dict[str, Any], dict[str, Any]]:
        """What was drawn by name, and the `fit` settings that follow from it."""
        drawn: dict[Any, Any] = {name: each.draw(trial, name) for name, each in self.root.items() if not each.length}
        for name, dimension in self.root.items():
            if dimension.length:
                layers = range(drawn.get(dimension.length, dimension.length))
                drawn[name] = [dimension.draw(trial, f"{name}[{layer}]") for layer in layers]
        settings = {name: value for name, value in drawn.items() if "." in name and not self.root[name].bundles}
        for name in sorted(name for name, dimension in self.root.items() if dimension.bundles):
            settings |= self.root[name].bundles[drawn[name]]
        return {name: drawn[name] for name in self.root}, settings

    def grid(self) -> list[dict[str, Any]]:
        axes = [dimension.labelled for dimension in self.root.values()]
        if not all(axes) or any(dimension.length for dimension in self.root.values()):
            raise UserError("a grid needs choices for every name, and no length")
        return [dict(zip(self.root, point, strict=True)) for point in itertools.product(*axes)]
