"""A checkpoint holds a format version, the model's name, its constructor's arguments, its rates and its weights.

They sit beside Lightning's own entries, so one file serves for resuming and for enhancing.
"""

import inspect
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from lit_bwe.audio import NARROW_TO_WIDE, Rates
from lit_bwe.errors import UserError, unknown
from lit_bwe.files import ASSETS, atomic
from lit_bwe.models.base import Model
from lit_bwe.models.limits import bounded_size
from lit_bwe.models.rates import CONTEXT_SECONDS
from lit_bwe.models.registry import class_path, imported, is_named, model_class, model_name

FORMAT = 2
KEY = "lit_bwe"
PREFIX = "model."  # where a LightningModule keeps its model
MISFITS = (KeyError, TypeError, ValueError, RuntimeError, AttributeError, OverflowError)  # from wrong arguments


def describe(model: Model) -> dict[str, Any]:
    """What a checkpoint stores under `KEY`."""
    name = model_name(model) or class_path(type(model))
    return {"format": FORMAT, "model": name, "arguments": model.arguments, "rates": list(model.rates)}


def save_model(model: Model, path: Path) -> None:
    with atomic(path) as partial:
        torch.save({KEY: describe(model), "state_dict": model.state_dict(prefix=PREFIX)}, partial)


def read_checkpoint(source: str | Path) -> dict[str, Any]:
    """Reads a file, or bundled weights by name, without running or importing anything that it names."""
    bundled = {path.stem: path for path in sorted(ASSETS.glob("*.ckpt"))}
    path = bundled.get(source, Path(source)) if isinstance(source, str) else source
    if not path.is_file():
        raise UserError(f"{path} is not a file") if path.suffix else unknown("model", str(source), bundled)
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
        too_new = checkpoint[KEY]["format"] > FORMAT
    except Exception as error:  # torch raises many kinds for a damaged or foreign file
        raise UserError(f"{path} is damaged or is not a lit-bwe checkpoint; give one that `fit` wrote") from error
    if too_new:
        raise UserError(f"{path} was written by a newer lit-bwe; upgrade to open it")
    return checkpoint


def model_weights(checkpoint: dict[str, Any]) -> dict[str, torch.Tensor]:
    entries = checkpoint["state_dict"].items()
    return {key.removeprefix(PREFIX): value for key, value in entries if key.startswith(PREFIX)}


def load_model(source: str | Path) -> Model:
    checkpoint = read_checkpoint(source)
    name = checkpoint[KEY].get("model")
    try:
        return _build(model_class(name), checkpoint) if isinstance(name, str) else _only_fit(checkpoint)
    except UserError as error:
        raise UserError(f"cannot use the model in {source}: {error}") from error
    except MISFITS as error:
        raise UserError(
            f"{source} is damaged, or the code of {name} has changed: its weights and arguments do not make that model"
        ) from error


def check_same_model(model: Model, stored: dict[str, Any]) -> None:
    """Refuses a checkpoint, or a `describe` result, of another architecture, even where the weights' shapes fit."""
    description = stored.get(KEY, stored)
    name = description["model"]
    if name is not None and not is_named(model, name):
        differences = [f"its model is {name}, not {describe(model)['model']}"]
    else:
        differences = _different_arguments(model, description["arguments"])
        if _rates(description) != model.rates:
            differences.append(f"it works from {_rates(description)}, not {model.rates}")
    if not differences and "state_dict" in stored and _shapes(model_weights(stored)) != _shapes(model.state_dict()):
        differences.append("its layers have other names or sizes")
    if differences:
        raise UserError(
            f"the checkpoint's weights do not fit the model configured: {'; '.join(differences)}; "
            "use the config that it was trained with"
        )


def _build(kind: type[Model], checkpoint: dict[str, Any]) -> Model:
    with bounded_size():
        model = kind(**checkpoint[KEY]["arguments"])
    if model.rates != _rates(checkpoint[KEY]):
        raise UserError(f"it was trained from {_rates(checkpoint[KEY])}, but its class now works from {model.rates}")
    model.load_state_dict(model_weights(checkpoint))
    if max(model.context, model.stride, getattr(model, "delay", 0)) > CONTEXT_SECONDS * model.input_rate:
        raise UserError("it is beyond our limit of two minutes of context")
    return model.eval()


def _only_fit(checkpoint: dict[str, Any]) -> Model:
    """Format 1 has no name for a model that was not installed, so the weights must tell its class."""
    fits = []
    for kind in imported().values():
        with suppress(*MISFITS):
            fits.append(_build(kind, checkpoint))
    if len(fits) > 1:
        raise UserError(f"it has no name, and fits {' and '.join(type(fit).__name__ for fit in fits)}; load only one")
    if not fits:
        raise UserError("it has no name, and fits no model that is loaded; pass --plugin FILE with its class")
    return fits[0]


def _rates(description: dict[str, Any]) -> Rates:
    return Rates(*description.get("rates", NARROW_TO_WIDE))


def _different_arguments(model: Model, stored: dict[str, Any]) -> list[str]:
    """An argument that the class has gained since then counts as its default."""
    defaults = {name: each.default for name, each in inspect.signature(type(model)).parameters.items()}
    pairs = {name: (stored.get(name, defaults.get(name)), value) for name, value in model.arguments.items()}
    return [
        f"its {name} is {theirs}, not {ours}"
        for name, (theirs, ours) in pairs.items()
        if name not in model.free_arguments and _listed(theirs) != _listed(ours)
    ]


def _listed(value: Any) -> Any:
    return [_listed(item) for item in value] if isinstance(value, list | tuple) else value


def _shapes(weights: dict[str, torch.Tensor]) -> dict[str, torch.Size]:
    return {key: value.shape for key, value in weights.items()}
