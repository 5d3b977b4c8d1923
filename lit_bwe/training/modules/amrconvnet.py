"""AMRConvNet as a LightningModule."""

from typing import Any, Literal

import torch.nn.functional as F
from torch import Tensor

from lit_bwe.errors import UserError
from lit_bwe.models.amrconvnet import AMRConvNetModel
from lit_bwe.training.data.batches import Batch
from lit_bwe.training.losses import magnitude_error
from lit_bwe.training.modules.gradient import GradientModule, OptimizerName
from lit_bwe.training.objective import Objective


class AMRConvNet(GradientModule):
    """The paper's loss: squared error of the waveform, plus λ times that of the STFT magnitudes.

    Args:
        loss: Which of the two terms to train on. Both are always logged.
        stft_weight: λ. The STFT keeps the signal's power, so at 1 the two terms are on the same scale.
        stft_size: The STFT's Hann window in samples. Its hop is a quarter of that.
        stft_exponent: Magnitudes are raised to this first. Below 1, quiet bands count for more.
        perceptual_weight: The weight of Wideline's objective as a third term, which the paper does not have.
        lr: The learning rate.
        optimizer: Adam, or Muon on the hidden weights with AdamW on the rest.
        warmup_steps: Steps over which the rate rises from zero.
        decay_from: The share of the run after which the rate falls linearly to zero. With null, it stays.
        init_from: A checkpoint whose weights a new run starts from.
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
        optimizer: OptimizerName = "adam",
        warmup_steps: int = 0,
        decay_from: float | None = None,
        init_from: str | None = None,
        **network: Any,
    ) -> None:
        super().__init__(AMRConvNetModel(**network), lr, optimizer, 0.0, warmup_steps, decay_from, init_from)
        if stft_size < 4 or stft_exponent <= 0:
            raise UserError(
                f"stft_size must be 4 or more and stft_exponent above 0, not {stft_size} and {stft_exponent}"
            )
        self.save_hyperparameters(logger=False)
        self.time_weight = float(loss != "frequency")
        self.stft_weight = stft_weight * (loss != "time")
        self.stft_size, self.stft_exponent, self.perceptual_weight = stft_size, stft_exponent, perceptual_weight
        self.objective = Objective()

    def losses(self, estimate: Tensor, batch: Batch) -> dict[str, Tensor]:
        heard, meant = (signal.float() * self.model.input_scale for signal in (estimate, batch["wide"]))
        time, stft = F.mse_loss(heard, meant), magnitude_error(heard, meant, self.stft_size, self.stft_exponent)
        losses = {"loss": self.time_weight * time + self.stft_weight * stft, "loss_time": time, "loss_stft": stft}
        if self.perceptual_weight:
            losses["loss_perceptual"] = self.objective(estimate, batch["wide"], batch["bandwidth"])["loss"]
            losses["loss"] = losses["loss"] + self.perceptual_weight * losses["loss_perceptual"]
        return losses
