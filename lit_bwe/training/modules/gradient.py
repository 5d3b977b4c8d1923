"""Fitting a model by gradient descent."""

import os
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from lit_bwe.errors import UserError
from lit_bwe.models.base import Model
from lit_bwe.models.checkpoint import describe, load_model
from lit_bwe.training.data.batches import Batch
from lit_bwe.training.modules.base import BWEModule
from lit_bwe.training.muon import Muon

OptimizerName = Literal["adam", "muon"]


class Diverged(UserError):
    pass


class GradientModule(BWEModule):
    """A subclass defines `losses`.

    Args:
        model: The network to train.
        lr: The learning rate.
        optimizer: Adam, or Muon on the hidden weights with AdamW on the rest.
        weight_decay: Decoupled weight decay.
        warmup_steps: Steps over which the rate rises from zero.
        decay_from: The share of the run after which the rate falls linearly to zero. With null, it stays.
        init_from: A checkpoint or a bundled model's name whose weights a new run starts from.
    """

    resumes_mid_epoch = True

    def __init__(
        self,
        model: Model,
        lr: float = 3e-4,
        optimizer: OptimizerName = "adam",
        weight_decay: float = 0.0,
        warmup_steps: int = 0,
        decay_from: float | None = None,
        init_from: str | None = None,
    ) -> None:
        super().__init__(model)
        if lr <= 0 or (decay_from is not None and not 0 <= decay_from < 1):
            raise UserError(f"lr must be above 0 and decay_from in [0, 1), not {lr} and {decay_from}")
        self.lr, self.optimizer_name, self.weight_decay = lr, optimizer, weight_decay
        self.warmup_steps, self.decay_from, self.init_from = warmup_steps, decay_from, init_from
        self.seed = int(os.environ.get("PL_GLOBAL_SEED", torch.initial_seed()))

    def setup(self, stage: str) -> None:
        if self.init_from:  # a checkpoint to resume from is loaded after this
            start = load_model(self.init_from)
            self.check_shapes(start.state_dict(), describe(start))
            self.model.load_state_dict(start.state_dict())
            self.init_from = None

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        if not batch["narrow"].numel():  # it only keeps the processes in step
            return sum(parameter.sum() for parameter in self.parameters()) * torch.zeros((), device=self.device)
        # Checkpoints hold no random state, so dropout is seeded from the step to make resuming exact.
        entropy = [self.seed, self.global_step, batch_idx, self.global_rank]
        torch.manual_seed(int(np.random.SeedSequence(entropy).generate_state(1)[0]))
        losses = self.losses(self.model(batch["narrow"]), batch)
        if not losses["loss"].isfinite():
            raise Diverged(f"the loss is {losses['loss']} at step {self.global_step}; try a lower --model.lr")
        for name, value in losses.items():
            self.log(f"train/{name}", value, prog_bar=name == "loss")
        return losses["loss"]

    def on_train_batch_end(self, *arguments: Any) -> None:
        # Lightning validates when it is told to stop, but not when it reaches max_steps within an epoch.
        if self.global_step == self.trainer.max_steps:
            self.trainer.should_stop = True

    def configure_optimizers(self) -> Any:
        optimizer: torch.optim.Optimizer
        if self.optimizer_name == "muon":
            optimizer = Muon(self.model.hidden_matrices(), self.parameters(), self.lr, self.weight_decay)
        else:
            optimizer = torch.optim.AdamW(self.parameters(), self.lr, weight_decay=self.weight_decay)
        total = self.trainer.estimated_stepping_batches if self.decay_from is not None else 0
        if self.decay_from is not None and not 0 < total < float("inf"):
            raise UserError("a decaying rate needs --trainer.max_steps or --trainer.max_epochs")

        def factor(step: int) -> float:
            rising = (step + 1) / (self.warmup_steps + 1)
            falling = 1 if self.decay_from is None else (1 - step / total) / (1 - self.decay_from)
            return max(0, min(rising, 1, falling))

        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, factor)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}
