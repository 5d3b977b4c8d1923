"""Wideline as a LightningModule."""

from typing import Any

from torch import Tensor

from lit_bwe.models.wideline import WidelineModel
from lit_bwe.runs.run import drop_teacher
from lit_bwe.training.data.batches import Batch
from lit_bwe.training.losses import Loss
from lit_bwe.training.losses.wideline import wideline_terms
from lit_bwe.training.modules.gradient import GradientModule, unstorable
from lit_bwe.training.optimizers import OptimizerChoice, SchedulerChoice

LR_FROM_SCRATCH, LR_FINE_TUNING = 2.5e-3, 1e-4
# Nearly every recording rolls off above this. Were that left out of the loss, nothing would hold the top bins down.
WHOLE_HZ = 7500


class Wideline(GradientModule):
    """Our own streaming model, with its perceptual objective.

    Args:
        loss_weights: New weights for any of the terms magnitude, envelope, complex, disturbance_nb, disturbance_wb and
            long_term_spectrum.
        lr: The learning rate. By default 2.5e-3, or 1e-4 with `init_from`, since the full rate would undo the weights.
        optimizer: muon (on the hidden weights, with AdamW on the rest), adam or a torch optimiser.
        weight_decay: Decoupled weight decay, for muon and adam.
        warmup_steps: Steps over which the rate rises from zero.
        decay_from: The share of the run after which the rate falls linearly to zero. With null, it stays.
        init_from: wideline, wideline-live or a checkpoint, whose weights a new run starts from.
        losses: More terms by name. One with the name of a term above takes its place, or sets only its weight.
        scheduler: A torch scheduler, in place of `decay_from`.
    """

    monitor = "val/loss"  # PESQ-NB cannot hear the restored band
    suits_bfloat16 = True

    def __init__(
        self,
        loss_weights: dict[str, float] | None = None,
        lr: float | None = None,
        optimizer: OptimizerChoice = "muon",
        weight_decay: float = 0.05,
        warmup_steps: int = 100,
        decay_from: float | None = 0.3,
        init_from: str | None = None,
        losses: dict[str, Loss] | None = None,
        scheduler: SchedulerChoice | None = None,
        **network: Any,
    ) -> None:
        if lr is None:
            lr = LR_FINE_TUNING if init_from else LR_FROM_SCRATCH
        drop_teacher(network)  # `load_from_checkpoint` passes on whatever a checkpoint stored
        model, terms = WidelineModel(**network), wideline_terms(loss_weights, losses)
        super().__init__(model, lr, optimizer, weight_decay, warmup_steps, decay_from, init_from, terms, scheduler)
        self.save_hyperparameters(ignore=unstorable(optimizer), logger=False)

    def losses(self, estimate: Tensor, batch: Batch) -> dict[str, Tensor]:
        bandwidth = batch["bandwidth"].masked_fill(batch["bandwidth"] > WHOLE_HZ, self.model.output_rate / 2)
        return super().losses(estimate, batch | {"bandwidth": bandwidth})
