"""Errors of spectra on the scales of hearing. Each has a factor that brings it near 1 on coded speech."""

import torch
import torch.nn.functional as F
from torch import Tensor

from lit_bwe.training.losses.base import Loss, Pair, average, power

PHASE_FADE = (32, 64)  # bins: a codec loses the phase from 1 to 2 kHz, and an abrupt end would leave a step there


class CompressedMagnitude(Loss):
    """The squared error of magnitudes raised to 0.3, as loudness is, in windows of 8, 32 and 64 ms."""

    def forward(self, pair: Pair) -> Tensor:
        powers = [pair.known_powers(window) for window in (8, 32, 64)]
        return 100 * average(F.mse_loss((x + 1e-7) ** 0.15, (y + 1e-7) ** 0.15) for x, y in powers)


class Envelope(Loss):
    """The absolute error in bels of bands 500 Hz wide, in windows of 8 and 32 ms."""

    def forward(self, pair: Pair) -> Tensor:
        return (self._error(pair, 8) + self._error(pair, 32)) / 2

    def _error(self, pair: Pair, window: int) -> Tensor:
        bins = window // 2  # in each band
        bands = (x[..., : x.shape[-1] // bins * bins].unflatten(-1, (-1, bins)) for x in pair.known_powers(window))
        estimate, target = (torch.log10(x.mean(-1) + 1e-6) for x in bands)
        return F.l1_loss(estimate, target)


class CompressedComplex(Loss):
    """The squared error of compressed spectra with their phase, below 2 kHz."""

    def forward(self, pair: Pair) -> Tensor:
        start, end = PHASE_FADE
        fade = ((end - torch.arange(end, device=pair.target.device)) / (end - start)).clamp(max=1)
        estimate, target = (x * (power(x) + 1e-7) ** -0.35 for x in (x[..., :end] for x in pair.spectra(32)))
        return 10 * ((power(estimate - target) * fade).mean() / fade.mean())


class LongTermSpectrum(Loss):
    """The error in dB of each clip's level and colouring below 3.6 kHz."""

    def forward(self, pair: Pair) -> Tensor:
        estimate, target = (x[..., 4:116].mean(1).unflatten(-1, (28, 4)).sum(-1) + 1e-4 for x in pair.powers(32))
        share = target.sqrt() / target.sqrt().sum(-1, keepdim=True)
        colouring = (share * torch.log10(estimate / target).abs()).sum(-1)
        return 10 * (colouring + torch.log10(estimate.sum(-1) / target.sum(-1)).abs()).mean()
