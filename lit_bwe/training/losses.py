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


def compressed_error(estimate: Tensor, target: Tensor) -> Tensor:
    """Between two power spectra, with magnitudes raised to 0.3 as loudness is."""
    return F.mse_loss((estimate + 1e-7) ** 0.15, (target + 1e-7) ** 0.15)


def envelope_error(estimate: Tensor, target: Tensor) -> Tensor:
    """Between two power spectra, in bels over sixteen equal bands."""
    heard, meant = (torch.log10(x[..., :-1].unflatten(-1, (16, -1)).mean(-1) + 1e-6) for x in (estimate, target))
    return F.l1_loss(heard, meant)


def complex_error(estimate: Tensor, target: Tensor, weights: Tensor) -> Tensor:
    """Between two complex spectra, compressed as in `compressed_error` and with their phase. Bins have `weights`."""
    heard, meant = (x * (power(x) + 1e-7) ** -0.35 for x in (estimate, target))
    return (power(heard - meant) * weights).mean() / weights.mean()


def tone_error(estimate: Tensor, target: Tensor) -> Tensor:
    """Between two 257-bin power spectra: the long-term error of level and colouring below 3.6 kHz, in dB."""
    heard, meant = (x[..., 4:116].mean(1).unflatten(-1, (28, 4)).sum(-1) + 1e-4 for x in (estimate, target))
    share = meant.sqrt() / meant.sqrt().sum(-1, keepdim=True)
    colouring = (share * torch.log10(heard / meant).abs()).sum(-1)
    return 10 * (colouring + torch.log10(heard.sum(-1) / meant.sum(-1)).abs()).mean()
