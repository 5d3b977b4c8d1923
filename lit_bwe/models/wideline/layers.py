"""Wideline's causal layers. Tensors are (batch, time, bins, channels); whole-frame features have one bin."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lit_bwe.models.streaming import Memory


class FrameBlock(nn.Module):
    """Mixes whole-frame features over past frames: phone, pitch, speaker and channel."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.history = 4 * dilation
        self.norm = nn.LayerNorm(width)
        self.time = nn.Conv2d(width, width, (5, 1), dilation=(dilation, 1), groups=width)
        self.expand = nn.Linear(width, 2 * width)
        self.project = nn.Linear(2 * width, width)
        nn.init.zeros_(self.project.weight)

    def forward(self, frames: Tensor, memory: Memory, name: str) -> Tensor:
        normed = self.norm(frames)
        extended = memory.extend(name, normed, self.history)
        return frames + self.project(F.gelu(self.expand(normed + self._over_time(extended))))

    def _over_time(self, extended: Tensor) -> Tensor:
        if not (extended.is_cpu and extended.requires_grad):
            return self.time(extended.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        # On a CPU, the gradient of that dilated convolution would take a third of a training step.
        mixed: Tensor = self.time.get_parameter("bias")
        length = extended.shape[1] - self.history
        for age, weights in enumerate(self.time.weight.flatten(1).T.contiguous()):
            mixed = torch.addcmul(mixed, extended.narrow(1, age * self.time.dilation[0], length), weights)
        return mixed


class BinConv(nn.Module):
    """Looks at five bins, `spread` apart, of this and earlier frames: harmonics and onsets."""

    def __init__(self, inputs: int, outputs: int, frames: int, spread: int = 1) -> None:
        super().__init__()
        self.history, self.spread = frames - 1, spread
        initial = nn.Linear(frames * 5 * inputs, outputs)
        self.weight, self.bias = initial.weight, initial.bias  # a matrix, as Muon takes nothing else

    def forward(self, extended: Tensor) -> Tensor:
        """`extended` begins with `history` frames that get no output."""
        kernel = self.weight.view(self.weight.shape[0], self.history + 1, 5, -1).permute(0, 3, 1, 2)
        planes = extended.permute(0, 3, 1, 2)
        planes = F.conv2d(planes, kernel, self.bias, padding=(0, 2 * self.spread), dilation=(1, self.spread))
        return planes.permute(0, 2, 3, 1)
