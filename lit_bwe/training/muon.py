"""Muon for hidden weights and AdamW for the rest, as one optimiser, so that Lightning still clips gradients.

`torch.optim.Muon` rejects convolution kernels, and always works in bfloat16, which is very slow on most CPUs.
"""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn

MOMENTUM = 0.95


class Muon(torch.optim.AdamW):
    """Muon's updates are scaled to AdamW's RMS, so one rate serves both. Only `matrices` decay."""

    def __init__(
        self, matrices: list[nn.Parameter], parameters: Iterable[nn.Parameter], lr: float, weight_decay: float = 0.0
    ) -> None:
        hidden = set(matrices)
        rest = [parameter for parameter in parameters if parameter not in hidden]
        groups: list[dict[str, Any]] = [{"params": matrices, "weight_decay": weight_decay}, {"params": rest}]
        super().__init__(groups, lr, weight_decay=0.0)

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        group = self.param_groups[0]
        for weight in group["params"]:
            if weight.grad is None:
                continue
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            self.state[weight].setdefault("step", torch.tensor(0.0))  # AdamW expects one when it loads a state
            momentum.lerp_(weight.grad, 1 - MOMENTUM)
            update = orthogonalised(weight.grad.lerp(momentum, MOMENTUM).flatten(1))
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            weight.sub_(update.reshape(weight.shape), alpha=group["lr"] * 0.2 * max(update.shape) ** 0.5)
            weight.grad = None  # so that AdamW passes it over
        super().step()
        return loss


def orthogonalised(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring all singular values near 1."""
    tall = matrix.shape[0] > matrix.shape[1]
    wide = (matrix.T if tall else matrix).to(torch.bfloat16 if matrix.is_cuda else torch.float32)
    wide = wide / wide.norm().clamp(min=1e-7)
    for _ in range(5):
        gram = wide @ wide.T
        wide = torch.addmm(wide, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), wide, beta=3.4445)
    return wide.T if tall else wide
