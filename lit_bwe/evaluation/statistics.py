"""Means with confidence intervals."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.stats import bootstrap

FEWEST_PAIRS = 10  # with fewer, a bootstrap interval is too narrow to claim a difference


@dataclass(frozen=True)
class Interval:
    """A mean and its 95% interval over `count` values. The `failed` ones were NaN and are left out."""

    mean: float
    low: float
    high: float
    count: int
    failed: int

    @property
    def excludes_zero(self) -> bool:
        return self.count >= FEWEST_PAIRS and (self.low > 0 or self.high < 0)


def mean(values: Iterable[float]) -> float:
    """Over the values that are not NaN."""
    known = [value for value in values if math.isfinite(value)]
    return math.fsum(known) / len(known) if known else math.nan


def interval(values: Iterable[float]) -> Interval:
    """A seeded percentile bootstrap. One value has no interval."""
    every = np.fromiter(values, float)
    known = every[np.isfinite(every)]
    low = high = math.nan
    if len(known) > 1:
        result = bootstrap((known,), np.mean, n_resamples=2000, batch=200, method="percentile", rng=0)
        low, high = map(float, result.confidence_interval)
    return Interval(mean(known), low, high, len(known), len(every) - len(known))
