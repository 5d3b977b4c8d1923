"""AMRConvNet as a LightningModule."""

from typing import Any, Literal

from lit_bwe.models.amrconvnet import AMRConvNetModel
from lit_bwe.training.losses import Loss, Magnitude, Perceptual, Waveform
from lit_bwe.training.losses.weighted_sum import changed
from lit_bwe.training.modules.gradient import GradientModule, unstorable
from lit_bwe.training.optimizers import OptimizerChoice, SchedulerChoice


class AMRConvNet(GradientModule):
    """The paper's loss: squared error of the waveform, plus λ times that of the STFT magnitudes.

    Args:
        loss: Which of the two terms to train on. Both are always logged.
        stft_weight: λ. The STFT keeps the signal's power, so at 1 the two terms are on the same scale.
        stft_size: The STFT's Hann window in samples. Its hop is a quarter of that.
        stft_exponent: Magnitudes are raised to this first. Below 1, quiet bands count for more.
        perceptual_weight: The weight of Wideline's objective as a third term, which the paper does not have.
        lr: The learning rate.
        optimizer: adam, muon (on the hidden weights, with AdamW on the rest) or a torch optimiser.
        warmup_steps: Steps over which the rate rises from zero.
        decay_from: The share of the run after which the rate falls linearly to zero. With null, it stays.
        init_from: A checkpoint whose weights a new run starts from.
        losses: More terms by name. One with the name of a term above takes its place, or sets only its weight.
        scheduler: A torch scheduler, in place of `decay_from`.
    """

    model: AMRConvNetModel

    def __init__(
        self,
        loss: Literal["time", "frequency", "both"] = "both",
        stft_weight: float = 1.0,
        stft_size: int = 512,
        stft_exponent: float = 1.0,
        perceptual_weight: float = 0.0,
        lr: float = 3e-4,
        optimizer: OptimizerChoice = "adam",
        warmup_steps: int = 0,
        decay_from: float | None = None,
        init_from: str | None = None,
        losses: dict[str, Loss] | None = None,
        scheduler: SchedulerChoice | None = None,
        **network: Any,
    ) -> None:
        model = AMRConvNetModel(**network)
        terms: dict[str, Loss] = {
            "time": Waveform(float(loss != "frequency"), model.input_scale),
            "stft": Magnitude(stft_weight * (loss != "time"), stft_size, stft_exponent, model.input_scale),
        }
        if perceptual_weight:
            terms["perceptual"] = Perceptual(perceptual_weight)
        terms = changed(terms, losses)
        super().__init__(model, lr, optimizer, 0.0, warmup_steps, decay_from, init_from, terms, scheduler)
        self.save_hyperparameters(ignore=unstorable(optimizer), logger=False)
