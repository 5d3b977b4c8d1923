"""A differentiable measure of audible error, after the loudness model of ITU-T P.862 without its time alignment."""

from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from lit_bwe.training.losses.base import Loss, Pair

BIN_HZ = 31.25
HERTZ = np.arange(257) * BIN_HZ
HANDSET_HZ = [0, 50, 100, 125, 160, 200, 250, 300, 350, 400, 500, 600, 3250, 3500, 4000, 8000]
HANDSET_DB = [-212, -52, -32, -24, -18, -12, -8, -6, -4, -2, -1, 0, 0, -8, -212, -212]
SYLLABLE_FRAMES = 20


class Disturbance(Loss):
    """It forgives level and steady colouring, so a model can game it. Pair it with `LongTermSpectrum`.

    Args:
        band: Listen through a handset, or through headphones up to 8 kHz.
    """

    bands: Tensor
    width: Tensor
    threshold: Tensor
    exponent: Tensor
    speech_band: Tensor

    def __init__(self, weight: float = 1.0, band: Literal["narrow", "wide"] = "wide") -> None:
        super().__init__(weight)
        self.narrow = narrow = band == "narrow"
        edges = _band_edges(128 if narrow else 256)
        low, high = edges[1:-1], edges[2:]
        width = _bark(HERTZ[high] - 15.6) - _bark(HERTZ[low] - 15.6)
        centre = (HERTZ[low] + HERTZ[high - 1]) / 2
        bins = np.arange(len(HERTZ))[:, None]
        rumble = (HERTZ / 100) ** 4
        handset, headphones = 10 ** (np.interp(HERTZ, HANDSET_HZ, HANDSET_DB) / 10), 10**0.9 * rumble / (1 + rumble)
        listening = handset if narrow else headphones
        tables = {
            "bands": ((bins >= low) & (bins < high)) * listening[:, None] * 33 * 6.910853e-6 / width,
            "width": width,
            "threshold": 10 ** (np.clip(7.5 * (centre / 1000) ** -0.8 - 12, -6, 70) / 10),
            "exponent": 0.23 * np.clip(6 / (_bark(centre) + 2), 1, 2) ** 0.15,
            "speech_band": (HERTZ >= 350) & (HERTZ <= 3250),
        }
        for name, table in tables.items():
            self.register_buffer(name, torch.tensor(table, dtype=torch.float32), persistent=False)

    def forward(self, pair: Pair) -> Tensor:
        powers = pair.powers(1000 / BIN_HZ) if self.narrow else pair.known_powers(1000 / BIN_HZ)
        missing = len(HERTZ) - powers[0].shape[-1]
        return self._of_each_clip(*(F.pad(power, (0, missing)) if missing else power for power in powers)).mean()

    def _of_each_clip(self, estimate: Tensor, target: Tensor) -> Tensor:
        estimate, target = self._at_listening_level(estimate), self._at_listening_level(target)
        active = self._audible(target, 100).sum(-1, keepdim=True) > 1e7
        estimate_mean, target_mean = (
            (self._audible(x, 100) * active).mean(1, keepdim=True) for x in (estimate, target)
        )
        target = target * ((estimate_mean + 1000) / (target_mean + 1000)).clamp(0.01, 100)  # forgives steady colouring
        total = self._audible(target).sum(-1, keepdim=True)
        gain = (total + 5e3) / (self._audible(estimate).sum(-1, keepdim=True) + 5e3)
        gain = 0.8 * gain + 0.2 * torch.cat([gain[:, :1], gain[:, :-1]], 1)
        estimate = estimate * gain.clamp(3e-4, 5)  # forgives short-term gain

        estimate_loudness, target_loudness = self._loudness(estimate), self._loudness(target)
        masked = 0.25 * torch.minimum(estimate_loudness, target_loudness)
        error = F.relu((estimate_loudness - target_loudness).abs() - masked) * self.width
        symmetric = torch.sqrt((error**2).sum(-1) / self.width.sum() + 1e-8) * self.width.sum()
        added = ((estimate + 50) / (target + 50)) ** 1.2  # added sound annoys more than missing sound
        asymmetric = (error * added.clamp(max=12) * torch.sigmoid(2 * (added - 3))).sum(-1)
        softening = ((total[..., 0] + 1e5) / 1e7) ** 0.04
        return 0.1 * _over_syllables(symmetric / softening) + 0.0309 * _over_syllables(asymmetric / softening)

    def _at_listening_level(self, spectrum: Tensor) -> Tensor:
        level = (spectrum * self.speech_band).sum(-1).mean(-1) + 1e-9
        return (spectrum * (1e7 * 512 * 96 / level)[:, None, None]) @ self.bands

    def _audible(self, bands: Tensor, margin: float = 1) -> Tensor:
        return bands * (bands > margin * self.threshold)

    def _loudness(self, bands: Tensor) -> Tensor:
        growth = (0.5 + 0.5 * bands / self.threshold) ** self.exponent - 1
        return 0.1866 * (2 * self.threshold) ** self.exponent * F.relu(growth)


def _over_syllables(frames: Tensor) -> Tensor:
    """The worst moments of each syllable count most."""
    span = min(SYLLABLE_FRAMES, frames.shape[1])
    sixth_powers = (frames.clamp(max=45)[:, None] / 10) ** 6
    syllables = (F.avg_pool1d(sixth_powers, span, SYLLABLE_FRAMES // 2)[:, 0] + 1e-12) ** (1 / 6)
    return 10 * torch.sqrt((syllables**2).mean(-1))


def _bark(hertz: np.ndarray) -> np.ndarray:
    return 7 * np.arcsinh(hertz / 650)


def _band_edges(top: int) -> np.ndarray:
    """Groups bins into bands from a third of a Bark wide at the bottom to 0.6 at the top."""
    edges = [0]
    while edges[-1] < top:
        first = edges[-1]
        last = first + 1
        limit = 0.33 + 0.013 * _bark(HERTZ[first])
        while last < top and _bark(HERTZ[last] + 15.6) - _bark(HERTZ[first] - 15.6) < limit:
            last += 1
        edges.append(last)
    return np.array(edges)
