"""LightningCLI with presets by name, one folder for each run, and checkpoints that cannot run code."""

import argparse
import json
import logging
import re
import shlex
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import yaml
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import Checkpoint, ProgressBar
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.plugins import CheckpointIO
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from lit_bwe.errors import UserError
from lit_bwe.models.checkpoint import read_checkpoint
from lit_bwe.training.callbacks import AtomicCheckpoints, Interrupted, StepBar
from lit_bwe.training.config_errors import explained
from lit_bwe.training.data.module import SpeechDataModule
from lit_bwe.training.modules.base import BWEModule, Pretrained
from lit_bwe.training.presets import config_layers
from lit_bwe.training.run import Run, RunOptions
from lit_bwe.training.tracking import WandbOptions

Check = Callable[[BWEModule, SpeechDataModule], None]
SECTIONS = ("seed_everything", "model", "data", "trainer", "run", "wandb")
# Lightning's advice that does not apply here.
NOISE = (
    "LightningCLI's args parameter|.*does not have many workers|.*isinstance.treespec, LeafSpec|Checkpoint directory "
    "|You're resuming from a checkpoint that ended before|The number of training batches|Grad strides do not"
)


class CLI(LightningCLI):
    def __init__(self, arguments: list[str], callbacks: Sequence[Callback], check: Check | None) -> None:
        self.command, self.extra_callbacks, self.check = arguments[0], list(callbacks), check
        defaults = {"num_sanity_val_steps": 0, "log_every_n_steps": 10, "enable_model_summary": False}
        strict = {"exit_on_error": False}
        super().__init__(
            BWEModule,
            SpeechDataModule,
            save_config_callback=None,
            trainer_defaults=defaults,
            seed_everything_default=0,
            parser_kwargs={"prog": "lit-bwe", **strict, self.command: dict(strict)},
            subclass_mode_model=True,
            args=arguments,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
        )

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_class_arguments(RunOptions, "run")
        parser.add_class_arguments(WandbOptions, "wandb")

    def _prepare_subcommand_parser(self, klass: type, subcommand: str, **kwargs: Any) -> LightningArgumentParser:
        if subcommand != self.command:  # each takes a third of a second to build
            return self.init_parser(**kwargs)
        return super()._prepare_subcommand_parser(klass, subcommand, **kwargs)

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        try:
            super().parse_arguments(parser, args)
        except argparse.ArgumentError as error:
            raise explained(error, self._parser(self.command).get_defaults().keys()) from error

    def instantiate_classes(self) -> None:
        try:
            super().instantiate_classes()
        except (ValueError, MisconfigurationException) as error:
            if hasattr(self, "run"):
                self.run.finish(failed=True)
            raise explained(error) from None

    def _parse_ckpt_path(self) -> None:
        """Lightning's own would import what the checkpoint names, and let it override the command line."""
        if path := self.config[self.command].ckpt_path:
            resumable = "optimizer_states" in read_checkpoint(Path(path))
            if self.command == "fit" and not resumable:
                raise UserError(f"{path} holds only weights, so it cannot be resumed; use --model.init_from")

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        if self.check:
            self.check(self.model, self.datamodule)
        given = self.config_init[self.command]
        scored = self.model.hparams["source"] if isinstance(self.model, Pretrained) else given.ckpt_path
        if scored and self.command != "fit":
            self.datamodule.trained_on = read_checkpoint(scored).get(SpeechDataModule.__name__, {})
        resume = Path(given.ckpt_path) if self.command == "fit" and given.ckpt_path else None
        self.run = Run(self.model, given.run, given.wandb, self._resolved_config(), resume)
        callbacks = [*_listed(given.trainer.callbacks), *self.extra_callbacks, *self.run.callbacks]
        if given.trainer.enable_checkpointing is False:
            callbacks = [callback for callback in callbacks if not isinstance(callback, Checkpoint)]
        has_bar = any(isinstance(callback, ProgressBar) for callback in callbacks)
        if given.trainer.enable_progress_bar is not False and not has_bar:
            callbacks.append(StepBar())
        plugins = _listed(given.trainer.plugins)
        if not any(isinstance(plugin, CheckpointIO) for plugin in plugins):
            plugins.append(AtomicCheckpoints())
        loggers = [*self.run.loggers, *_listed(given.trainer.logger)]
        return super().instantiate_trainer(callbacks=callbacks, logger=loggers, plugins=plugins)

    def _resolved_config(self) -> dict[str, Any]:
        """What starts a new run like this one, from any folder."""
        config = yaml.safe_load(self._parser(self.command).dump(self.config[self.command], skip_unset=False))
        config["run"]["dir"] = None
        if config["data"]["root"]:
            config["data"]["root"] = str(self.datamodule.root)
        return {key: value for key, value in config.items() if key in SECTIONS}

    def _prepare_subcommand_kwargs(self, subcommand: str) -> dict[str, Any]:
        quiet = {"validate": {"verbose": False}, "test": {"verbose": False}, "predict": {"return_predictions": False}}
        return super()._prepare_subcommand_kwargs(subcommand) | {"weights_only": True} | quiet.get(subcommand, {})

    def _run_subcommand(self, subcommand: str) -> None:
        failed = True
        try:
            super()._run_subcommand(subcommand)
            failed = False
        except Interrupted as stop:
            config, last = (shlex.quote(str(x)) for x in (stop.checkpoint.parents[1] / "config.yaml", stop.checkpoint))
            raise UserError(f"{stop}; to resume: lightning fit --config {config} --ckpt_path {last}") from None
        except SystemExit:  # Lightning's answer to Ctrl-C
            if self.trainer.interrupted:
                raise KeyboardInterrupt from None
            raise
        finally:
            self.run.finish(failed)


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
            return CLI(_prepared(arguments), callbacks, before_fit).run.folder
        except (argparse.ArgumentError, MisconfigurationException) as error:
            raise explained(error) from error


def _prepared(arguments: list[str]) -> list[str]:
    """Puts the configs first, since options for a model are only known after the config that names it."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("-c", "--config", action="append", default=[])
    parser.add_argument("--ckpt_path")
    known, rest = parser.parse_known_args(arguments[1:])
    first = [f"--config={json.dumps(layer, default=str)}" for name in known.config for layer in config_layers(name)]
    if not first and not any(re.match("--model|--help|-h$|--print_config", argument) for argument in rest):
        if arguments[0] == "fit" or not known.ckpt_path:
            raise UserError("name a preset or a file with --config, such as --config amrconvnet-small")
        first = ["--model=lit_bwe.Pretrained", f"--model.source={known.ckpt_path}"]
    elif known.ckpt_path:
        rest.append(f"--ckpt_path={known.ckpt_path}")
    return [arguments[0], *first, *rest]


def _listed(value: Any) -> list[Any]:
    if value is None or isinstance(value, bool):
        return []
    return list(value) if isinstance(value, list | tuple) else [value]
