"""The spectral losses that vocoders train on."""

from collections.abc import Sequence
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from lit_bwe.errors import require_positive
from lit_bwe.training.losses.base import Loss, Pair, average, checked_windows

OVERLAP = 4
FLOOR = 1e-7  # of power, against the clip's level


class MultiResolutionSTFT(Loss):
    """Spectral convergence plus the mean absolute error of log magnitudes, averaged over several windows.

    Args:
        windows: Hann windows in milliseconds. Each hop is a quarter of its window.
    """

    def __init__(self, weight: float = 1.0, windows: Sequence[float] = (16, 32, 64)) -> None:
        super().__init__(weight)
        self.windows = checked_windows(windows)

    def forward(self, pair: Pair) -> Tensor:
        return average(self._error(*_magnitudes(pair, window)) for window in self.windows)

    def _error(self, estimate: Tensor, target: Tensor) -> Tensor:
        size = torch.maximum(target.norm(), estimate.detach().norm() / 2)  # a target can be silent
        return (estimate - target).norm() / size + F.l1_loss(estimate.log(), target.log())


class Mel(Loss):
    """The mean absolute error of log mel magnitudes, from zero to half the rate.

    Args:
        bands: The number of mel bands.
        window: The Hann window in milliseconds. Its hop is a quarter of that.
    """

    def __init__(self, weight: float = 1.0, bands: int = 80, window: float = 64) -> None:
        super().__init__(weight)
        require_positive(bands=bands)
        self.bands, (self.window,) = bands, checked_windows([window])

    def forward(self, pair: Pair) -> Tensor:
        filters = _mel_filters(pair.rate, pair.samples(self.window), self.bands, pair.target.device)
        estimate, target = ((x @ filters).clamp_min(FLOOR).log() for x in _magnitudes(pair, self.window))
        return F.l1_loss(estimate, target)


def _magnitudes(pair: Pair, window: float) -> list[Tensor]:
    return [(power + FLOOR).sqrt() for power in pair.known_powers(window, OVERLAP)]


@cache
@torch.inference_mode(False)  # validation may ask first, and training cannot use what inference mode made
def _mel_filters(rate: int, size: int, bands: int, device: torch.device) -> Tensor:
    from librosa.filters import mel  # slow to import, and only this needs it

    return torch.tensor(mel(sr=rate, n_fft=size, n_mels=bands, norm=1).T, device=device)
