"""An exactly invertible constant-Q transform.

This is the non-stationary Gabor transform of Schörkhuber, Klapuri, Holighaus and Dörfler (2014): one long FFT, a Hann
window in frequency for each bin, and one short inverse FFT per bin that puts all bins on the same time grid.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

ERB_OFFSET_HZ = (
    228.7  # Bandwidths follow the ear's, in proportion to frequency plus this; 6.61 Hz at 48 bins an octave.
)


class Coefficients(NamedTuple):
    """A transformed signal. Frame t is centred on sample t * hop, and the frames past `length` cover padding."""

    bins: Tensor  # (..., bins, frames), complex; a sine at a bin's centre has its amplitude as the magnitude.
    rest: Tensor  # (..., frequencies): the spectrum under the lowest bin and over the highest.
    length: int


@dataclass(frozen=True)
class ConstantQ:
    """Call it on (..., samples) to transform; `inverse` gives the samples back."""

    rate: int = 16000
    bins_per_octave: int = 48
    lowest: float = 250.0

    def bandwidth(self, frequency: float) -> float:
        """The whole width in Hz of the window centred on `frequency`."""
        step = 2 ** (1 / self.bins_per_octave)
        return (step - 1 / step) * (frequency + ERB_OFFSET_HZ)

    @cached_property
    def frequencies(self) -> tuple[float, ...]:
        """The centres of all bins whose windows end under the Nyquist frequency."""
        count = math.ceil(self.bins_per_octave * math.log2(self.rate / 2 / self.lowest))
        centres = (self.lowest * 2 ** (k / self.bins_per_octave) for k in range(count))
        return tuple(centre for centre in centres if centre + self.bandwidth(centre) / 2 <= self.rate / 2)

    @cached_property
    def hop(self) -> int:
        """Samples per frame: the longest FFT-friendly step at which the widest bin does not alias."""
        longest = self.rate / self.bandwidth(self.frequencies[-1])
        return max(size << shift for size in (1, 3) for shift in range(16) if size << shift <= longest)

    @cached_property
    def reach(self) -> int:
        """Samples after which the slowest bin's response is under -60 dB."""
        return math.ceil(7 * self.rate / self.bandwidth(self.lowest) / self.hop) * self.hop

    def __call__(self, signal: Tensor) -> Coefficients:
        length = signal.shape[-1]
        # The FFT is circular: padding by the reach keeps the signal's end out of its first frames.
        frames = _round_up(math.ceil((length + self.reach) / self.hop))
        windows = _windows(self, frames, signal.dtype, signal.device)
        spectrum = torch.fft.rfft(signal, frames * self.hop, norm="forward")
        bands = spectrum.new_zeros(*signal.shape[:-1], len(self.frequencies) * frames)
        bands[..., windows.slot] = spectrum[..., windows.line] * windows.analysis
        bins = torch.fft.ifft(bands.unflatten(-1, (-1, frames)), norm="forward")
        return Coefficients(bins, spectrum * windows.rest, length)

    def inverse(self, coefficients: Coefficients) -> Tensor:
        """The signal whose coefficients are nearest to these, which is the original if they are unchanged."""
        bins, rest, length = coefficients
        frames = bins.shape[-1]
        windows = _windows(self, frames, rest.real.dtype, rest.device)
        bands = torch.fft.fft(bins, norm="forward").flatten(-2)
        spectrum = rest.index_add(-1, windows.line, bands[..., windows.slot] * windows.synthesis)
        return torch.fft.irfft(spectrum, frames * self.hop, norm="forward")[..., :length]


class _Windows(NamedTuple):
    """The non-zero points of all bins' windows, end to end."""

    line: Tensor  # Each point's place in the long spectrum,
    slot: Tensor  # and in the flattened (bins, frames) array of short spectra.
    analysis: Tensor
    synthesis: Tensor
    rest: Tensor  # The share of each spectral line that no bin carries.


def _round_up(frames: int) -> int:
    """Four sizes an octave, so that FFTs are fast and files of similar length share their windows."""
    unit = 1 << max(frames.bit_length() - 3, 0)
    return math.ceil(frames / unit) * unit


@lru_cache(maxsize=16)
@torch.inference_mode(False)  # Cached tensors must also serve a later call that records gradients.
def _windows(transform: ConstantQ, frames: int, dtype: torch.dtype, device: torch.device) -> _Windows:
    size = frames * transform.hop
    lines_per_hz = size / transform.rate
    centres = torch.tensor(transform.frequencies, dtype=torch.float64) * lines_per_hz
    widths = torch.tensor([transform.bandwidth(f) for f in transform.frequencies], dtype=torch.float64) * lines_per_hz

    first = (centres - widths / 2).floor().long() + 1
    counts = (centres + widths / 2).ceil().long() - first
    owner = torch.repeat_interleave(counts)
    line = torch.arange(len(owner)) + (first - counts.cumsum(0) + counts)[owner]
    window = _hann((line - centres[owner]) / widths[owner])

    # The two outer bands are flat, and fade as the outermost bins rise.
    lines = torch.arange(size // 2 + 1)
    below = 1 - _hann(((lines - centres[0]) / widths[0]).clamp(-0.5, 0))
    above = 1 - _hann(((lines - centres[-1]) / widths[-1]).clamp(0, 0.5))
    outer = below**2 + above**2
    total = outer.index_add(0, line, window**2)

    # Wrapping each band around its short spectrum, not shifting it, keeps the phase of the band-passed signal.
    slot = owner * frames + line % frames
    weights = (2 * window, window / total[line] / 2, outer / total)
    return _Windows(line.to(device), slot.to(device), *(weight.to(device, dtype) for weight in weights))


def _hann(position: Tensor) -> Tensor:
    return torch.cos(math.pi * position) ** 2
