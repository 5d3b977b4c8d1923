"""Finds a model by name or path. Only checkpoints need torch."""

from pathlib import Path
from typing import TYPE_CHECKING

from lit_bwe.inference.enhancer import Enhancer
from lit_bwe.inference.network import Upsample

if TYPE_CHECKING:
    from lit_bwe.models.base import Model


def load(source: str | Path, threads: int | None = None) -> Enhancer:
    """`source` is "upsample", a bundled model's name, a checkpoint or an ONNX file."""
    if source == "upsample":
        return Enhancer(Upsample())

    import torch

    from lit_bwe.models.checkpoint import load_model

    if threads:
        torch.set_num_threads(threads)
    return from_model(load_model(source).eval())


def from_model(model: "Model") -> Enhancer:
    """Wraps a live torch model, on any device."""
    from lit_bwe.inference.torch_network import TorchNetwork

    return Enhancer(TorchNetwork(model))
