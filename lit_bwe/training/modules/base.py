"""The LightningModule that holds any model. Subclasses only say how it is fitted."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningModule
from lightning.pytorch.plugins import Precision
from torch import Tensor

from lit_bwe import inference
from lit_bwe.evaluation.results import Evaluation
from lit_bwe.evaluation.statistics import mean
from lit_bwe.models import checkpoint as checkpoints
from lit_bwe.models.base import Model
from lit_bwe.models.registry import model_label
from lit_bwe.progress import cores
from lit_bwe.training.data.batches import Batch
from lit_bwe.training.scorer import Scorer, curves, gathered

MOST_WORKERS = 8


class BWEModule(LightningModule):
    """Validates, tests and predicts with `model`. After a pass, `evaluation` holds its scores and examples."""

    monitor = "val/pesq_nb"  # picks the best checkpoint unless the run names another
    resumes_mid_epoch = False

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model
        self.evaluation: Evaluation | None = None

    def forward(self, narrow: Tensor) -> Tensor:
        return self.model(narrow)

    def losses(self, estimate: Tensor, batch: Batch) -> dict[str, Tensor]:
        """`loss`, and each of its terms as `loss_<term>`."""
        return {}

    @cached_property
    def enhancer(self) -> inference.Enhancer:
        """The live model as users run it. It is kept, since making one counts the model's MACs."""
        return inference.from_model(self.model)

    def on_validation_epoch_start(self) -> None:
        self._precision = ExitStack()
        self._precision.enter_context(_in_float32(self))
        share = min(cores() // self.trainer.num_devices, torch.get_num_threads())  # a sweep shares out the threads
        self._scorer = Scorer(model_label(self.model), self.enhancer, max(1, min(share, MOST_WORKERS)))
        self._losses: list[tuple[int, dict[str, float]]] = []

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        if not batch["narrow"].numel():  # it only keeps the processes in step
            return
        place = batch_idx * self.trainer.world_size + self.global_rank
        estimate = torch.tensor(self._scorer.add(place, batch), device=self.device)[None]
        self._losses.append((place, {name: float(value) for name, value in self.losses(estimate, batch).items()}))

    def on_validation_epoch_end(self) -> None:
        self._precision.close()
        stage = "test" if self.trainer.testing else "val"
        data = str(getattr(self.trainer.datamodule, "root", ""))  # type: ignore[attr-defined]
        self.evaluation = self._scorer.finish(data)
        del self._scorer
        losses = gathered(self._losses)
        values = curves(self.evaluation, stage)
        values |= {f"{stage}/{name}": mean(each[name] for each in losses) for name in losses[0]}
        for key, value in values.items():
            self.log(key, float(value), sync_dist=True)

    def on_test_epoch_start(self) -> None:
        self.on_validation_epoch_start()

    def test_step(self, batch: Batch, batch_idx: int) -> None:
        self.validation_step(batch, batch_idx)

    def on_test_epoch_end(self) -> None:
        self.on_validation_epoch_end()

    def predict_step(self, batch: Batch, batch_idx: int) -> np.ndarray:
        return self.enhancer(batch["narrow"][0].float().cpu().numpy())

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint[checkpoints.KEY] = checkpoints.describe(self.model)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoints.check_same_model(self.model, checkpoint)


@contextmanager
def _in_float32(module: LightningModule) -> Iterator[None]:
    """Sets the trainer's precision aside, since users run a model in float32."""
    strategy = module.trainer.strategy
    plugin = strategy.precision_plugin
    converted = plugin.convert_input(torch.zeros(1)).dtype  # what a precision such as bf16-true has made of the weights
    stored = [(each, each.data) for each in (*module.parameters(), *module.buffers()) if each.dtype == converted]
    strategy.precision_plugin = Precision()
    with torch.inference_mode(False):
        for tensor, data in stored:
            tensor.data = data.float()
    try:
        yield
    finally:
        strategy.precision_plugin = plugin
        for tensor, data in stored:
            tensor.data = data


class Pretrained(BWEModule):
    """A finished model, for `validate`, `test` and `predict`.

    Args:
        source: A checkpoint, or the name of a bundled model.
    """

    def __init__(self, source: str) -> None:
        super().__init__(checkpoints.load_model(source))
        self.save_hyperparameters(logger=False)
