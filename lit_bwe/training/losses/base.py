"""What a loss is, and the pair of signals that it is given."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lit_bwe.errors import UserError

Both = tuple[Tensor, Tensor]  # of the estimate, and of the target
REFERENCE_RATE = 16000  # spectra at any rate have the power in each bin that they would have at this one


class Loss(nn.Module):
    """A subclass's `forward` maps a `Pair` to one number.

    Args:
        weight: Its factor in the sum. It is logged without it.
    """

    def __init__(self, weight: float = 1.0) -> None:
        super().__init__()
        if not weight >= 0:
            raise UserError(f"a loss's weight must be zero or more, not {weight}")
        self.weight = weight


class Pair:
    """An estimate and its target as (batch, samples). Each transform is made once, for all the losses that ask for it.

    Above a clip's `bandwidth` in hertz, its target holds nothing to learn.
    """

    def __init__(self, estimate: Tensor, target: Tensor, rate: int, bandwidth: Tensor | None = None) -> None:
        self.estimate, self.target, self.rate = estimate.float(), target.float(), rate
        self.bandwidth = self.target.new_full((len(target),), rate / 2) if bandwidth is None else bandwidth
        self._made: dict[tuple, Both] = {}

    @cached_property
    def level(self) -> Tensor:
        """Each clip's RMS. The louder of the two sets it, so that noise on a silent target cannot swamp a batch."""
        return torch.sqrt(torch.stack([self.target, self.estimate.detach() / 2]).square().mean(-1, True).amax(0) + 1e-8)

    def samples(self, milliseconds: float) -> int:
        return round(milliseconds * self.rate / 1000)

    def known(self, size: int) -> Tensor:
        """Whether each bin of a transform of `size` samples lies within the bandwidth, as (batch, 1, bins)."""
        hertz = torch.arange(size // 2 + 1, device=self.target.device) * self.rate / size
        return hertz <= self.bandwidth[:, None, None]

    def scaled(self, gain: float) -> Both:
        return self._once(("scaled", gain), lambda signal: signal * gain, (self.estimate, self.target))

    def spectra(self, milliseconds: float, overlap: int = 2) -> Both:
        """Complex (batch, frames, bins) of the signals over their `level`. `overlap` windows cover each sample."""
        size = self.samples(milliseconds)

        def transform(signal: Tensor) -> Tensor:
            return stft(signal / (self.level * (self.rate / REFERENCE_RATE) ** 0.5), size, size // overlap)

        return self._once(("spectra", milliseconds, overlap), transform, (self.estimate, self.target))

    def powers(self, milliseconds: float, overlap: int = 2) -> Both:
        return self._once(("powers", milliseconds, overlap), power, self.spectra(milliseconds, overlap))

    def known_powers(self, milliseconds: float, overlap: int = 2) -> Both:
        """`powers`, with zeros above the bandwidth."""
        size, powers = self.samples(milliseconds), self.powers(milliseconds, overlap)
        return self._once(("known", milliseconds, overlap), lambda each: each * self.known(size), powers)

    def _once(self, key: tuple, function: Callable[[Tensor], Tensor], both: Both) -> Both:
        if key not in self._made:
            self._made[key] = function(both[0]), function(both[1])
        return self._made[key]


def power(spectrum: Tensor) -> Tensor:
    return spectrum.real**2 + spectrum.imag**2


def stft(signal: Tensor, size: int, hop: int) -> Tensor:
    """Hann frames as (..., frames, bins), scaled so that white noise has its own variance as power in each bin."""
    padded = F.pad(signal.float(), (0, max(0, size - signal.shape[-1])))
    window = torch.hann_window(size, device=signal.device) / (size * 3 / 8) ** 0.5
    return torch.fft.rfft(padded.unfold(-1, size, hop) * window)


def average(values: Iterable[Tensor]) -> Tensor:
    return torch.stack(list(values)).mean()


def checked_windows(milliseconds: Sequence[float]) -> Sequence[float]:
    if not milliseconds or not all(1 <= each <= 500 for each in milliseconds):
        raise UserError(f"a loss's windows are in milliseconds, from 1 to 500, not {list(milliseconds)}")
    return milliseconds
