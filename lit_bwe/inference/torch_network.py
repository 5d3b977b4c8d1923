"""Runs a torch model as a `Network`. This is the only part of enhancing that imports torch."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from lit_bwe.inference.network import Facts, Network
from lit_bwe.models.base import Model


def facts_of(model: Model) -> Facts:
    parameters = sum(parameter.numel() for parameter in model.parameters())
    return Facts(parameters, model.macs_per_second(), model.context, model.stride)


@contextmanager
def evaluating(model: Model) -> Iterator[torch.device]:
    """Turns off dropout and gradients for a while, as the model may be in the middle of training."""
    device = next(iter([*model.parameters(), *model.buffers()]), torch.empty(0)).device
    was_training = model.training
    try:
        if was_training:
            model.eval()
        with torch.no_grad(), torch.autocast(device.type, enabled=False):
            yield device
    finally:
        if was_training:
            model.train()


class TorchNetwork(Network):
    def __init__(self, model: Model) -> None:
        self.model = model
        self.facts = facts_of(model)

    def __call__(self, narrow: np.ndarray) -> np.ndarray:
        with evaluating(self.model) as device:
            return self.model(torch.tensor(narrow, device=device)[None])[0].float().cpu().numpy()
