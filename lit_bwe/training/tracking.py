"""Where a run's curves and pictures go: `metrics.csv` and W&B."""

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

from lit_bwe.evaluation.results import BASELINE, REFERENCE, Example
from lit_bwe.reports.players import RANGE_DB, decibels
from lit_bwe.runs.run import CurveWriter, read_wandb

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
    os.environ.setdefault("WANDB_SILENT", "true")  # which also keeps `login` from asking the server
    mode = asked or os.environ.get("WANDB_MODE")
    if mode not in (None, "online"):
        return str(mode)

    import wandb

    try:
        if wandb.login(prompt=False, verify=False):
            return "online"
    except wandb.Error as error:
        logger.warning("W&B cannot use your key, so it runs offline: %s", error)
        return "offline"
    if mode:
        logger.warning("W&B runs offline, since you are not logged in; run `wandb login` first")
    return "offline"


class Tracker(WandbLogger):
    """If W&B cannot start, the run goes on offline, or failing that without it."""

    def __init__(self, folder: Path, options: WandbOptions, mode: str, config: dict[str, Any]) -> None:
        earlier = read_wandb(folder) or {}
        project = options.project or earlier.get("project") or os.environ.get("WANDB_PROJECT", "lit-bwe")
        entity = options.entity or earlier.get("entity")
        # An offline run cannot be reopened, so its next leg is a W&B run of its own.
        same = earlier.get("mode") == mode == "online" and (earlier["project"], earlier["entity"]) == (project, entity)
        leg = {"id": earlier["id"], "resume": "allow"} if same else {}
        super().__init__(
            folder.name, folder, project=project, entity=entity, group=options.group, mode=mode, config=config, **leg
        )

    @property
    def experiment(self) -> Any:
        try:
            return super().experiment
        except Exception as error:  # W&B raises many kinds, for a key, a project, a server or a folder
            if self._wandb_init["mode"] == "disabled":
                raise
            mode = "offline" if self._wandb_init["mode"] == "online" else "disabled"
            logger.warning("W&B could not start, so it is now %s: %s", mode, " ".join(str(error).split()))
            self._wandb_init.update(mode=mode, id=None, resume=None)
            return self.experiment

    def describe(self) -> dict[str, Any] | None:
        """What run.json keeps of it."""
        run = self.experiment
        if run.disabled:
            return None
        if not run.offline:
            logger.info("W&B run: %s", run.url)
        mode = "offline" if run.offline else "online"
        return {"id": run.id, "project": run.project, "entity": run.entity or None, "mode": mode}

    def finish(self, failed: bool) -> Path | None:
        """Ends the W&B run, which the next in this process would otherwise join. Returns its folder if offline."""
        if not (run := self._experiment):  # the public name would start one
            return None
        folder = Path(run.dir).parent if run.offline and not run.disabled else None
        run.finish(exit_code=int(failed))
        return folder


class MetricsFile(Logger):
    """One CSV file that goes on when a run resumes, where Lightning's own logger would delete it."""

    name = version = ""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.curves = CurveWriter(folder)

    @property
    def save_dir(self) -> str:
        return str(self.curves.path.parent)

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """The run's config.yaml has them."""

    @rank_zero_only
    def log_metrics(self, metrics: dict[str, float], step: int | None = None) -> None:
        self.curves.add(step, metrics)


def logged_steps(trainer: Trainer) -> int:
    """Loggers count one step for a batch, where `global_step` counts one for each optimiser."""
    return min(trainer.global_step, trainer.fit_loop.total_batch_idx + 1)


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
                step = max(logged_steps(trainer) - 1, 0)  # as Lightning numbers the scores
                tracker.log_metrics(self._media(examples, pl_module.model.output_rate), step)

    def on_test_end(self, trainer: Trainer, pl_module: Any) -> None:
        self.on_validation_end(trainer, pl_module)

    def _media(self, examples: dict[str, Example], rate: int) -> dict[str, Any]:
        import wandb

        media: dict[str, Any] = {}
        for channel, example in examples.items():
            (output,) = (signal for label, signal in example.signals.items() if label not in (BASELINE, REFERENCE))
            signals = {"input": example.signals[BASELINE], "output": output, "reference": example.signals[REFERENCE]}
            caption = f"Input, output and reference from top to bottom; each 0 to {rate / 2000:g} kHz"
            media[f"spectrograms/{channel}"] = wandb.Image(_picture(list(signals.values())), caption=caption)
            if self.audio:
                media[f"audio/{channel}"] = [wandb.Audio(x, rate, caption=role) for role, x in signals.items()]
        return media


def _picture(signals: list[np.ndarray]) -> np.ndarray:
    """Spectrograms above one another as RGB, all on the scale of the last."""
    levels = np.array([decibels(signal)[::-1] for signal in np.pad(np.nan_to_num(signals), ((0, 0), (256, 256)))])
    shades = np.pad((levels - levels[-1].max()) / RANGE_DB + 1, ((0, 0), (0, 2), (0, 0)), constant_values=1)
    return colormaps["magma"](np.concatenate(shades), bytes=True)[..., :3]
