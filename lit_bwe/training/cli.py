"""LightningCLI with presets by name, one folder for each run, and checkpoints that cannot run code."""

import argparse
import json
import logging
import re
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
import yaml
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import Checkpoint, ProgressBar
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.plugins import CheckpointIO, Precision
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from lit_bwe import plugins
from lit_bwe.errors import UserError
from lit_bwe.models.checkpoint import read_checkpoint
from lit_bwe.runs.run import CONFIG, LAST, dotted, upgraded
from lit_bwe.training.callbacks.checkpoints import AtomicCheckpoints, Interrupted
from lit_bwe.training.callbacks.progress import StepBar
from lit_bwe.training.config_errors import explained
from lit_bwe.training.data.module import SpeechDataModule
from lit_bwe.training.modules.base import BWEModule, Pretrained
from lit_bwe.training.modules.gradient import GradientModule
from lit_bwe.training.presets import config_layers
from lit_bwe.training.run import Run, RunOptions
from lit_bwe.training.tracking import WandbOptions

Check = Callable[[BWEModule, SpeechDataModule], None]
SECTIONS = ("seed_everything", "model", "data", "trainer", "run", "wandb")
FOLDERS = ("root", "noise", "rooms", "inputs")
# Lightning's advice that does not apply here.
NOISE = (
    "LightningCLI's args parameter|.*does not have many workers|.*isinstance.treespec, LeafSpec|Checkpoint directory "
    "|You're resuming from a checkpoint that ended before|The number of training batches|Grad strides do not"
    "|You're using the WeightAveraging callback, but loading"
)


class CLI(LightningCLI):
    """Parses the options, and builds the module, the data and the Trainer for one command."""

    def __init__(self, command: str, options: list[str], callbacks: Sequence[Callback], check: Check | None) -> None:
        self.command, self.extra_callbacks, self.check = command, list(callbacks), check
        super().__init__(
            BWEModule,
            SpeechDataModule,
            save_config_callback=None,
            trainer_defaults={"num_sanity_val_steps": 0, "log_every_n_steps": 10, "enable_model_summary": False},
            seed_everything_default=0,
            parser_kwargs={"prog": f"lit-bwe {command}", "exit_on_error": False},
            subclass_mode_model=True,
            args=options,
            run=False,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
        )

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_class_arguments(RunOptions, "run")
        parser.add_class_arguments(WandbOptions, "wandb")
        parser.add_argument("--ckpt_path", type=str | None, help="The checkpoint to resume or to score.")

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        try:
            super().parse_arguments(parser, args)
        except argparse.ArgumentError as error:
            raise explained(error, parser.get_defaults().keys()) from error

    def instantiate_classes(self) -> None:
        try:
            super().instantiate_classes()
        except (ValueError, MisconfigurationException) as error:
            if hasattr(self, "run"):
                self.run.finish(failed=True)
            raise explained(error) from None

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        if self.check:
            self.check(self.model, self.datamodule)
        given = self.config_init
        resume = self._open_checkpoint(given.ckpt_path and Path(given.ckpt_path))
        self.run = Run(self.model, given.run, given.wandb, self._resolved_config(), resume)
        callbacks = [*_listed(given.trainer.callbacks), *self.extra_callbacks, *self.run.callbacks]
        if given.trainer.enable_checkpointing is False:
            callbacks = [callback for callback in callbacks if not isinstance(callback, Checkpoint)]
        has_bar = any(isinstance(callback, ProgressBar) for callback in callbacks)
        if given.trainer.enable_progress_bar is not False and not has_bar:
            callbacks.append(StepBar())
        parts = _listed(given.trainer.plugins)
        if not any(isinstance(part, CheckpointIO) for part in parts):
            parts.append(AtomicCheckpoints())
        precision = given.trainer.precision
        if not precision and self.command == "fit" and not any(isinstance(part, Precision) for part in parts):
            precision = default_precision(self.model, given.trainer.accelerator)
        loggers = [*self.run.loggers, *_listed(given.trainer.logger)]
        return super().instantiate_trainer(callbacks=callbacks, logger=loggers, plugins=parts, precision=precision)

    def execute(self) -> None:
        quiet = {"fit": {}, "predict": {"return_predictions": False}}.get(self.command, {"verbose": False})
        method, failed = getattr(self.trainer, self.command), True
        try:
            method(self.model, datamodule=self.datamodule, ckpt_path=self.config.ckpt_path, weights_only=True, **quiet)
            failed = False
        except Interrupted as stop:
            files = "--config", self.run.folder / CONFIG, "--ckpt_path", self.run.folder / LAST
            raise UserError(f"{stop}; to resume: {plugins.command('lightning', 'fit', *files)}") from None
        except SystemExit:  # Lightning's answer to Ctrl-C
            if self.trainer.interrupted:
                raise KeyboardInterrupt from None
            raise
        finally:
            self.run.finish(failed)

    def _open_checkpoint(self, path: Path | None) -> Path | None:
        """Returns it if it is to be resumed."""
        if path and isinstance(self.model, GradientModule):
            self.model.init_from = None  # its weights would be replaced, and the file may be gone
        if self.command == "fit":
            if path and "optimizer_states" not in read_checkpoint(path):
                raise UserError(f"{path} holds only weights, so it cannot be resumed; use --model.init_from")
            return path
        if scored := path or (isinstance(self.model, Pretrained) and self.model.hparams["source"]):
            self.datamodule.trained_on = read_checkpoint(scored).get(SpeechDataModule.__name__, {})
        return None

    def _resolved_config(self) -> dict[str, Any]:
        """What starts a new run like this one, from any folder."""
        config = yaml.safe_load(self.parser.dump(self.config, skip_unset=False))
        config["run"]["dir"] = None
        data, model = config["data"], config["model"].get("init_args", {})
        data |= {key: _absolute(data[key]) for key in FOLDERS if data.get(key)}
        if (start := model.get("init_from")) and Path(start).is_file():
            model["init_from"] = _absolute(start)
        return {key: value for key, value in config.items() if key in SECTIONS}


