"""One trial as a worker runs it: an ordinary `fit` that reports each validation and may be told to stop."""

import gc
import hashlib
import logging
import os
import sys
import traceback
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import torch
import wandb
import yaml
from lightning.pytorch import Callback, Trainer

from lit_bwe import inference
from lit_bwe.errors import UserError
from lit_bwe.files import read_json, read_yaml
from lit_bwe.runs.run import RUN_FILE, RUN_FORMAT
from lit_bwe.search.worker import Event, Job
from lit_bwe.training import cli
from lit_bwe.training.data import corpus
from lit_bwe.training.data.module import SpeechDataModule
from lit_bwe.training.modules.base import BWEModule

# `fit` checks every file for changes, which takes seconds on VCTK. A study's corpus must not change anyway.
index_once = cache(corpus.index)


class Reporter(Callback):
    def __init__(self, pipe: Connection) -> None:
        self.pipe = pipe
        self.training = False

    def ask(self, event: Event) -> bool:
        self.pipe.send(event)
        return self.pipe.recv()

    def before_fit(self, module: BWEModule, data: SpeechDataModule) -> None:
        data.index = index_once
        model = inference.from_model(module.model)
        if not self.ask(Event("built", {"gmacs": model.macs_per_second / 1e9, "parameters": model.parameters})):
            raise UserError("the model's cost is out of bounds")

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        self.training = True

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        if trainer.sanity_checking:
            return
        logged = {key: float(value) for key, value in trainer.callback_metrics.items()}
        measures = {key.removeprefix("val/"): value for key, value in logged.items() if key.startswith("val/")}
        for name in [name for name in measures if f"val_input/{name}" in logged]:
            metric, slash, channel = name.partition("/")
            measures[f"{metric}_gain{slash}{channel}"] = measures[name] - logged[f"val_input/{name}"]
        speech = sorted({(s.channel, s.utterance, round(s.seconds, 2)) for s in pl_module.evaluation.scores})
        last_epoch = trainer.current_epoch + 1 == trainer.max_epochs and trainer.is_last_batch
        facts = {
            "validation": hashlib.sha256(repr(speech).encode()).hexdigest(),
            "last": trainer.should_stop or last_epoch or trainer.global_step == trainer.max_steps,
        }
        # Stopping by flag, not by exception, leaves a pruned trial with its checkpoints and a finished W&B run.
        if not self.ask(Event("validated", measures, facts)):
            trainer.should_stop = True


def prepare_process(index: int) -> None:
    """Each worker takes the next GPU, and sends its notices to the trial's log."""
    if count := torch.cuda.device_count():
        visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count)))).split(",")
        os.environ["CUDA_VISIBLE_DEVICES"] = visible[index % count]
    logging.basicConfig(format="%(message)s")
    logging.getLogger("lit_bwe").setLevel(logging.INFO)
    gc.freeze()  # so that collecting a trial's model does not search all that was imported


def train(job: Job, pipe: Connection) -> Event:
    log_to(job.folder.parent / "logs" / f"{job.folder.name}.log")
    reporter = Reporter(pipe)
    try:
        cli.run(job.arguments(), [reporter], reporter.before_fit)
    except Exception as error:
        traceback.print_exc()
        note = str(error) if isinstance(error, UserError) else traceback.format_exception_only(error)[0].strip()
        facts = {"note": note[:500], "started": reporter.training, "crashed": not isinstance(error, UserError)}
        return Event("failed", facts=facts)
    finally:
        wandb.finish(exit_code=1)  # if a run is still open, the next trial would join it
        gc.collect()
    tracked = read_json(job.folder / RUN_FILE, RUN_FORMAT)["wandb"]
    return Event("finished", facts={"config": config_to_repeat(job), "wandb_id": tracked and tracked["id"]})


def config_to_repeat(job: Job) -> str:
    """The trial's config without what only made it a trial."""
    config = read_yaml(job.folder / "config.yaml")
    config["wandb"]["group"] = config["trainer"]["enable_progress_bar"] = None
    config["run"]["name"] = f"{job.group}-best"
    return yaml.safe_dump(config, sort_keys=False)


def log_to(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as log:
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
            os.dup2(log.fileno(), stream.fileno())
