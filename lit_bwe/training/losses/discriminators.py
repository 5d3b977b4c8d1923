"""Each maps (batch, samples) at a rate to the output of all its layers. The last holds its scores."""

from collections.abc import Iterable

import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.parametrizations import weight_norm

from lit_bwe.training.losses.base import power, stft


class Layers(nn.ModuleList):
    """Convolutions to each of (channels, kernel, stride) in turn, from one channel."""

    def __init__(self, shapes: Iterable[tuple[int, tuple[int, int], tuple[int, int]]]) -> None:
        super().__init__()
        before = 1
        for channels, kernel, stride in shapes:
            self.append(weight_norm(nn.Conv2d(before, channels, kernel, stride, (kernel[0] // 2, kernel[1] // 2))))
            before = channels

    def forward(self, picture: Tensor) -> list[Tensor]:
        *hidden, last = self
        outputs = [picture[:, None]]
        for layer in hidden:
            outputs.append(F.leaky_relu(layer(outputs[-1]), 0.1))
        return [*outputs[1:], last(outputs[-1])]


class PeriodDiscriminator(nn.Module):
    """After HiFi-GAN (Kong, Kim and Bae, 2020): it looks along every `period`-th sample."""

    def __init__(self, period: int, width: int) -> None:
        super().__init__()
        self.period = period
        strided = [(factor * width, (5, 1), (3, 1)) for factor in (1, 4, 16, 32)]
        self.layers = Layers([*strided, (32 * width, (5, 1), (1, 1)), (1, (3, 1), (1, 1))])

    def forward(self, signal: Tensor, rate: int) -> list[Tensor]:
        return self.layers(F.pad(signal, (0, -signal.shape[-1] % self.period)).unflatten(-1, (-1, self.period)))


class ResolutionDiscriminator(nn.Module):
    """After UnivNet (Jang and others, 2021), but on magnitudes raised to 0.3, so that a quiet high band shows."""

    def __init__(self, milliseconds: float, width: int) -> None:
        super().__init__()
        self.milliseconds = milliseconds
        wide = [(width, (3, 9), (1, stride)) for stride in (1, 2, 2, 2)]
        self.layers = Layers([*wide, (width, (3, 3), (1, 1)), (1, (3, 3), (1, 1))])

    def forward(self, signal: Tensor, rate: int) -> list[Tensor]:
        size = round(self.milliseconds * rate / 1000)
        return self.layers((power(stft(signal, size, size // 4)) + 1e-7) ** 0.15)