def default_precision(module: BWEModule, accelerator: Any) -> str | None:
    """Cards before Ampere only emulate bfloat16, slowly."""
    on_cuda = accelerator in ("auto", "gpu", "cuda") and torch.cuda.is_available()
    suited = isinstance(module, GradientModule) and module.suits_bfloat16
    return "bf16-mixed" if suited and on_cuda and torch.cuda.is_bf16_supported(including_emulation=False) else None


def run(arguments: list[str], callbacks: Sequence[Callback] = (), before_fit: Check | None = None) -> Path:
    """Runs `fit`, `validate`, `test` or `predict` with its arguments in this process, and returns the run's folder.

    `before_fit` sees the module and the data before the run has a folder or a W&B run, and may raise to refuse it.
    """
    for name in ("lightning.pytorch.utilities.rank_zero", "lightning.fabric.utilities.seed"):
        logging.getLogger(name).setLevel(logging.WARNING)  # device banners and advertisements
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", NOISE)
        warnings.filterwarnings("ignore", module="lightning.pytorch.cli")  # its own use of jsonargparse
        try:
            cli = CLI(arguments[0], _options(arguments), callbacks, before_fit)
            cli.execute()
            return cli.run.folder
        except (argparse.ArgumentError, MisconfigurationException) as error:
            raise explained(error) from error


def _options(arguments: list[str]) -> list[str]:
    """Puts the configs first, since options for a model are only known after the config that names it."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("-c", "--config", action="append", default=[])
    parser.add_argument("--ckpt_path")
    known, rest = parser.parse_known_args(arguments[1:])
    layers = list(map(upgraded, config_layers(*known.config)))
    first = [word for layer in layers for word in _as_options(layer)]
    # jsonargparse reads --model.losses.time.weight only into a mapping that is there.
    terms = [place for place, word in enumerate(rest) if re.match(r"--model\.(init_args\.)?losses\b", word)]
    if terms and not any(key.startswith("model.losses.") for layer in layers for key, _ in dotted(layer)):
        rest.insert(terms[0], "--model.losses={}")
    if not first and not any(re.match("--model|--help|-h$|--print_config", argument) for argument in rest):
        if arguments[0] == "fit" or not known.ckpt_path:
            raise UserError("name a preset or a file with --config, such as --config amrconvnet-small")
        first = ["--model=lit_bwe.Pretrained", f"--model.source={known.ckpt_path}"]
    elif known.ckpt_path:
        rest.append(f"--ckpt_path={known.ckpt_path}")
    return [*first, *rest]


def _as_options(config: dict[str, Any]) -> list[str]:
    """Folders go by themselves, since jsonargparse's YAML parser cannot read a name that is not UTF-8."""
    data = config["data"] if isinstance(config.get("data"), dict) else {}
    folders = [f"--data.{key}={data.pop(key)}" for key in FOLDERS if data.get(key)]
    config = {key: value for key, value in config.items() if value != {}}
    return [f"--config={json.dumps(config, default=str, ensure_ascii=False)}", *folders]


def _absolute(path: str) -> str:
    return str(Path(path).expanduser().resolve())


def _listed(value: Any) -> list[Any]:
    if value is None or isinstance(value, bool):
        return []
    return list(value) if isinstance(value, list | tuple) else [value]
