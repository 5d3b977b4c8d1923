"""Writing best.ckpt and last.ckpt."""

import logging
import signal
import threading
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.plugins.io import TorchCheckpointIO

from lit_bwe.errors import UserError
from lit_bwe.files import atomic
from lit_bwe.runs.evaluation import save_evaluation
from lit_bwe.runs.run import BEST, LAST, VALIDATION, renamed_monitor
from lit_bwe.training.callbacks.monitor import direction

logger = logging.getLogger(__name__)


class AtomicCheckpoints(TorchCheckpointIO):
    """Lightning writes through the system's temporary folder, so a full disk or a kill can ruin the last checkpoint."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with atomic(Path(path)) as partial, partial.open("wb") as file:
            try:
                torch.save(checkpoint, file)
            except RuntimeError as error:  # after a failed write, torch fails again in closing, which hides the cause
                raise error.__context__ or error from None


def validate_last_step(trainer: Trainer) -> None:
    """Lightning validates when it is told to stop, but not when it reaches max_steps within an epoch."""
    if 0 <= trainer.max_steps <= trainer.global_step:  # each of several optimisers counts a step
        trainer.should_stop = True


class AfterValidation(ModelCheckpoint):
    """Resuming from the end of an epoch would make Lightning count a step twice and look for scores that are gone."""

    def _should_save_on_train_epoch_end(self, trainer: Trainer) -> bool:
        return not trainer.enable_validation and not self.monitor

    def on_train_batch_end(self, trainer: Trainer, *arguments: Any) -> None:
        validate_last_step(trainer)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Lightning's own goes by the folder's path, which changes when a run is moved."""


class KeepBest(AfterValidation):
    """Writes `checkpoints/best.ckpt` and, for one of our modules, its scores and audio examples to `validation/`."""

    def __init__(self, folder: Path, monitor: str) -> None:
        mode = direction(monitor)
        super().__init__(folder / BEST.parent, BEST.stem, monitor, mode=mode, enable_version_counter=False)
        self.folder = folder

    def on_load_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        """A resumed run must beat the best.ckpt that its folder holds."""
        path = str(Path(str(self.dirpath), BEST.name))
        for state in checkpoint["callbacks"].values() if Path(path).exists() else ():
            score = state.get("best_model_score")
            if score is not None and self.monitor in (state["monitor"], renamed_monitor(state["monitor"])):
                self.best_model_score = self.kth_value = score
                self.best_model_path = self.kth_best_model_path = path
                self.best_k_models = {path: score}

    def _save_checkpoint(self, trainer: Trainer, filepath: str) -> None:
        super()._save_checkpoint(trainer, filepath)
        if trainer.is_global_zero and (evaluation := getattr(trainer.lightning_module, "evaluation", None)):
            save_evaluation(evaluation, self.folder / VALIDATION)


class KeepLast(AfterValidation):
    """Writes `checkpoints/last.ckpt` after each validation, and on Ctrl-C or SIGTERM once the step is done."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder / LAST.parent, LAST.stem, enable_version_counter=False)
        self.path = folder / LAST
        self.interrupted = False
        self._usual_handler: Any = None

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        super().on_train_start(trainer, pl_module)
        if _resumes_mid_epoch(pl_module) and threading.current_thread() is threading.main_thread():
            self._usual_handler = signal.signal(signal.SIGINT, self._stop_soon)

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *arguments: Any) -> None:
        super().on_train_batch_end(trainer, pl_module, *arguments)
        # The last step of an epoch goes on to its validation, which a resumed run would skip.
        within_step = trainer.fit_loop._should_accumulate()
        if _resumes_mid_epoch(pl_module) and not within_step and not trainer.is_last_batch:
            self._stop_if_asked(trainer, within_epoch=True)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        super().on_validation_end(trainer, pl_module)
        if trainer.state.fn == "fit" and not trainer.sanity_checking:
            self._stop_if_asked(trainer)

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        self._restore_handler()

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._restore_handler()
        if not trainer.fast_dev_run and self._last_global_step_saved != (trainer.global_step or None):  # type: ignore[attr-defined]
            trainer.save_checkpoint(self.path, weights_only=False)  # the last steps were not validated

    def _restore_handler(self) -> None:
        if self._usual_handler:
            signal.signal(signal.SIGINT, self._usual_handler)
            self._usual_handler = None

    def _stop_if_asked(self, trainer: Trainer, within_epoch: bool = False) -> None:
        if trainer.strategy.reduce_boolean_decision(self.interrupted or trainer.received_sigterm, all=False):
            if within_epoch:  # Lightning would log this step only after the hook
                trainer._logger_connector.update_train_step_metrics()
            trainer.save_checkpoint(self.path, weights_only=False)
            raise Interrupted(f"interrupted at step {trainer.global_step}")

    def _stop_soon(self, *arguments: Any) -> None:
        self.interrupted = True
        signal.signal(signal.SIGINT, self._usual_handler)
        logger.info("saving after this step; press Ctrl-C again to stop at once")


def _resumes_mid_epoch(module: LightningModule) -> bool:
    return getattr(module, "resumes_mid_epoch", False)


class Interrupted(UserError):
    """Raised once last.ckpt is written."""
