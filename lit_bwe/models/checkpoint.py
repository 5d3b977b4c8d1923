"""A checkpoint holds a format version, a registered name, constructor arguments and weights.

They sit beside Lightning's own entries, so one file serves for resuming and for enhancing.
"""

from pathlib import Path
from typing import Any

import torch

from lit_bwe.audio.samples import LONGEST_CONTEXT
from lit_bwe.errors import UserError, unknown
from lit_bwe.files import ASSETS, atomic
from lit_bwe.models.base import Model
from lit_bwe.models.limits import bounded_size
from lit_bwe.models.registry import model_class, model_name

FORMAT = 1
KEY = "lit_bwe"
PREFIX = "model."  # where a LightningModule keeps its model


def describe(model: Model) -> dict[str, Any]:
    """What a checkpoint stores under `KEY`."""
    return {"format": FORMAT, "model": model_name(model), "arguments": model.arguments}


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
    if not isinstance(name, str):
        raise UserError(f"the model in {source} had no registered name; add it to the entry points `lit_bwe.models`")
    kind = model_class(name)
    try:
        with bounded_size():
            model = kind(**checkpoint[KEY]["arguments"])
        model.load_state_dict(model_weights(checkpoint))
    except UserError as error:
        raise UserError(f"cannot use the model in {source}: {error}") from error
    except (KeyError, TypeError, ValueError, RuntimeError, AttributeError, OverflowError) as error:
        raise UserError(f"{source} is damaged: its weights and arguments do not make a {name} model") from error
    if max(model.context, model.stride) > LONGEST_CONTEXT:
        raise UserError(f"cannot use the model in {source}: it is beyond our limit of two minutes of context")
    return model.eval()
