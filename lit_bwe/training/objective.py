"""Wideline's objective, which suits any model."""

import torch
from torch import Tensor, nn

from lit_bwe.audio import WIDE_RATE
from lit_bwe.errors import unknown
from lit_bwe.training import losses
from lit_bwe.training.disturbance import Disturbance

WEIGHTS = {"magnitude": 1.0, "envelope": 1.0, "complex": 0.3, "narrow": 1.3, "wide": 0.5, "tone": 0.05}
PHASE_FADE = (32, 64)  # bins: a codec loses the phase from 1 to 2 kHz, and an abrupt end would leave a step there


class Objective(nn.Module):
    """`weights` replaces some of `WEIGHTS`."""

    def __init__(self, weights: dict[str, float] | None = None) -> None:
        super().__init__()
        for name in weights or {}:
            if name not in WEIGHTS:
                raise unknown("loss term", name, WEIGHTS)
        self.weights = WEIGHTS | (weights or {})
        self.narrow, self.wide = Disturbance(narrow=True), Disturbance(narrow=False)

    def forward(self, estimate: Tensor, target: Tensor, bandwidth: Tensor) -> dict[str, Tensor]:
        """`loss` and each `loss_<term>`. Above a clip's `bandwidth` in hertz, its target holds nothing to learn."""
        with torch.autocast(estimate.device.type, enabled=False):
            terms = self._terms(estimate.float(), target.float(), bandwidth)
        total = torch.stack([self.weights[name] * value for name, value in terms.items()]).sum()
        return {"loss": total} | {f"loss_{name}": value for name, value in terms.items()}

    def _terms(self, estimate: Tensor, target: Tensor, bandwidth: Tensor) -> dict[str, Tensor]:
        # The louder of the two sets the scale, so that line noise on a silent target cannot swamp a batch.
        rms = torch.sqrt(torch.stack([target, estimate.detach() / 2]).square().mean(-1, keepdim=True).amax(0) + 1e-8)
        spectra, powers, known = {}, {}, {}
        for size in (128, 512, 1024):
            spectra[size] = [losses.stft(signal / rms, size, size // 2) for signal in (estimate, target)]
            powers[size] = [losses.power(spectrum) for spectrum in spectra[size]]
            inside = torch.fft.rfftfreq(size, 1 / WIDE_RATE, device=rms.device) <= bandwidth[:, None, None]
            known[size] = [power * inside for power in powers[size]]
        start, end = PHASE_FADE
        fade = ((end - torch.arange(end, device=rms.device)) / (end - start)).clamp(max=1)
        return {
            "magnitude": 100 * torch.stack([losses.compressed_error(*pair) for pair in known.values()]).mean(),
            "envelope": (losses.envelope_error(*known[128]) + losses.envelope_error(*known[512])) / 2,
            "complex": 10 * losses.complex_error(spectra[512][0][..., :end], spectra[512][1][..., :end], fade),
            "narrow": self.narrow(*powers[512]).mean(),
            "wide": self.wide(*known[512]).mean(),
            "tone": losses.tone_error(*powers[512]),
        }
