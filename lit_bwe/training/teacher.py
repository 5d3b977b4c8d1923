"""Targets from a finished model, so that a short run learns a line's faults and forgets nothing else."""

import torch
from torch import Tensor

from lit_bwe.audio import WIDE_RATE
from lit_bwe.models.base import Model
from lit_bwe.training import losses
from lit_bwe.training.data.batches import Batch


@torch.no_grad()
def taught(teacher: Model, batch: Batch) -> Batch:
    """The batch in which the target for speech is what `teacher` makes of the line without its faults."""
    speech = batch["has_speech"]
    return batch | {
        "wide": teacher(batch["intact"]).where(speech[:, None], batch["wide"]),
        "bandwidth": batch["bandwidth"].masked_fill(speech, WIDE_RATE / 2),
    }


def drift(estimate: Tensor, batch: Batch) -> Tensor:
    """The error, with phase and in every band, on the clips of a `taught` batch that have nothing new to teach."""
    known = batch["has_speech"] & (batch["narrow"] == batch["intact"]).all(-1)
    scale = known[:, None] * torch.rsqrt(batch["wide"].square().mean(-1, keepdim=True) + 1e-8)
    heard, meant = (losses.stft(signal * scale, 512, 256) for signal in (estimate, batch["wide"]))
    return losses.complex_error(heard, meant, scale.new_ones(1))
