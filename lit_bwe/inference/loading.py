"""Finds a model by name or path. Only checkpoints need torch."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lit_bwe.audio import NARROW_TO_WIDE, Rates
from lit_bwe.errors import UserError, unknown
from lit_bwe.files import ASSETS
from lit_bwe.inference.enhancer import Enhancer
from lit_bwe.inference.network import Network, Upsample
from lit_bwe.inference.onnx_network import onnx_network
from lit_bwe.progress import cores

if TYPE_CHECKING:
    from lit_bwe.models.base import Model

DEFAULT_MODEL = "wideline"


def load(
    source: str | Path | Enhancer = DEFAULT_MODEL,
    threads: int | None = None,
    strength: float | None = None,
    keep_noise: bool | None = None,
) -> Enhancer:
    """`source` is "upsample", a bundled model's name, a checkpoint or an ONNX file. `threads` defaults to all cores.

    `strength` runs from plain upsampling at 0 to the default of 1. `keep_noise` leaves the background as loud.
    """
    enhancer, given = _open(source, threads), {"strength": strength, "keep_noise": keep_noise}
    changes: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    return replace(enhancer, **changes) if changes else enhancer


def _open(source: str | Path | Enhancer, threads: int | None) -> Enhancer:
    if isinstance(source, Enhancer):
        return source
    if source == "upsample":
        return upsampler()
    names = sorted({file.stem for pattern in ("*.onnx", "*.ckpt") for file in ASSETS.glob(pattern)})
    path = Path(source)
    if source in names:
        if (ASSETS / f"{source}.onnx").exists():
            return Enhancer(_bundled(source), threads or cores())
    elif not path.is_file():
        raise UserError(f"{path} is not a file") if path.suffix else unknown("model", str(source), [*names, "upsample"])
    elif path.suffix.lower() == ".onnx":
        return Enhancer(onnx_network(path), threads or cores())

    import torch

    from lit_bwe.models.checkpoint import load_model

    if threads:
        torch.set_num_threads(threads)
    return from_model(load_model(source))


def upsampler(rates: Rates = NARROW_TO_WIDE) -> Enhancer:
    """The baseline for a model of these rates."""
    return Enhancer(Upsample(rates))


def from_model(model: "Model") -> Enhancer:
    """Wraps a live torch model, on any device. Torch spreads each block over its own threads."""
    from lit_bwe.inference.torch_network import torch_network

    return Enhancer(torch_network(model))


@cache
def _bundled(name: str) -> Network:
    return onnx_network(ASSETS / f"{name}.onnx")
