"""A run's folder: choosing it, and the loggers and callbacks that fill it."""

import logging
import shlex
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import EarlyStopping
from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities import rank_zero_only

from lit_bwe.errors import UserError
from lit_bwe.evaluation.metrics import METRICS
from lit_bwe.files import safe_name
from lit_bwe.models.base import Model
from lit_bwe.models.registry import model_label
from lit_bwe.runs.run import LAST, is_run, read_wandb, write_run
from lit_bwe.training.callbacks import KeepBest, KeepLast, SaveResults
from lit_bwe.training.callbacks.monitor import direction
from lit_bwe.training.tracking import LogExamples, MetricsFile, Tracker, WandbOptions, logged_steps, wandb_mode

logger = logging.getLogger(__name__)

RUNS = Path("runs")


@dataclass
class RunOptions:
    """The run's folder and its best checkpoint.

    Args:
        dir: The folder. By default, a new one in runs/, or the one whose last.ckpt is resumed.
        name: The start of a new folder's name. By default, the model's name.
        monitor: The value that picks best.ckpt, such as val/lsd or val/loss. By default, the model chooses.
        patience: Stop after this many validations without a better `monitor`. With null, never.
    """

    dir: str | None = None
    name: str | None = None
    monitor: str | None = None
    patience: int | None = None


class Run(Callback):
    """Give a Trainer `loggers` and `callbacks`, and call `finish` when it is done or has failed."""

    def __init__(
        self, module: Any, options: RunOptions, wandb: WandbOptions, config: dict[str, Any], resume: Path | None
    ) -> None:
        self.config, self.monitor = config, options.monitor or module.monitor
        mode, tracking = direction(self.monitor), wandb_mode(wandb.mode)
        self.folder = _choose_folder(options.dir, options.name or model_label(module.model), resume)
        self.metrics = MetricsFile(self.folder)
        self.tracker = None if tracking == "disabled" else Tracker(self.folder, wandb, tracking, config)
        self.loggers: list[Logger] = [self.metrics, *([self.tracker] if self.tracker else [])]
        self.callbacks: list[Callback] = [self, LogExamples(wandb.audio), SaveResults(self.folder)]
        if options.patience is not None:
            self.callbacks.append(
                EarlyStopping(self.monitor, patience=options.patience, mode=mode, check_on_train_epoch_end=False)
            )
        self.callbacks += [KeepBest(self.folder, self.monitor), KeepLast(self.folder)]

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        """Nothing in a resumed folder changes until its checkpoint has been accepted."""
        if trainer.is_global_zero:
            self.metrics.curves.rewind(logged_steps(trainer))
            self._describe(pl_module.model)

    def on_validation_start(self, trainer: Trainer, pl_module: Any) -> None:
        if trainer.is_global_zero and trainer.state.fn != "fit":
            self._describe(pl_module.model)

    on_test_start = on_predict_start = on_validation_start

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        """A line that stays on the screen, and reaches a cluster's log file."""
        if trainer.is_global_zero and trainer.state.fn == "fit" and not trainer.sanity_checking:
            now = trainer.callback_metrics
            scores = (
                f"{METRICS[name].title} {now[f'val_input/{name}']:.3f} -> {now[f'val/{name}']:.3f}"
                for name in ("pesq_nb", "pesq_wb", "lsd")
                if f"val/{name}" in now
            )
            logger.info("step %d, input -> output: %s", trainer.global_step, ", ".join(scores))

    def finish(self, failed: bool = False) -> None:
        """Ends the W&B run, which the next run in this process would otherwise join."""
        with suppress(OSError):
            self.folder.rmdir()  # only if the run never began
        offline = self.tracker and self.tracker.finish(failed)
        if offline and is_run(self.folder):
            logger.info("W&B ran offline; to upload the run: wandb sync %s", shlex.quote(str(offline)))

    def _describe(self, model: Model) -> None:
        tracked = (self.tracker and self.tracker.describe()) or read_wandb(self.folder)
        write_run(self.folder, self.config, model_label(model), model.rates, self.monitor, tracked)
        logger.info("run folder: %s", self.folder)


def _choose_folder(asked: str | None, name: str, resume: Path | None) -> Path:
    """Only a run's own last checkpoint continues in its folder. Any other would write over later work."""
    home = resume.resolve().parents[1] if resume and resume.resolve().parts[-2:] == LAST.parts else None
    if asked:
        folder = Path(asked).expanduser().resolve()
        if folder != home and is_run(folder):
            raise UserError(f"{asked} holds a run; choose another folder, or pass its last.ckpt as --ckpt_path")
        return folder
    if home and is_run(home):
        return home
    stem = f"{safe_name(name)}-{datetime.now():%Y%m%d-%H%M%S}"
    for number in count(1):
        folder = (RUNS / (stem if number == 1 else f"{stem}-{number}")).resolve()
        if rank_zero_only.rank:  # type: ignore[attr-defined]
            break  # only the first process writes
        with suppress(FileExistsError):
            folder.mkdir(parents=True)  # claims the name against runs that start in the same second
            break
    return folder
