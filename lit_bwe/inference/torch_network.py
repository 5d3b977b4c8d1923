"""Runs a torch model as a `Network`."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from lit_bwe.inference.network import ModelSpec, Network, SteppingNetwork
from lit_bwe.models.base import Model, check_output, device_of
from lit_bwe.models.streaming import State, StreamingModel


def torch_network(model: Model) -> Network:
    return TorchSteps(model) if isinstance(model, StreamingModel) else TorchBlocks(model)


def spec_of(model: Model) -> ModelSpec:
    with evaluating(model):
        cost = model.parameter_count(), model.macs_per_second()
    return ModelSpec(*cost, model.context, model.block_stride, *model.rates)


@contextmanager
def evaluating(model: Model) -> Iterator[torch.device]:
    """Turns off dropout and gradients for a while, as the model may be in the middle of training."""
    device = device_of(model)
    was_training = model.training
    try:
        if was_training:
            model.eval()
        with torch.no_grad(), torch.autocast(device.type, enabled=False):
            yield device
    finally:
        if was_training:
            model.train()


class TorchBlocks(Network):
    def __init__(self, model: Model) -> None:
        self.model, self.spec = model, spec_of(model)

    def __call__(self, narrow: np.ndarray) -> np.ndarray:
        with evaluating(self.model) as device:
            return self.model(torch.tensor(narrow, device=device)[None])[0].float().cpu().numpy()


class TorchSteps(SteppingNetwork):
    step_seconds = 4

    def __init__(self, model: StreamingModel) -> None:
        self.model, self.spec, self.delay = model, spec_of(model), model.delay
        self.floor_name = "floor" if model.has_floor else ""

    def fresh_state(self, batch: int) -> State:
        return {}

    def step(self, chunk: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        with evaluating(self.model) as device:
            narrow = torch.tensor(chunk, device=device)
            tensors = {name: torch.as_tensor(piece, device=device) for name, piece in state.items()}
            wide, state = self.model.step(narrow, tensors)
            check_output(self.model, narrow, wide)
            return wide.float().cpu().numpy(), state
