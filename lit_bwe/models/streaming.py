"""Models written as a pure `step`, which training, files, streams and ONNX all use."""

from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from lit_bwe.errors import UserError
from lit_bwe.models.base import Model, check_output

State = dict[str, Tensor]


class StreamingModel(Model):
    delay: int  # input samples by which the output of `step` lags
    has_floor = False  # whether `state["floor"]`, (batch, 1, 1), sets the least share of the input that it keeps

    def step(self, chunk: Tensor, state: State) -> tuple[Tensor, State]:
        """(batch, n) to as long a stretch, where n is a multiple of `block_stride`. Missing state counts as zeros."""
        raise NotImplementedError

    def for_export(self) -> Self:
        """The same function, in whichever operators ONNX Runtime computes fastest."""
        return self

    def forward(self, narrow: Tensor) -> Tensor:
        rates, length = self.rates, narrow.shape[-1] + self.delay
        if self.delay % rates.period:
            raise UserError(f"from {rates}, a model's delay must be a multiple of {rates.period}, not {self.delay}")
        chunk = F.pad(narrow, (0, self.delay + -length % self.block_stride))
        wide, _ = self.step(chunk, {})
        check_output(self, chunk, wide)
        return wide[:, rates.to_output(self.delay) : rates.to_output(length)]


class Memory:
    """Lends past frames to the layers of one step, and collects the state for the next. Time is axis 1."""

    def __init__(self, state: State, frames: Tensor) -> None:
        self.state = state
        self.next_state: State = {}
        self.times = torch.arange(frames.shape[1], device=frames.device)[:, None]

    def extend(self, name: str, frames: Tensor, count: int) -> Tensor:
        """`frames` with the `count` frames that came before them."""
        past = self.state[name] if name in self.state else frames.new_zeros(len(frames), count, *frames.shape[2:])
        joined = torch.cat([past, frames], 1)
        self.next_state[name] = joined[:, -count:]
        return joined

    def windows(self, extended: Tensor, offsets: Tensor) -> Tensor:
        """Adds an axis after time: element (t, i) is frame `t + offsets[i]` of the result of `extend`."""
        return extended[:, self.times + offsets]
