"""Wideline's causal layers. Tensors are (batch, time, bins, channels); whole-frame features have one bin."""

from typing import Any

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
        if not _learns_on_cpu(extended):
            return self.time(extended.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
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

    def kernel(self) -> Tensor:
        """(outputs, frames, bins, inputs)"""
        return self.weight.view(self.weight.shape[0], self.history + 1, 5, -1)

    def forward(self, extended: Tensor) -> Tensor:
        """`extended` begins with `history` frames that get no output."""
        # In bfloat16, torch's own gradient is the faster.
        by_products = _learns_on_cpu(extended) and not torch.is_autocast_enabled("cpu")
        convolve = _WithProductGradient.apply if by_products else _over_bins
        return convolve(extended, self.kernel(), self.bias, self.spread)


def _learns_on_cpu(signal: Tensor) -> bool:
    """There, torch finds the gradient of a narrow or dilated kernel several times more slowly than it could."""
    return signal.is_cpu and signal.requires_grad and not torch.jit.is_tracing()


def _over_bins(signal: Tensor, kernel: Tensor, bias: Tensor | None, spread: int, frames: int = 0) -> Tensor:
    signal, kernel = signal.permute(0, 3, 1, 2), kernel.permute(0, 3, 1, 2)
    return F.conv2d(signal, kernel, bias, padding=(frames, 2 * spread), dilation=(1, spread)).permute(0, 2, 3, 1)


class _WithProductGradient(torch.autograd.Function):
    """`_over_bins`, with its kernel's gradient as matrix products over stretches that stay in the cache."""

    STRETCH = 32

    @staticmethod
    def forward(context: Any, signal: Tensor, kernel: Tensor, bias: Tensor, spread: int) -> Tensor:
        context.save_for_backward(signal, kernel)
        context.spread = spread
        return _over_bins(signal, kernel, bias, spread)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        (signal, kernel), spread, stretch = context.saved_tensors, context.spread, _WithProductGradient.STRETCH
        history, of_kernel = kernel.shape[1] - 1, torch.zeros_like(kernel).flatten(2)
        for inputs, outputs in zip(signal, gradient, strict=True):
            for start in range(0, len(outputs), stretch):
                part = outputs[start : start + stretch]
                padded = F.pad(inputs[start : start + len(part) + history], (0, 0, 2 * spread, 2 * spread))
                windows = padded.unfold(1, 4 * spread + 1, 1)[..., ::spread].mT.flatten(2).contiguous()
                for frame in range(history + 1):
                    of_kernel[:, frame] += part.flatten(0, 1).T @ windows[frame : frame + len(part)].flatten(0, 1)
        of_signal = _over_bins(gradient, kernel.transpose(0, 3).flip(1, 2), None, spread, history)
        return of_signal, of_kernel.view_as(kernel), gradient.sum((0, 1, 2)), None
