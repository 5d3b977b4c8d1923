"""Fitting a model by gradient descent."""

import os
from functools import partial
from typing import Any

import numpy as np
import torch
from lightning.pytorch import Callback
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import ReduceLROnPlateau

from lit_bwe.errors import UserError
from lit_bwe.models.base import Model
from lit_bwe.models.checkpoint import check_same_model, describe, load_model
from lit_bwe.training.callbacks.averaging import MendAverages
from lit_bwe.training.callbacks.checkpoints import validate_last_step
from lit_bwe.training.callbacks.divergence import StopOnDivergence
from lit_bwe.training.callbacks.monitor import direction
from lit_bwe.training.data.batches import Batch
from lit_bwe.training.losses import Adversarial, Loss, WeightedSum
from lit_bwe.training.modules.base import BWEModule
from lit_bwe.training.optimizers import OptimizerChoice, SchedulerChoice, make_optimizer, trapezoid, warmth


class GradientModule(BWEModule):
    """Trains any model on the weighted sum of `losses`, which a subclass may define as a method instead.

    Args:
        model: The network to train.
        lr: The learning rate.
        optimizer: adam, muon (on the hidden weights, with AdamW on the rest) or a torch optimiser.
        weight_decay: Decoupled weight decay, for adam and muon.
        warmup_steps: Steps over which the rate rises from zero.
        decay_from: The share of the run after which the rate falls linearly to zero. With null, it stays.
        init_from: A checkpoint or a bundled model's name whose weights a new run starts from.
        losses: The terms, each under the name that it is logged by.
        scheduler: A torch scheduler, in place of `decay_from`.
    """

    resumes_mid_epoch = True
    suits_bfloat16 = False

    def __init__(
        self,
        model: Model,
        lr: float = 3e-4,
        optimizer: OptimizerChoice = "adam",
        weight_decay: float = 0.0,
        warmup_steps: int = 0,
        decay_from: float | None = None,
        init_from: str | None = None,
        losses: dict[str, Loss] | None = None,
        scheduler: SchedulerChoice | None = None,
    ) -> None:
        super().__init__(model)
        if lr <= 0 or (decay_from is not None and not 0 <= decay_from < 1):
            raise UserError(f"lr must be above 0 and decay_from in [0, 1), not {lr} and {decay_from}")
        self.lr, self.weight_decay, self.init_from = lr, weight_decay, init_from
        self.warmup_steps, self.decay_from = warmup_steps, decay_from
        self.optimizer_choice, self.scheduler_choice = optimizer, scheduler
        self.objective = WeightedSum(losses or {}, model.output_rate)
        self._recipe: list[str] | None = None  # the classes of the optimiser and the scheduler
        self.seed = int(os.environ.get("PL_GLOBAL_SEED", torch.initial_seed()))

    def losses(self, estimate: Tensor, batch: Batch) -> dict[str, Tensor]:
        return self.objective(estimate, batch["wide"], batch.get("bandwidth"))

    def setup(self, stage: str) -> None:
        if self.init_from:  # a checkpoint to resume from is loaded after this
            start = load_model(self.init_from)
            check_same_model(self.model, describe(start))
            self.model.load_state_dict(start.state_dict())
            self.init_from = None

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        checkpoint["recipe"] = self._recipe

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        if self.strict_loading and checkpoint["state_dict"].keys() != self.state_dict().keys():
            raise UserError("the checkpoint was trained with other losses; use its own config, or --model.init_from")
        self._recipe = checkpoint.get("recipe")

    def configure_callbacks(self) -> list[Callback]:
        return [StopOnDivergence(), MendAverages()]

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        if not batch["narrow"].numel():  # it only keeps the processes in step
            return sum(parameter.sum() for parameter in self.parameters()) * torch.zeros((), device=self.device)
        # Checkpoints hold no random state, so dropout is seeded from the step to make resuming exact.
        entropy = [self.seed, self.global_step, batch_idx, self.global_rank]
        torch.manual_seed(int(np.random.SeedSequence(entropy).generate_state(1)[0]))
        losses = self.losses(self.model(batch["narrow"]), batch)
        if not losses["loss"].requires_grad:
            raise UserError("there is no loss to train on; name one or more under model.losses")
        self.log_dict({f"train/{name}": value for name, value in losses.items()})
        return losses["loss"]

    def on_train_batch_end(self, *arguments: Any) -> None:
        validate_last_step(self.trainer)

    def configure_optimizers(self) -> Any:
        total = 0 if self.decay_from is None else self.trainer.estimated_stepping_batches
        own, matrices = self._own_parameters(), self.model.hidden_matrices()
        try:
            optimizer = make_optimizer(self.optimizer_choice, own, matrices, self.lr, self.weight_decay)
            for adversary in self._adversaries():
                optimizer.add_param_group(adversary.parameter_group())
            usual = partial(trapezoid, warmup_steps=self.warmup_steps, decay_from=self.decay_from, total=total)
            scheduler = (self.scheduler_choice or usual)(optimizer)
        except ValueError as error:
            raise UserError(f"the optimiser or its schedule cannot be made: {error}") from error
        if isinstance(scheduler, ReduceLROnPlateau) and scheduler.mode != direction(key := _watched(scheduler)):
            raise UserError(f"the scheduler watches {key}, so its mode must be {direction(key)}")
        stored, self._recipe = self._recipe, [type(optimizer).__name__, type(scheduler).__name__]
        if self.trainer.ckpt_path and stored and stored != self._recipe:
            raise UserError(f"the checkpoint resumes only with {' and '.join(stored)}; try --model.init_from")
        return [optimizer], [{"scheduler": scheduler, "interval": "step", "reduce_on_plateau": False}]

    def configure_gradient_clipping(
        self, optimizer: Optimizer, gradient_clip_val: Any = None, gradient_clip_algorithm: Any = None
    ) -> None:
        """A discriminator's large gradient must not shrink the model's, so each has a norm of its own."""
        if not (self._adversaries() and gradient_clip_val) or gradient_clip_algorithm == "value":
            self.clip_gradients(optimizer, gradient_clip_val, gradient_clip_algorithm)
            return
        for parameters in (self._own_parameters(), *(each.parameters() for each in self._adversaries())):
            nn.utils.clip_grad_norm_(parameters, gradient_clip_val)

    def optimizer_step(self, epoch: int, batch_idx: int, optimizer: Any, optimizer_closure: Any = None) -> None:
        """A torch scheduler reads the rate that it last set, so the warm-up is applied for the step alone."""
        factor = warmth(self.global_step, self.warmup_steps) if self.scheduler_choice else 1
        rates = [group["lr"] for group in optimizer.param_groups]
        for group, rate in zip(optimizer.param_groups, rates, strict=True):
            group["lr"] = rate * factor
        optimizer.step(closure=optimizer_closure)
        for group, rate in zip(optimizer.param_groups, rates, strict=True):
            group["lr"] = rate

    def lr_scheduler_step(self, scheduler: Any, metric: Any) -> None:
        if not (self.scheduler_choice and isinstance(scheduler, ReduceLROnPlateau)):
            super().lr_scheduler_step(scheduler, metric)

    def on_validation_epoch_end(self) -> None:
        """Lightning would tell a scheduler of a plateau only after the checkpoint, which a resumed run would miss."""
        super().on_validation_epoch_end()
        if self.scheduler_choice and self.trainer.state.fn == "fit" and not self.trainer.sanity_checking:
            scheduler = self.lr_schedulers()
            if isinstance(scheduler, ReduceLROnPlateau):
                scheduler.step(self.trainer.callback_metrics[_watched(scheduler)])

    def _adversaries(self) -> list[Adversarial]:
        return [module for module in self.modules() if isinstance(module, Adversarial)]

    def _own_parameters(self) -> list[nn.Parameter]:
        theirs = {parameter for adversary in self._adversaries() for parameter in adversary.parameters()}
        return [parameter for parameter in self.parameters() if parameter not in theirs]


def unstorable(optimizer: OptimizerChoice) -> list[str]:
    """The arguments to keep out of a checkpoint, which holds only plain values."""
    return ["losses", "scheduler", *(["optimizer"] if callable(optimizer) else [])]


def _watched(scheduler: ReduceLROnPlateau) -> str:
    return getattr(scheduler, "monitor", "val/loss")  # Lightning's subclass names one
