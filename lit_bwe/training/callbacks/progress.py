"""The progress bar."""

from typing import Any

from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import RichProgressBar


class StepBar(RichProgressBar):
    """Lightning's bar says "Epoch 0/-2" in a run that is limited by steps."""

    shown: dict[str, float] = {}

    def _get_train_description(self, current_epoch: int) -> str:
        steps = self.trainer.max_steps
        return (
            super()._get_train_description(current_epoch)
            if steps < 0
            else f"From step {self.trainer.global_step}/{steps}"
        )

    def get_metrics(self, trainer: Trainer, pl_module: LightningModule) -> dict[str, Any]:
        """Reading the loss stalls a GPU, so it is renewed only at steps that are logged."""
        logged = trainer.global_step % max(1, trainer.log_every_n_steps) == 0  # type: ignore[attr-defined]
        if logged and "train/loss" in trainer.callback_metrics:
            self.shown = {"train/loss": float(trainer.callback_metrics["train/loss"])}
        return self.shown | trainer.progress_bar_metrics
