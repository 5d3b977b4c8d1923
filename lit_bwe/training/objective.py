"""Wideline's objective, for a training loop of one's own."""

from lit_bwe.audio import NARROW_TO_WIDE
from lit_bwe.training.losses.weighted_sum import WeightedSum
from lit_bwe.training.losses.wideline import wideline_terms


class Objective(WeightedSum):
    """`weights` replaces some of the terms' weights."""

    def __init__(self, weights: dict[str, float] | None = None, rate: int = NARROW_TO_WIDE.output) -> None:
        super().__init__(wideline_terms(weights), rate)
