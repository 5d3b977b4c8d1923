"""Squared errors of the signals as they are, in which loud clips count for more."""

import torch.nn.functional as F
from torch import Tensor

from lit_bwe.errors import UserError
from lit_bwe.training.losses.base import Loss, Pair, power, stft


class Waveform(Loss):
    """The mean squared error of the samples.

    Args:
        scale: Both signals are multiplied by this first.
    """

    def __init__(self, weight: float = 1.0, scale: float = 1.0) -> None:
        super().__init__(weight)
        self.scale = scale

    def forward(self, pair: Pair) -> Tensor:
        return F.mse_loss(*pair.scaled(self.scale))


class Magnitude(Loss):
    """The mean squared error of STFT magnitudes. The STFT keeps the signal's power, so it is on `Waveform`'s scale.

    Args:
        size: The Hann window in samples. Its hop is a quarter of that.
        exponent: Magnitudes are raised to this first. Below 1, quiet bands count for more.
        scale: Both signals are multiplied by this first.
    """

    def __init__(self, weight: float = 1.0, size: int = 512, exponent: float = 1.0, scale: float = 1.0) -> None:
        super().__init__(weight)
        if size < 4 or exponent <= 0:
            raise UserError(f"the STFT's size must be 4 or more and its exponent above 0, not {size} and {exponent}")
        self.size, self.exponent, self.scale = size, exponent, scale

    def forward(self, pair: Pair) -> Tensor:
        return magnitude_error(*pair.scaled(self.scale), self.size, self.exponent)


def magnitude_error(estimate: Tensor, target: Tensor, size: int = 512, exponent: float = 1.0) -> Tensor:
    """The mean squared error between STFT magnitudes, each raised to `exponent`."""
    estimate, target = ((power(stft(x, size, size // 4)) + 1e-10) ** (exponent / 2) for x in (estimate, target))
    return F.mse_loss(estimate, target)
