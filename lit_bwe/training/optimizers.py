"""The optimiser and the learning rate's schedule that a config asks for."""

from collections.abc import Callable, Iterable
from typing import Literal

from torch import nn
from torch.optim import AdamW, Optimizer
from torch.optim.lr_scheduler import LambdaLR, LRScheduler

from lit_bwe.errors import UserError
from lit_bwe.training.muon import Muon

# A class is called with the weights and the module's `lr`, so that the rate has one place in a config.
OptimizerChoice = Literal["adam", "muon"] | Callable[[Iterable, float], Optimizer]
SchedulerChoice = Callable[[Optimizer], LRScheduler]


def make_optimizer(
    choice: OptimizerChoice, parameters: list[nn.Parameter], matrices: list[nn.Parameter], lr: float, decay: float
) -> Optimizer:
    if choice == "muon":
        return Muon(matrices, parameters, lr, decay)
    return choice(parameters, lr) if callable(choice) else AdamW(parameters, lr, weight_decay=decay)


def warmth(step: int, warmup_steps: int) -> float:
    return min(1, (step + 1) / (warmup_steps + 1))


def trapezoid(optimizer: Optimizer, warmup_steps: int, decay_from: float | None, total: float) -> LRScheduler:
    """The rate rises, stays, and falls linearly to zero at `total` steps."""
    if decay_from is not None and not 0 < total < float("inf"):
        raise UserError("a decaying rate needs --trainer.max_steps or --trainer.max_epochs")

    def factor(step: int) -> float:
        falling = 1 if decay_from is None else (1 - step / total) / (1 - decay_from)
        return max(0, min(warmth(step, warmup_steps), falling))

    return LambdaLR(optimizer, factor)
