"""Named losses as one."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from lit_bwe.audio import NARROW_TO_WIDE
from lit_bwe.errors import UserError
from lit_bwe.training.losses.adversarial import Adversarial
from lit_bwe.training.losses.base import Loss, Pair


class WeightedSum(nn.Module):
    """Gives `loss`, and each term before weighting as `loss_<name>`, for (batch, samples) signals at `rate`."""

    def __init__(self, terms: Mapping[str, Loss], rate: int = NARROW_TO_WIDE.output) -> None:
        super().__init__()
        for name, term in terms.items():
            if "." in name:
                raise UserError(f"a loss's name cannot hold a dot, as {name!r} does")
            if type(term) is Loss:
                raise UserError(f"there is no loss term {name!r}; name its class, as in --model.losses.{name} Mel")
        self.terms, self.rate = nn.ModuleDict({f"loss_{name}": term for name, term in terms.items()}), rate

    def forward(self, estimate: Tensor, target: Tensor, bandwidth: Tensor | None = None) -> dict[str, Tensor]:
        return self.of(Pair(estimate, target, self.rate, bandwidth))

    def of(self, pair: Pair) -> dict[str, Tensor]:
        values = {}
        for name, term in self.terms.items():
            if not isinstance(term, Adversarial):
                with torch.autocast(pair.target.device.type, enabled=False):
                    values[name] = term(pair)
            elif self.training:  # the discriminators keep changing, so their verdicts could not rank checkpoints
                values |= {name + part: value for part, value in term(pair).items()}
        weighted = [term.weight * values[name] for name, term in self.terms.items() if name in values]
        return {"loss": torch.stack(weighted).sum() if weighted else pair.target.new_zeros(())} | values


def changed(terms: dict[str, Loss], changes: Mapping[str, Loss] | None) -> dict[str, Loss]:
    """Adds or replaces terms. A bare `Loss`, which is what a config makes of a weight with no class, reweights one."""
    for name, change in (changes or {}).items():
        if type(change) is Loss and name in terms:
            terms[name].weight = change.weight
        else:
            terms[name] = change
    return terms
