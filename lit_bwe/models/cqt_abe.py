"""Bandwidth extension with the constant-Q transform (Bachhav, Todisco, Mossi, Beaugeant and Evans, 2017)."""

import math
from bisect import bisect
from typing import Literal, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from lit_bwe.dsp.cqt import Coefficients, ConstantQ
from lit_bwe.dsp.gmm import Mapping, Mixture
from lit_bwe.errors import UserError
from lit_bwe.models.base import Model

Gain = Literal["none", "oracle", "estimated"]
Phase = Literal["oracle", "estimated"]

SPLIT_HZ = 3700
GAIN_ORDER = 4
LEVEL_SECONDS = 1.5  # The speech level is measured this far to each side of a frame.
FLOOR = 1e-5  # Of magnitudes, against that level.


class Bands(NamedTuple):
    coefficients: Coefficients
    level: Tensor  # (batch, 1, frames)
    high: Tensor  # The estimated magnitudes over the level, (batch, high bins, frames).


class CQTABEModel(Model):
    """A joint Gaussian mixture over both bands' log magnitudes estimates the high band from the low one.

    Args:
        components: The number of full-covariance Gaussians.
        bins_per_octave: The transform's resolution. With fewer bins there are more frames a second.
        smoothing: Seconds over which the estimated log magnitudes are averaged. The paper's system has 0.
    """

    free_arguments = ("smoothing",)
    centre: Tensor
    spread: Tensor
    weights: Tensor
    means: Tensor
    covariances: Tensor
    gain_polynomial: Tensor
    gain_range: Tensor

    def __init__(self, components: int = 512, bins_per_octave: int = 48, smoothing: float = 0.036) -> None:
        super().__init__(components=components, bins_per_octave=bins_per_octave, smoothing=smoothing)
        if not 1 <= components <= 4096 or not 6 <= bins_per_octave <= 96:
            raise UserError("CQT-ABE takes 1 to 4096 components and 6 to 96 bins per octave")
        if not 0 <= smoothing <= 1:
            raise UserError(f"CQT-ABE's smoothing is in seconds, from 0 to 1, not {smoothing}")
        self.transform = ConstantQ(self.output_rate, bins_per_octave)
        bins, hop = len(self.transform.frequencies), self.transform.hop
        self.low_bins = bisect(self.transform.frequencies, SPLIT_HZ)
        self.level_frames = round(LEVEL_SECONDS * self.output_rate / hop)
        self.smoothing_frames = int(smoothing * self.output_rate / hop / 2)  # to each side
        self.stride = hop // 2
        self.context = (self.transform.reach + (self.level_frames + self.smoothing_frames) * hop) // 2

        self.register_buffer("centre", torch.full((bins,), math.log(FLOOR)))
        self.register_buffer("spread", torch.ones(bins))
        self.register_buffer("weights", (torch.arange(components) == 0).float())
        self.register_buffer("means", torch.zeros(components, bins))
        self.register_buffer("covariances", torch.eye(bins).repeat(components, 1, 1))
        self.register_buffer("gain_polynomial", torch.zeros(GAIN_ORDER + 1))
        self.register_buffer("gain_range", torch.zeros(2))
        self._cached: tuple[object, Mapping] | None = None

    @property
    def mixture(self) -> Mixture:
        return Mixture(self.weights, self.means, self.covariances)

    def set_mixture(self, mixture: Mixture) -> None:
        for buffer, values in zip(self.mixture, mixture, strict=True):
            buffer.copy_(values)

    @property
    def mapping(self) -> Mapping:
        """Factorising takes a second at full size, so it is redone only when the mixture changes or moves."""
        key = (self.means.device, self.means.dtype, self.means.cpu().numpy().tobytes(), self.covariances[:, 0].sum())
        if self._cached is None or self._cached[0] != key:
            device = "cpu" if self.means.is_mps else self.means.device  # MPS lacks some of the factorisations
            self._cached = key, Mapping(Mixture(*(part.to(device) for part in self.mixture)), self.low_bins)
        return self._cached[1]

    def forward(self, narrow: Tensor) -> Tensor:
        return self.extend(narrow)

    def extend(
        self, narrow: Tensor, reference: Tensor | None = None, gain: Gain = "estimated", phase: Phase = "estimated"
    ) -> Tensor:
        """`forward` under any of the paper's conditions. The oracles need the (batch, 2 * n) `reference`."""
        return self.resynthesise(self.smooth(self.analyse(narrow)), reference, gain, phase)

    def analyse(self, narrow: Tensor) -> Bands:
        coefficients, level, low = self._low_band(narrow)
        high = self.estimate(low.mT.flatten(0, 1)).unflatten(0, (len(narrow), -1)).mT
        return Bands(coefficients, level, high.exp())

    def smooth(self, bands: Bands) -> Bands:
        """Each frame is estimated alone, so the estimate jumps whenever another component takes over."""
        side = self.smoothing_frames
        mean = F.avg_pool1d(bands.high.log(), 2 * side + 1, 1, side, count_include_pad=False)
        return bands._replace(high=mean.exp())

    def resynthesise(self, bands: Bands, reference: Tensor | None, gain: Gain, phase: Phase) -> Tensor:
        coefficients, level, high = bands
        frames = high.shape[-1]
        carrier = true = coefficients.bins[:, self.low_bins :, :frames]
        if "oracle" in (gain, phase):
            if reference is None or reference.shape[-1] != coefficients.length:
                raise UserError("an oracle condition needs the wideband reference, twice as long as the input")
            true = self.transform(reference).bins[:, self.low_bins :, :frames]
        if gain == "oracle":
            high = high * _norm(true.abs()) / _norm(high)
        else:
            high = high * level * (self._gain(_norm(high).log()) if gain == "estimated" else 1)
        carrier = true if phase == "oracle" else carrier
        # A carrier far under any recording's noise has no phase to give, so digital silence stays silent.
        high = carrier * (high / (carrier.abs() + FLOOR / 100 * level).clamp_min(1e-30))
        bins = torch.cat(
            [coefficients.bins[:, : self.low_bins], F.pad(high, (0, coefficients.bins.shape[-1] - frames))], 1
        )
        rest = coefficients.rest.clone()
        rest[:, rest.shape[1] // 2 :] = 0  # the image of the lowest frequencies
        return self.transform.inverse(Coefficients(bins, rest, coefficients.length))

    def features(self, narrow: Tensor, wide: Tensor) -> Tensor:
        """(frames, bins) to train on: the input's low band beside the reference's high band."""
        _, level, low = self._low_band(narrow)
        high = _log_over(self.transform(wide).bins[:, self.low_bins :, : low.shape[-1]].abs(), level)
        return torch.cat([low, high], 1).mT.flatten(0, 1)[level.flatten() > 0]

    def normalise(self, features: Tensor) -> Tensor:
        return (features - self.centre[: features.shape[1]]) / self.spread[: features.shape[1]]

    def estimate(self, low: Tensor) -> Tensor:
        """(frames, high bins) of log magnitudes. They are bounded, since a tone lies far from all of speech."""
        mapping = self.mapping
        high = mapping(self.normalise(low).to(mapping.slopes.device)).to(low.device).clamp(-5, 5)
        return (high * self.spread[self.low_bins :] + self.centre[self.low_bins :]).clamp_max(0)

    def fit_gain(self, features: Tensor) -> None:
        """Regresses the high band's true log RMS on the estimated one, frame by frame."""
        low, high = features.tensor_split([self.low_bins], 1)
        estimated, true = (_norm(each.exp()).log()[:, 0].cpu().numpy() for each in (self.estimate(low), high))
        ends = np.quantile(estimated, [0.001, 0.999])
        powers = np.vander(estimated.clip(*ends).astype(np.float64) - ends.mean(), GAIN_ORDER + 1)
        self.gain_polynomial.copy_(torch.tensor(np.linalg.lstsq(powers, true - estimated)[0], dtype=torch.float32))
        self.gain_range.copy_(torch.tensor(ends, dtype=torch.float32))

    def parameter_count(self) -> int:
        components, bins = self.means.shape
        return components * (1 + bins + bins * (bins + 1) // 2) + 2 * bins + GAIN_ORDER + 1

    def macs_per_second(self) -> float:
        """Of the whole mapping, with every component. What the screen saves depends on the signal."""
        components, bins = self.means.shape
        each = self.low_bins * ((self.low_bins + 1) / 2 + bins - self.low_bins)
        return components * each * self.output_rate / self.transform.hop

    def _gain(self, log_rms: Tensor) -> Tensor:
        """A polynomial runs wild outside its data, so there the gain stays as at the nearest end."""
        position = log_rms.clamp(*self.gain_range) - self.gain_range.mean()
        log_gain = torch.zeros_like(position)
        for coefficient in self.gain_polynomial:
            log_gain = log_gain * position + coefficient
        return log_gain.exp()

    def _low_band(self, narrow: Tensor) -> tuple[Coefficients, Tensor, Tensor]:
        """Zeros between samples leave the low band exact, and above it the image whose phase any upsampler leaks."""
        coefficients = self.transform(F.pad(2 * narrow[..., None], (0, 1)).flatten(1))
        low = coefficients.bins[:, : self.low_bins, : math.ceil(narrow.shape[1] / self.stride) + 1].abs()
        level = self._level(_norm(low))
        return coefficients, level, _log_over(low, level)

    def _level(self, rms: Tensor) -> Tensor:
        """The speech level around each frame. Frames count by their own RMS, so pauses do not lower it."""
        peak = rms.amax(-1, keepdim=True).clamp_min(1e-30)
        terms = torch.cat([rms / peak, (rms / peak) ** 2], 1)
        sums = F.avg_pool1d(terms, 2 * self.level_frames + 1, 1, self.level_frames)
        return peak * sums[:, 1:] / sums[:, :1].clamp_min(1e-30)


def _norm(magnitudes: Tensor) -> Tensor:
    return magnitudes.square().sum(1, keepdim=True).sqrt()


def _log_over(magnitudes: Tensor, level: Tensor) -> Tensor:
    return (magnitudes / level.clamp_min(1e-30)).clamp_min(FLOOR).log()
