"""Losses between (batch, samples) signals at 16 kHz, for any model."""

import torch
import torch.nn.functional as F
from torch import Tensor


def power(spectrum: Tensor) -> Tensor:
    return spectrum.real**2 + spectrum.imag**2


def stft(signal: Tensor, size: int, hop: int) -> Tensor:
    """Hann frames as (..., frames, bins), scaled so that white noise has its own variance as power in each bin."""
    padded = F.pad(signal.float(), (0, max(0, size - signal.shape[-1])))
    window = torch.hann_window(size, device=signal.device) / (size * 3 / 8) ** 0.5
    return torch.fft.rfft(padded.unfold(-1, size, hop) * window)


def magnitude_error(estimate: Tensor, target: Tensor, size: int = 512, exponent: float = 1.0) -> Tensor:
    """The mean squared error between STFT magnitudes, each raised to `exponent`."""
    heard, meant = ((power(stft(signal, size, size // 4)) + 1e-10) ** (exponent / 2) for signal in (estimate, target))
    return F.mse_loss(heard, meant)
