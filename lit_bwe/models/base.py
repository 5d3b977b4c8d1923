"""What every model offers to training, inference and export."""

from typing import Any

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from lit_bwe.audio import NARROW_TO_WIDE, Rates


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

    @property
    def rates(self) -> Rates:
        return Rates(self.input_rate, self.output_rate)

    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())

    def hidden_matrices(self) -> list[nn.Parameter]:
        """The weights that Muon may train. A kernel counts as a matrix with a row for each output."""
        return []

    def macs_per_second(self) -> float:
        """Multiply-accumulates in convolutions and matrix products for a second of audio."""
        device = next(self.parameters()).device

        def macs(seconds: int) -> float:
            with torch.no_grad(), FlopCounterMode(display=False) as counter:
                self(torch.zeros(1, seconds * self.input_rate, device=device))
            return counter.get_total_flops() / 2

        return macs(2) - macs(1)  # the difference leaves out the padding
