"""Ending a run that has diverged, before it can replace a good checkpoint."""

from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from torch import Tensor

from lit_bwe.errors import UserError


class StopOnDivergence(Callback):
    """Reading a value stalls a GPU, so it looks only at steps that are logged, and before validating or saving."""

    def __init__(self) -> None:
        self.loss: Tensor | None = None  # the latest, until it is looked at

    def on_before_backward(self, trainer: Trainer, pl_module: LightningModule, loss: Tensor) -> None:
        self.loss = loss.detach()

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *arguments: Any) -> None:
        if trainer.global_step % max(1, trainer.log_every_n_steps) == 0:  # type: ignore[attr-defined]
            self._check(trainer, pl_module)

    def _check(self, trainer: Trainer, pl_module: LightningModule, checkpoint: Any = None) -> None:
        if self.loss is None:
            return
        loss, self.loss = self.loss, None
        finite = loss.isfinite() & torch.nn.utils.get_total_norm(pl_module.parameters()).isfinite()
        if trainer.strategy.reduce_boolean_decision(not finite, all=False):  # or the other processes would hang
            raise UserError(f"the loss is diverging at step {trainer.global_step}; try a lower --model.lr")

    on_validation_start = on_train_epoch_end = on_save_checkpoint = _check
