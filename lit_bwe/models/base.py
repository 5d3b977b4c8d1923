"""What every model offers to training, inference and export."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from lit_bwe.audio import NARROW_TO_WIDE, Rates
from lit_bwe.errors import UserError
from lit_bwe.models.rates import checked_rates


class Model(nn.Module):
    """`forward` maps (batch, n) at `input_rate` to the same stretch at `output_rate`, aligned, for any n from 1 up.

    A subclass passes its constructor's arguments on to this constructor, as plain values: a checkpoint stores them.
    """

    input_rate: int = NARROW_TO_WIDE.input
    output_rate: int = NARROW_TO_WIDE.output
    context: int  # input samples on each side that an output sample depends on
    stride: int = 1  # a block that starts on a multiple of this gives the whole signal's result
    free_arguments: tuple[str, ...] = ("dropout",)  # those that may change while the weights stay

    def __init__(self, **arguments: Any) -> None:
        super().__init__()
        self.arguments = arguments
        self.register_forward_hook(_check_forward)

    @property
    def rates(self) -> Rates:
        return checked_rates(self.input_rate, self.output_rate)

    @property
    def block_stride(self) -> int:
        """The least multiple of `stride` that lasts a whole number of output samples."""
        return math.lcm(self.stride, self.rates.period)

    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())

    def hidden_matrices(self) -> list[nn.Parameter]:
        """The weights that Muon may train. A kernel counts as a matrix with a row for each output."""
        return []

    def macs_per_second(self) -> float:
        """Multiply-accumulates in convolutions and matrix products for a second of audio."""

        def macs(seconds: int) -> float:
            with torch.no_grad(), FlopCounterMode(display=False) as counter:
                self(torch.zeros(1, seconds * self.rates.input, device=device_of(self)))
            return counter.get_total_flops() / 2

        return macs(2) - macs(1)  # the difference leaves out the padding


def device_of(model: Model) -> torch.device:
    return next(iter([*model.parameters(), *model.buffers()]), torch.empty(0)).device


def check_output(model: Model, narrow: Tensor, wide: Tensor) -> None:
    """A wrong length would otherwise shift the blocks of a file, or fail deep inside a loss."""
    if torch.jit.is_tracing():  # sizes are then tensors, and the graph is checked afterwards
        return
    expected = (narrow.shape[0], model.rates.to_output(narrow.shape[-1]))
    if wide.shape != expected:
        raise UserError(
            f"{type(model).__name__} works from {model.rates}, so for an input of shape {tuple(narrow.shape)} "
            f"it must return {expected}, not {tuple(wide.shape)}"
        )


def _check_forward(model: Model, inputs: tuple[Tensor, ...], wide: Tensor) -> None:
    if inputs:  # one passed by name is not among them
        check_output(model, inputs[0], wide)
