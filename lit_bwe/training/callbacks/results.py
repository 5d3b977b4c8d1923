"""Writing scores and predictions to a run's folder."""

from pathlib import Path
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer

from lit_bwe import audio
from lit_bwe.evaluation.table import table
from lit_bwe.files import atomic
from lit_bwe.runs.evaluation import save_evaluation
from lit_bwe.runs.run import TEST, VALIDATION, prediction_path
from lit_bwe.training.data.batches import Batch


class SaveResults(Callback):
    """Writes what `validate`, `test` and `predict` find to `validation/`, `test/` and `predictions/`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        if trainer.state.fn != "fit" and trainer.is_global_zero:
            save_evaluation(pl_module.evaluation, self.folder / (TEST if trainer.testing else VALIDATION))
            print(table(pl_module.evaluation))

    def on_test_end(self, trainer: Trainer, pl_module: Any) -> None:
        self.on_validation_end(trainer, pl_module)

    def on_predict_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.folder = trainer.strategy.broadcast(self.folder)

    def on_predict_batch_end(self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Batch, *rest: Any) -> None:
        if len(outputs):
            with atomic(prediction_path(self.folder, batch["channel"], batch["utterance"])) as partial:
                audio.write(partial, outputs, pl_module.model.output_rate)
