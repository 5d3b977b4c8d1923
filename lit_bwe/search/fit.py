"""One trial as a worker runs it: an ordinary `fit` that reports each validation and may be told to stop."""

import gc
import hashlib
import traceback
from collections.abc import Callable
from typing import Any

from lightning.pytorch import Callback, Trainer

from lit_bwe import inference
from lit_bwe.errors import UserError
from lit_bwe.training import cli
from lit_bwe.training.modules.base import BWEModule


class Reporter(Callback):
    def __init__(self, may_go_on: Callable[..., bool]) -> None:
        self.may_go_on, self.trained = may_go_on, False

    def before_fit(self, module: BWEModule, data: object) -> None:
        model = inference.from_model(module.model)
        if not self.may_go_on("built", {"gmacs": model.macs_per_second / 1e9, "parameters": model.parameters}):
            raise UserError("the model's cost is out of bounds")

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        self.trained = True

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
        last = trainer.should_stop or last_epoch or trainer.global_step == trainer.max_steps
        # Stopping by flag, not by exception, leaves a pruned trial with its checkpoints and a finished W&B run.
        if not self.may_go_on("validated", measures, hashlib.sha256(repr(speech).encode()).hexdigest(), last):
            trainer.should_stop = True


def fit(arguments: list[str], may_go_on: Callable[..., bool]) -> tuple[Any, ...]:
    """Returns the trial's last message."""
    reporter = Reporter(may_go_on)
    try:
        cli.run(arguments, [reporter], reporter.before_fit)
    except Exception as error:
        traceback.print_exc()
        note = str(error) if isinstance(error, UserError) else traceback.format_exception_only(error)[0].strip()
        return "failed", note[:500], reporter.trained
    finally:
        gc.collect()
    return ("finished",)
