"""Stand-ins for Wideline's Fourier transforms, as matrix products: ONNX Runtime's own DFT is five times slower."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lit_bwe.models.wideline.spectra import ALL_BINS, HOP, LOW_BINS, OVERLAP, WINDOW, Analysis, Complex, Synthesis

SIZE = 2 * WINDOW
OUTER, INNER = 32, 16
GROUPS = OUTER // 2 + 1


class Fourier:
    """The real DFT of `SIZE` points in two stages (Cooley and Tukey), on one column per frame.

    Sample INNER * a + b meets bin c + OUTER * d. The first stage sums over a, and the second, with the twiddle
    factors folded in, over b. Only c up to OUTER / 2 is computed; the other bins are conjugates of those.
    """

    def __init__(self) -> None:
        a, b, c, d = np.arange(OUTER), np.arange(INNER), np.arange(GROUPS), np.arange(INNER)
        first = np.exp(-2j * np.pi * c[:, None] * a / OUTER)
        bins = c[:, None] + OUTER * d
        second = np.exp(-2j * np.pi * bins[..., None] * b / SIZE)
        sign = np.where(bins > WINDOW, -1, 1)[..., None]
        blocks = np.block([[second.real, -second.imag], [sign * second.imag, sign * second.real]])
        bins = np.minimum(bins, SIZE - bins)
        self.rows = torch.tensor(np.concatenate([bins, ALL_BINS + bins], 1).ravel())  # into real parts, then imaginary
        self.order = torch.tensor(np.unique(self.rows.numpy(), return_index=True)[1])
        self.first = torch.tensor(np.stack([first.real, first.imag], 1).reshape(-1, OUTER), dtype=torch.float32)
        self.second = torch.tensor(blocks, dtype=torch.float32)

    def __call__(self, samples: Tensor) -> Tensor:
        """(SIZE, frames) to (2 * ALL_BINS, frames)."""
        groups = (self.first @ samples.reshape(OUTER, -1)).reshape(GROUPS, 2 * INNER, -1)
        return (self.second @ groups).reshape(len(self.rows), -1).index_select(0, self.order)


class Inverse(nn.Module):
    """(batch, time, bins), with zeros above, to (SIZE, frames): the transpose of `Fourier`, suitably weighted."""

    def __init__(self, fourier: Fourier, bins: int) -> None:
        super().__init__()
        part, frequency = fourier.rows // ALL_BINS, fourier.rows % ALL_BINS
        copies = fourier.rows.bincount()[fourier.rows]
        weight = (frequency < bins) * torch.where(frequency % WINDOW == 0, 1 - part, 2) / (SIZE * copies)
        self.bins = bins
        self.rows = part * bins + frequency % bins
        self.second = (fourier.second * weight.view(GROUPS, -1, 1)).mT.contiguous()
        self.first = fourier.first.T.contiguous()

    def forward(self, spectrum: Complex) -> Tensor:
        columns = torch.cat([spectrum.real, spectrum.imag], -1).reshape(-1, 2 * self.bins).t()
        groups = self.second @ columns.index_select(0, self.rows).reshape(GROUPS, 2 * INNER, -1)
        return (self.first @ groups.reshape(2 * GROUPS, -1)).reshape(SIZE, -1)


class MatrixAnalysis(nn.Module):
    def __init__(self, analysis: Analysis) -> None:
        super().__init__()
        responses = analysis(torch.eye(OVERLAP * HOP))
        self.matrix = torch.cat([responses.real, responses.imag], -1)

    def forward(self, hops: Tensor) -> Complex:
        return Complex(*(hops @ self.matrix).split(LOW_BINS, -1))


class MatrixRectifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fourier = Fourier()
        self.inverse = Inverse(self.fourier, LOW_BINS)

    def forward(self, spectrum: Complex) -> Complex:
        rectified = self.fourier(self.inverse(spectrum).abs())
        return Complex(*rectified.t().reshape(spectrum.real.shape[0], -1, 2 * ALL_BINS).split(ALL_BINS, -1))


class MatrixSynthesis(nn.Module):
    def __init__(self, synthesis: Synthesis) -> None:
        super().__init__()
        self.window, self.padding = synthesis.window, synthesis.padding
        self.inverse = Inverse(Fourier(), ALL_BINS)

    def forward(self, spectrum: Complex) -> Tensor:
        frames = self.inverse(spectrum).t().reshape(spectrum.real.shape[0], -1, SIZE)
        return F.pad(frames * self.window, (0, self.padding))
