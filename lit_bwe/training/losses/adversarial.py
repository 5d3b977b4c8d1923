"""A least-squares adversarial loss with feature matching."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lit_bwe.errors import UserError, require_positive
from lit_bwe.training.losses.base import Loss, Pair, average, checked_windows
from lit_bwe.training.losses.discriminators import PeriodDiscriminator, ResolutionDiscriminator

BETAS = (0.8, 0.99)


class Adversarial(Loss):
    """Discriminators learn to tell targets from estimates, while the model learns to pass for a target.

    One backward pass gives each side the gradient of its own loss alone, so one optimiser steps both.

    Args:
        feature_weight: The weight of feature matching against that of the discriminators' verdict.
        periods: One discriminator for each, which sees the waveform folded into rows of that many samples.
        windows: One discriminator for each, which sees the spectrogram with a window of that many milliseconds.
        width: The channels of each discriminator's first layer. Cost grows with its square.
        lr: The discriminators' learning rate. It follows the model's schedule.
    """

    def __init__(
        self,
        weight: float = 1.0,
        feature_weight: float = 2.0,
        periods: Sequence[int] = (2, 3, 5, 7, 11),
        windows: Sequence[float] = (16, 32, 64),
        width: int = 32,
        lr: float = 2e-4,
    ) -> None:
        super().__init__(weight)
        require_positive(width=width, lr=lr, periods=min(periods, default=1))
        if not periods and not windows:
            raise UserError("an adversarial loss needs at least one of periods and windows")
        self.feature_weight, self.lr = feature_weight, lr
        self.discriminators = nn.ModuleList(PeriodDiscriminator(period, width) for period in periods)
        self.discriminators.extend(
            ResolutionDiscriminator(each, width) for each in windows and checked_windows(windows)
        )

    def parameter_group(self) -> dict:
        """For the optimiser's `add_param_group`."""
        return {"params": list(self.parameters()), "lr": self.lr, "betas": BETAS, "weight_decay": 0.0}

    def forward(self, pair: Pair) -> dict[str, Tensor]:
        """The model's loss under "", and what else is worth logging under an ending for its name."""
        # Without this, recordings that lack their top band would teach that dull speech is real.
        length = pair.target.shape[-1]
        known = pair.known(length)[:, 0] / pair.level
        estimate, target = (torch.fft.irfft(torch.fft.rfft(x) * known, length) for x in (pair.estimate, pair.target))

        real, fake = self._layers(target, pair.rate), self._layers(estimate.detach(), pair.rate)
        theirs = average(_distance(r[-1], 1) + _distance(f[-1], 0) for r, f in zip(real, fake, strict=True))

        self.requires_grad_(False)
        fake = self._layers(estimate, pair.rate)
        self.requires_grad_(True)
        verdict = average(_distance(layers[-1], 1) for layers in fake)
        features = average(map(_mismatch, fake, real))
        # The last term is zero, and carries the discriminators' gradient.
        loss = verdict + self.feature_weight * features + (theirs - theirs.detach())
        return {"": loss, "_verdict": verdict, "_features": features, "_discriminators": theirs}

    def _layers(self, signal: Tensor, rate: int) -> list[list[Tensor]]:
        return [discriminator(signal, rate) for discriminator in self.discriminators]


def _distance(scores: Tensor, label: float) -> Tensor:
    return (scores.float() - label).square().mean()


def _mismatch(fake: list[Tensor], real: list[Tensor]) -> Tensor:
    return torch.stack([F.l1_loss(x.float(), y.detach().float()) for x, y in zip(fake, real, strict=True)]).sum()
