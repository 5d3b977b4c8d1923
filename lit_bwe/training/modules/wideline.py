"""Wideline as a LightningModule."""

from typing import Any

from torch import Tensor

from lit_bwe.audio import WIDE_RATE
from lit_bwe.models.base import Model
from lit_bwe.models.checkpoint import load_model
from lit_bwe.models.wideline import WidelineModel
from lit_bwe.training.data.batches import Batch
from lit_bwe.training.modules.gradient import GradientModule, OptimizerName
from lit_bwe.training.objective import Objective
from lit_bwe.training.teacher import drift, taught

LR_FROM_SCRATCH, LR_FINE_TUNING = 2.5e-3, 1e-4
# Nearly every recording rolls off above this. Were that left out of the loss, nothing would hold the top bins down.
WHOLE_HZ = 7500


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
        teacher: A model whose output on the same line without its faults is the target for speech. A short run then
            learns the faults and keeps the rest, where the true target would make it forget.
        drift_weight: With a teacher, the weight of any departure from it on lines without faults.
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
        teacher: str | None = None,
        drift_weight: float = 300.0,
        **network: Any,
    ) -> None:
        if lr is None:
            lr = LR_FINE_TUNING if init_from else LR_FROM_SCRATCH
        super().__init__(WidelineModel(**network), lr, optimizer, weight_decay, warmup_steps, decay_from, init_from)
        self.save_hyperparameters(logger=False)
        self.objective = Objective(loss_weights)
        self.teacher, self.drift_weight = teacher, drift_weight
        self._teachers: list[Model] = []  # a list keeps it out of the checkpoints and the optimiser

    def on_fit_start(self) -> None:
        self._teachers = [load_model(self.teacher).to(self.device)] if self.teacher else []

    def losses(self, estimate: Tensor, batch: Batch) -> dict[str, Tensor]:
        batch = batch | {"bandwidth": batch["bandwidth"].masked_fill(batch["bandwidth"] > WHOLE_HZ, WIDE_RATE / 2)}
        if not (self._teachers and "intact" in batch):  # validation keeps the true target
            return self.objective(estimate, batch["wide"], batch["bandwidth"])
        batch = taught(self._teachers[0], batch)
        losses = self.objective(estimate, batch["wide"], batch["bandwidth"]) | {"loss_drift": drift(estimate, batch)}
        return losses | {"loss": losses["loss"] + self.drift_weight * losses["loss_drift"]}
