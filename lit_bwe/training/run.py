"""A run's folder: choosing it, and the loggers and callbacks that fill it."""

import logging
import os
import shlex
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import yaml
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import EarlyStopping
from lightning.pytorch.loggers import Logger, WandbLogger
from lightning.pytorch.utilities import rank_zero_only

from lit_bwe.errors import UserError
from lit_bwe.evaluation.metrics import METRICS
from lit_bwe.files import atomic, read_json, safe_name, write_json
from lit_bwe.models.registry import model_label
from lit_bwe.runs.run import RUN_FILE, RUN_FORMAT
from lit_bwe.training.callbacks import KeepBest, KeepLast, SaveResults, direction
from lit_bwe.training.tracking import LogExamples, MetricsFile, WandbOptions, wandb_mode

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
        self,
        module: Any,
        options: RunOptions | None = None,
        wandb: WandbOptions | None = None,
        config: dict[str, Any] | None = None,
        resume: Path | None = None,
    ) -> None:
        options, self.wandb, self.config = options or RunOptions(), wandb or WandbOptions(), config or {}
        self.model = model_label(module.model)
        self.monitor = options.monitor or module.monitor
        mode = direction(self.monitor)
        self.folder = _choose_folder(options.dir, options.name or self.model, resume)
        self.metrics = MetricsFile(self.folder / "metrics.csv")
        self.tracker = self._tracker()
        self.loggers: list[Logger] = [self.metrics, *([self.tracker] if self.tracker else [])]
        self.callbacks: list[Callback] = [self, LogExamples(self.wandb.audio), SaveResults(self.folder)]
        if options.patience is not None:
            self.callbacks.append(
                EarlyStopping(self.monitor, patience=options.patience, mode=mode, check_on_train_epoch_end=False)
            )
        self.callbacks += [KeepBest(self.folder, self.monitor), KeepLast(self.folder)]

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Nothing in a resumed folder changes until its checkpoint has been accepted."""
        if trainer.is_global_zero:
            self.metrics.rewind(trainer.global_step)
            self._describe()

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero and trainer.state.fn != "fit":
            self._describe()

    on_test_start = on_predict_start = on_validation_start

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """A line that stays on the screen, and reaches a cluster's log file."""
        if trainer.is_global_zero and trainer.state.fn == "fit" and not trainer.sanity_checking:
            now = trainer.callback_metrics
            scores = (
                f"{METRICS[name].title} {now[f'val_input/{name}']:.3f} -> {now[f'val/{name}']:.3f}"
                for name in ("pesq_nb", "pesq_wb", "lsd")
            )
            logger.info("step %d, input -> output: %s", trainer.global_step, ", ".join(scores))

    def finish(self, failed: bool = False) -> None:
        """Ends the W&B run, which the next run in this process would otherwise join."""
        with suppress(OSError):
            self.folder.rmdir()  # only if the run never began
        run = self.tracker and self.tracker._experiment  # the public name would start one
        if not run:
            return
        folder, offline = Path(run.dir).parent, run.offline
        run.finish(exit_code=int(failed))
        if offline and (self.folder / RUN_FILE).exists():
            logger.info("W&B ran offline; to upload the run: wandb sync %s", shlex.quote(str(folder)))

    def _tracker(self) -> WandbLogger | None:
        mode = wandb_mode(self.wandb.mode)
        if mode == "disabled":
            return None
        earlier = read_json(self.folder / RUN_FILE, RUN_FORMAT)["wandb"] if (self.folder / RUN_FILE).exists() else None
        # An offline run cannot be reopened, so its next leg is a W&B run of its own.
        continues = earlier and earlier["mode"] == mode == "online"
        return WandbLogger(
            self.folder.name,
            self.folder,
            id=earlier["id"] if earlier and continues else None,
            resume="allow" if continues else None,
            project=self.wandb.project or os.environ.get("WANDB_PROJECT", "lit-bwe"),
            entity=self.wandb.entity,
            group=self.wandb.group,
            mode=mode,
            config=self.config,
        )

    def _describe(self) -> None:
        tracked = None
        if self.tracker:
            run = self.tracker.experiment
            mode = "offline" if run.offline else "online"
            tracked = {"id": run.id, "project": run.project, "entity": run.entity or None, "mode": mode}
            if not run.offline:
                logger.info("W&B run: %s", run.url)
        facts = {"name": self.folder.name, "model": self.model, "monitor": self.monitor, "wandb": tracked}
        write_json(self.folder / RUN_FILE, {"format": RUN_FORMAT, **facts})
        with atomic(self.folder / "config.yaml") as partial:
            partial.write_text(yaml.safe_dump(self.config, sort_keys=False))
        logger.info("run folder: %s", self.folder)


def _choose_folder(asked: str | None, name: str, resume: Path | None) -> Path:
    """Only a run's own last checkpoint continues in its folder. Any other would write over later work."""
    home = (
        resume.resolve().parents[1] if resume and resume.resolve().parts[-2:] == ("checkpoints", "last.ckpt") else None
    )
    if asked:
        folder = Path(asked).expanduser().resolve()
        if folder != home and (folder / RUN_FILE).exists():
            raise UserError(f"{asked} holds a run; choose another folder, or pass its last.ckpt as --ckpt_path")
        return folder
    if home and (home / RUN_FILE).exists():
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
