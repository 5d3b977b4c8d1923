"""The terms of Wideline's objective, which suits any model."""

from functools import partial

from torch import Tensor

from lit_bwe.errors import unknown
from lit_bwe.runs.run import RENAMED_TERMS
from lit_bwe.training.losses.base import Loss, Pair
from lit_bwe.training.losses.disturbance import Disturbance
from lit_bwe.training.losses.perceptual import CompressedComplex, CompressedMagnitude, Envelope, LongTermSpectrum
from lit_bwe.training.losses.weighted_sum import WeightedSum, changed

TERMS = {
    "magnitude": (CompressedMagnitude, 1.0),
    "envelope": (Envelope, 1.0),
    "complex": (CompressedComplex, 0.3),
    "disturbance_nb": (partial(Disturbance, band="narrow"), 1.3),
    "disturbance_wb": (partial(Disturbance, band="wide"), 0.5),
    "long_term_spectrum": (LongTermSpectrum, 0.05),
}


def wideline_terms(weights: dict[str, float] | None = None, losses: dict[str, Loss] | None = None) -> dict[str, Loss]:
    """`TERMS` with other `weights`, and then with `losses`. Of two names for one term, the later counts."""
    terms: dict[str, Loss] = {name: kind(weight) for name, (kind, weight) in TERMS.items()}  # type: ignore[operator]
    if strangers := (weights or {}).keys() - TERMS.keys() - RENAMED_TERMS.keys():
        raise unknown("loss term", min(strangers), TERMS)
    for changes in ({name: Loss(weight) for name, weight in (weights or {}).items()}, losses or {}):
        terms = changed(terms, {RENAMED_TERMS.get(name, name): change for name, change in changes.items()})
    return terms


class Perceptual(Loss):
    """Wideline's whole objective as one term."""

    def __init__(self, weight: float = 1.0) -> None:
        super().__init__(weight)
        self.sum = WeightedSum(wideline_terms())

    def forward(self, pair: Pair) -> Tensor:
        return self.sum.of(pair)["loss"]
