"""Wideline as a LightningModule."""

from typing import Any

from torch import Tensor

from lit_bwe.models.wideline import WidelineModel
from lit_bwe.training.data.batches import Batch
from lit_bwe.training.gradient import GradientModule, OptimizerName
from lit_bwe.training.objective import Objective

LR_FROM_SCRATCH, LR_FINE_TUNING = 2.5e-3, 1e-4


class Wideline(GradientModule):
    """Our own streaming model, with its perceptual objective.

    Args:
        loss_weights: New weights for any of the terms magnitude, envelope, complex, narrow, wide and tone.
        lr: The learning rate. By default 2.5e-3, or 1e-4 with `init_from`, since the full rate would undo the weights.
        optimizer: Muon on the hidden weights with AdamW on the rest, or Adam on all.
        weight_decay: Decoupled weight decay.
        warmup_steps: Steps over which the rate rises from zero.
        decay_from: The share of the run after which the rate falls linearly to zero. With null, it stays.
        init_from: wideline, wideline-live or a checkpoint, whose weights a new run starts from.
    """

    monitor = "val/loss"  # PESQ-NB cannot hear the restored band

    def __init__(
        self,
        loss_weights: dict[str, float] | None = None,
        lr: float | None = None,
        optimizer: OptimizerName = "muon",
        weight_decay: float = 0.05,
        warmup_steps: int = 100,
        decay_from: float | None = 0.3,
        init_from: str | None = None,
        **network: Any,
    ) -> None:
        if lr is None:
            lr = LR_FINE_TUNING if init_from else LR_FROM_SCRATCH
        super().__init__(WidelineModel(**network), lr, optimizer, weight_decay, warmup_steps, decay_from, init_from)
        self.save_hyperparameters(logger=False)
        self.objective = Objective(loss_weights)

    def losses(self, estimate: Tensor, batch: Batch) -> dict[str, Tensor]:
        return self.objective(estimate, batch["wide"], batch["bandwidth"])
