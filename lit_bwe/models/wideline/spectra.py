"""Wideline's frames and their Fourier transforms."""

from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

WINDOW, HOP = 256, 80  # 32 ms and 10 ms at 8 kHz; both double on the output side
OVERLAP = 4  # hops that a window touches
LOW_BINS, ALL_BINS = WINDOW // 2 + 1, WINDOW + 1


@dataclass(frozen=True)
class Complex:
    """A pair of real tensors, as ONNX has no complex arithmetic."""

    real: Tensor
    imag: Tensor

    def __getitem__(self, index: tuple) -> "Complex":
        return Complex(self.real[index], self.imag[index])

    def __add__(self, other: Self) -> "Complex":
        return Complex(self.real + other.real, self.imag + other.imag)

    def __mul__(self, other: Self) -> "Complex":
        return Complex(self.real * other.real - self.imag * other.imag, self.real * other.imag + self.imag * other.real)

    def times_conjugate(self, other: Self) -> "Complex":
        return Complex(self.real * other.real + self.imag * other.imag, self.imag * other.real - self.real * other.imag)

    def scaled(self, gain: Tensor) -> "Complex":
        return Complex(self.real * gain, self.imag * gain)

    def power(self) -> Tensor:
        return self.real * self.real + self.imag * self.imag


class Analysis(nn.Module):
    """`OVERLAP` hops of samples to the spectrum of the window that ends with them."""

    def forward(self, hops: Tensor) -> Complex:
        spectrum = torch.fft.rfft(hops[..., -WINDOW:] * torch.hann_window(WINDOW, device=hops.device))
        return Complex(spectrum.real, spectrum.imag)


class Rectifier(nn.Module):
    """The spectrum of a frame's absolute value at 16 kHz, which carries its harmonics on past 4 kHz."""

    def forward(self, spectrum: Complex) -> Complex:
        rectified = torch.fft.rfft(torch.fft.irfft(torch.complex(spectrum.real, spectrum.imag), 2 * WINDOW).abs())
        return Complex(rectified.real, rectified.imag)


class Synthesis(nn.Module):
    """A wideband spectrum to its windowed frame, padded to `OVERLAP` hops and ready to be added to its neighbours."""

    window: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.padding = 2 * (OVERLAP * HOP - WINDOW)
        hann = torch.hann_window(2 * WINDOW)
        overlap = F.pad(hann**2, (0, self.padding)).view(OVERLAP, -1).sum(0)
        self.register_buffer("window", 2 * hann / overlap.repeat(OVERLAP)[: 2 * WINDOW], persistent=False)

    def forward(self, spectrum: Complex) -> Tensor:
        frames = torch.fft.irfft(torch.complex(spectrum.real, spectrum.imag), 2 * WINDOW)
        return F.pad(frames * self.window, (0, self.padding))
