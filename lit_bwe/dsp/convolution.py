"""`conv1d` for long kernels, computed in the frequency domain where that takes less arithmetic.

It is overlap-save with every stage a real matrix product: a small DFT of each block, a mix of the channels at each
frequency, and an inverse DFT. A complex product takes three real ones, whose sums are folded into the transforms.
"""

import math
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

BLOCKS = (12, 16, 24, 32, 48, 64, 96, 128, 192, 256)
MEMORY_COST = 24  # moving a number through memory takes as long as about this many multiply-accumulates
KERNEL_SPECTRA = 1 << 23  # the most that exist at once


def convolve(signal: Tensor, weight: Tensor, bias: Tensor, stride: int = 1) -> Tensor:
    """(batch, time, inputs) and (outputs, inputs, odd kernel) to (batch, time / stride, outputs), zero-padded."""
    outputs, inputs, kernel = map(int, weight.shape)  # while tracing, sizes are tensors
    block = None
    if _may_use_spectra(signal):
        batch, length = signal.shape[0], signal.shape[1] // stride
        block = _best_block(batch, length, inputs * stride, outputs, math.ceil(kernel / stride))
    if block is None:
        return F.conv1d(signal.transpose(1, 2), weight, bias, stride, kernel // 2).transpose(1, 2)
    return spectral(signal, weight, stride, block) + bias


def spectral(signal: Tensor, weight: Tensor, stride: int, block: int) -> Tensor:
    """The convolution without its bias, in blocks of `block` frames of `stride` samples."""
    batch, time, _ = signal.shape
    before, taps = weight.shape[2] // 2, math.ceil(weight.shape[2] / stride)
    hop, length = block - taps + 1, math.ceil(time / stride)
    count = math.ceil(length / hop)
    if stride > 1:  # each phase of the stride becomes an input of its own
        weight = F.pad(weight, (0, taps * stride - weight.shape[2])).unflatten(2, (taps, stride))
        weight = weight.permute(0, 3, 1, 2).flatten(1, 2)
    inputs = weight.shape[1]
    hops = F.pad(signal, (0, 0, before, (count + 1) * hop * stride - time - before)).reshape(batch, -1, hop, inputs)
    blocks = torch.cat([hops[:, :-1], hops[:, 1:, : taps - 1]], 2).flatten(0, 1)

    of_signal, of_kernel, inverse = (torch.from_numpy(matrix) for matrix in _transforms(block, taps))
    points = len(of_signal)
    spectra = torch.bmm(of_signal.expand(len(blocks), -1, -1), blocks).transpose(0, 1)
    pieces = []
    for kernels in weight.split(max(1, KERNEL_SPECTRA // (points * inputs))):
        response = (of_kernel @ kernels.reshape(-1, taps).T).view(points, -1, inputs)
        mixed = torch.bmm(spectra, response.transpose(1, 2))
        pieces.append(torch.bmm(inverse.expand(len(blocks), -1, -1), mixed.transpose(0, 1)))
    return (torch.cat(pieces, 2) if len(pieces) > 1 else pieces[0]).view(batch, count * hop, -1)[:, :length]


def _may_use_spectra(signal: Tensor) -> bool:
    """Only in full precision on a CPU, and never in a traced graph, which must suit every length."""
    traced = torch.jit.is_tracing() or torch.compiler.is_compiling()
    return signal.is_cpu and signal.dtype == torch.float32 and not torch.is_autocast_enabled("cpu") and not traced


@cache
def _best_block(batch: int, length: int, inputs: int, outputs: int, taps: int) -> int | None:
    """The cheapest block size, or None where direct convolution is cheaper."""
    costs: dict[int | None, float] = {None: batch * length * inputs * outputs * taps}
    for block in BLOCKS:
        hop, points = block - taps + 1, 3 * block // 2 - 1
        if hop >= max(taps - 1, 1):
            each = inputs * (block + 2 * MEMORY_COST) + inputs * outputs + outputs * (hop + MEMORY_COST)
            costs[block] = points * (batch * math.ceil(length / hop) * each + inputs * outputs * (taps + MEMORY_COST))
    return min(costs, key=costs.__getitem__)


@cache
def _transforms(block: int, taps: int) -> tuple[np.ndarray, ...]:
    """Matrices for which `inverse @ ((of_signal @ x) * (of_kernel @ w))` correlates x with w."""
    signal = np.fft.rfft(np.eye(block), axis=0)
    kernel = signal[:, :taps].conj()
    real, imaginary = (np.fft.irfft(unit * np.eye(len(signal)))[:, : block - taps + 1] for unit in (1, 1j))
    inner = slice(1, -1)  # the first and last bins are real, and need one product
    # (a + bi)(c + di) = ac - bd + ((a + b)(c + d) - ac - bd)i
    of_signal, of_kernel = (np.concatenate([z.real, z.imag[inner], (z.real + z.imag)[inner]]) for z in (signal, kernel))
    inverse = np.concatenate([real - imaginary, -(real + imaginary)[inner], imaginary[inner]]).T
    return tuple(np.ascontiguousarray(matrix, np.float32) for matrix in (of_signal, of_kernel, inverse))
