"""Callbacks that fill a run folder, in any Trainer."""

import logging
import signal
import threading
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint, RichProgressBar
from lightning.pytorch.plugins.io import TorchCheckpointIO

from lit_bwe import audio
from lit_bwe.errors import UserError, unknown
from lit_bwe.evaluation.metrics import METRICS, STANDARD
from lit_bwe.evaluation.table import table
from lit_bwe.files import atomic, safe_name
from lit_bwe.runs.evaluation import save_evaluation
from lit_bwe.training.data.batches import Batch

logger = logging.getLogger(__name__)


def direction(monitor: str) -> str:
    """Whether "min" or "max" is best for a logged key such as `val/pesq_nb/amr-4.75`."""
    name = monitor.removeprefix("val/").partition("/")[0]
    if name.startswith("loss"):
        return "min"
    if name not in STANDARD or METRICS[name].best == "zero" or not monitor.startswith("val/"):
        ranked = [f"val/{name}" for name in STANDARD if METRICS[name].best != "zero"]
        raise unknown("metric to monitor", monitor, [*ranked, "val/loss"])
    return METRICS[name].best


class AtomicCheckpoints(TorchCheckpointIO):
    """Lightning writes through the system's temporary folder, so a full disk or a kill can ruin the last checkpoint."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with atomic(Path(path)) as partial, partial.open("wb") as file:
            try:
                torch.save(checkpoint, file)
            except RuntimeError as error:  # after a failed write, torch fails again in closing, which hides the cause
                raise error.__context__ or error from None


class AfterValidation(ModelCheckpoint):
    """Resuming from the end of an epoch would make Lightning count a step twice and look for scores that are gone."""

    def _should_save_on_train_epoch_end(self, trainer: Trainer) -> bool:
        return not trainer.enable_validation and not self.monitor


class KeepBest(AfterValidation):
    """Writes `checkpoints/best.ckpt` and, for one of our modules, its scores and audio examples to `validation/`."""

    def __init__(self, folder: Path, monitor: str) -> None:
        mode = direction(monitor)
        super().__init__(folder / "checkpoints", "best", monitor, mode=mode, enable_version_counter=False)
        self.folder = folder

    def _save_checkpoint(self, trainer: Trainer, filepath: str) -> None:
        super()._save_checkpoint(trainer, filepath)
        if trainer.is_global_zero and (evaluation := getattr(trainer.lightning_module, "evaluation", None)):
            save_evaluation(evaluation, self.folder / "validation")


class KeepLast(AfterValidation):
    """Writes `checkpoints/last.ckpt` after each validation, and on Ctrl-C or SIGTERM once the step is done."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder / "checkpoints", "last", enable_version_counter=False)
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
        self.on_train_end(trainer, pl_module)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._usual_handler:
            signal.signal(signal.SIGINT, self._usual_handler)
            self._usual_handler = None

    def _stop_if_asked(self, trainer: Trainer, within_epoch: bool = False) -> None:
        if trainer.strategy.reduce_boolean_decision(self.interrupted or trainer.received_sigterm, all=False):
            if within_epoch:  # Lightning would log this step only after the hook
                trainer._logger_connector.update_train_step_metrics()
            last = Path(str(self.dirpath), "last.ckpt")
            trainer.save_checkpoint(last, weights_only=False)
            raise Interrupted(f"interrupted at step {trainer.global_step}", last)

    def _stop_soon(self, *arguments: Any) -> None:
        self.interrupted = True
        signal.signal(signal.SIGINT, self._usual_handler)
        logger.info("saving after this step; press Ctrl-C again to stop at once")


def _resumes_mid_epoch(module: LightningModule) -> bool:
    return getattr(module, "resumes_mid_epoch", False)


class Interrupted(UserError):
    def __init__(self, message: str, checkpoint: Path) -> None:
        super().__init__(message)
        self.checkpoint = checkpoint


class SaveResults(Callback):
    """Writes what `validate`, `test` and `predict` find to `validation/`, `test/` and `predictions/`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        if trainer.state.fn != "fit" and trainer.is_global_zero:
            save_evaluation(pl_module.evaluation, self.folder / ("test" if trainer.testing else "validation"))
            print(table(pl_module.evaluation))

    def on_test_end(self, trainer: Trainer, pl_module: Any) -> None:
        self.on_validation_end(trainer, pl_module)

    def on_predict_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.folder = trainer.strategy.broadcast(self.folder)

    def on_predict_batch_end(self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Batch, *rest: Any) -> None:
        if len(outputs):
            name = batch["utterance"] if batch["utterance"].endswith(".wav") else f"{batch['utterance']}.wav"
            with atomic(self.folder / "predictions" / safe_name(batch["channel"]) / name) as partial:
                audio.write(partial, outputs, audio.WIDE_RATE)


class StepBar(RichProgressBar):
    """Lightning's bar says "Epoch 0/-2" in a run that is limited by steps."""

    def _get_train_description(self, current_epoch: int) -> str:
        steps = self.trainer.max_steps
        return (
            super()._get_train_description(current_epoch)
            if steps < 0
            else f"From step {self.trainer.global_step}/{steps}"
        )

    def get_metrics(self, trainer: Trainer, pl_module: LightningModule) -> dict[str, Any]:
        return dict(trainer.progress_bar_metrics)
