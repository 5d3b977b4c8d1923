"""What Lightning's `WeightAveraging` needs to give the right weights."""

from itertools import chain
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import WeightAveraging


class MendAverages(Callback):
    """Keeps what must not be averaged equal to the live model's.

    Until its first update an average holds the untrained weights, which validation and checkpoints would get. And it
    averages constants too, so that rounding turns an index of 3 into 2.
    """

    @torch.no_grad()
    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *arguments: Any) -> None:
        for callback in trainer.callbacks:  # type: ignore[attr-defined]
            if isinstance(callback, WeightAveraging) and (average := callback._average_model):
                stored = pl_module.state_dict() if average.n_averaged else {}
                copies = chain(average.module.parameters(), average.module.buffers())
                originals = chain(pl_module.named_parameters(), pl_module.named_buffers())
                for copy, (name, original) in zip(copies, originals, strict=True):
                    if name not in stored or not original.is_floating_point():
                        copy.copy_(original)

    on_train_epoch_end = on_train_batch_end
