"""Where a run's curves and pictures go: `metrics.csv` and W&B."""

import csv
import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.loggers import Logger, WandbLogger
from lightning.pytorch.utilities import rank_zero_only
from matplotlib import colormaps

from lit_bwe.audio import WIDE_RATE
from lit_bwe.evaluation.results import BASELINE, REFERENCE, Example
from lit_bwe.files import read_csv, write_csv
from lit_bwe.reports.players import RANGE_DB, decibels

logger = logging.getLogger(__name__)


@dataclass
class WandbOptions:
    """Weights & Biases.

    Args:
        mode: By default, WANDB_MODE, or else online if you are logged in and offline if not.
        project: By default, WANDB_PROJECT, or else lit-bwe.
        entity: The user or team.
        group: A name that ties several runs together.
        audio: Put the audio examples into the W&B run as well. They are speech from your corpus.
    """

    mode: Literal["online", "offline", "disabled"] | None = None
    project: str | None = None
    entity: str | None = None
    group: str | None = None
    audio: bool = False


def wandb_mode(asked: str | None) -> str:
    """Decided before W&B starts, since it would otherwise prompt or fail."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    os.environ.setdefault("WANDB_SILENT", "true")  # which also keeps `login` from asking the server
    mode = asked or os.environ.get("WANDB_MODE")
    if mode not in (None, "online"):
        return str(mode)

    import wandb

    if wandb.login(prompt=False, verify=False):
        return "online"
    if mode:
        logger.warning("W&B runs offline, since you are not logged in; run `wandb login` first")
    return "offline"


class MetricsFile(Logger):
    """One CSV file that goes on when a run resumes, where Lightning's own logger would delete it."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self.columns: list[str] = []

    @property
    def name(self) -> str:
        return ""

    @property
    def version(self) -> str:
        return ""

    @property
    def save_dir(self) -> str:
        return str(self.path.parent)

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """The run's config.yaml has them."""

    @rank_zero_only
    def log_metrics(self, metrics: dict[str, float], step: int | None = None) -> None:
        row = {"step": step} | {key: float(value) for key, value in metrics.items()}
        if row.keys() <= set(self.columns):
            size = self.path.stat().st_size
            try:
                with self.path.open("a", newline="", encoding="utf-8") as file:
                    csv.DictWriter(file, self.columns).writerow(row)
            except OSError:  # half a row on a full disk would keep the run from resuming
                os.truncate(self.path, size)
                raise
        else:
            rows = [*self._rows(), row]
            write_csv(self.path, rows)
            self.columns = list(dict.fromkeys(key for row in rows for key in row))

    def rewind(self, steps_done: int) -> None:
        """Drops the rows of steps that are about to be taken again."""
        if rows := self._rows():
            write_csv(self.path, [row for row in rows if row["step"] < steps_done])

    def _rows(self) -> list[dict[str, Any]]:
        rows = read_csv(self.path, ["step"]) if self.path.exists() and self.path.stat().st_size else []
        return [{key: float(cell) for key, cell in row.items() if cell} | {"step": int(row["step"])} for row in rows]


class LogExamples(Callback):
    """After each validation, gives W&B a picture of input, output and reference for each channel, and maybe audio."""

    def __init__(self, audio: bool = False) -> None:
        self.audio = audio

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        if trainer.sanity_checking or not trainer.is_global_zero:
            return
        examples = {example.channel: example for example in pl_module.evaluation.examples}
        for tracker in trainer.loggers:
            if isinstance(tracker, WandbLogger):
                step = max(trainer.global_step - 1, 0)  # as Lightning numbers the scores
                tracker.log_metrics(self._media(examples), step)

    def on_test_end(self, trainer: Trainer, pl_module: Any) -> None:
        self.on_validation_end(trainer, pl_module)

    def _media(self, examples: dict[str, Example]) -> dict[str, Any]:
        import wandb

        media: dict[str, Any] = {}
        for channel, example in examples.items():
            (output,) = (signal for label, signal in example.signals.items() if label not in (BASELINE, REFERENCE))
            signals = {"input": example.signals[BASELINE], "output": output, "reference": example.signals[REFERENCE]}
            caption = "Input, output and reference from top to bottom; each 0 to 8 kHz"
            media[f"spectrograms/{channel}"] = wandb.Image(_picture(list(signals.values())), caption=caption)
            if self.audio:
                media[f"audio/{channel}"] = [wandb.Audio(x, WIDE_RATE, caption=role) for role, x in signals.items()]
        return media


def _picture(signals: list[np.ndarray]) -> np.ndarray:
    """Spectrograms above one another as RGB, all on the scale of the last."""
    levels = np.array([decibels(signal)[::-1] for signal in np.pad(np.nan_to_num(signals), ((0, 0), (256, 256)))])
    shades = np.pad((levels - levels[-1].max()) / RANGE_DB + 1, ((0, 0), (0, 2), (0, 0)), constant_values=1)
    return colormaps["magma"](np.concatenate(shades), bytes=True)[..., :3]
