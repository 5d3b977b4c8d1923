"""The comparison mean opinion score of each system against each anchor."""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from lit_bwe.reports.listening.answers import SCALE, Sitting

ROUNDING_VARIANCE = 1 / 12  # of an opinion that must be given as a whole number


class ComparisonMOS(NamedTuple):
    system: str
    against: str
    cmos: float
    low: float
    high: float
    listeners: int
    ratings: int


def comparison_mos(sittings: Sequence[Sitting]) -> list[ComparisonMOS]:
    """The mean of listeners' means. One listener's ratings are not independent, so each listener counts once."""
    ratings: dict[tuple[str, str], dict[str, list[int]]] = {
        (pair.system, pair.against): defaultdict(list) for sitting in sittings for pair in sitting.pairs
    }
    for sitting in sittings:
        listener = " ".join(unicodedata.normalize("NFKC", sitting.listener).casefold().split()) or sitting.id
        for pair, rating in sitting.ratings.items():
            ratings[pair.system, pair.against][listener].append(rating)
    scores = []
    for comparison, by_listener in ratings.items():
        given = list(by_listener.values())
        cmos = float(np.mean([np.mean(each) for each in given])) if given else math.nan
        half = margin(given)
        low, high = np.clip([cmos - half, cmos + half], min(SCALE), max(SCALE)).tolist()
        scores.append(ComparisonMOS(*comparison, cmos, low, high, len(given), sum(map(len, given))))
    return scores


def margin(ratings: Sequence[Sequence[int]]) -> float:
    """Half of Student's 95% interval over listeners, from each one's ratings.

    A few listeners' means can agree by luck. So their variance is taken to be at least what the scatter of single
    ratings alone would give them, and that scatter to be at least the scale's rounding.
    """
    if len(ratings) < 2:
        return math.nan
    counts = np.array([len(each) for each in ratings])
    within = counts @ [np.var(each) for each in ratings] / max(1, (counts - 1).sum())
    least = max(within, ROUNDING_VARIANCE) * np.mean(1 / counts)
    variance = max(np.var([np.mean(each) for each in ratings], ddof=1), least)
    return float(stats.t.ppf(0.975, len(ratings) - 1) * np.sqrt(variance / len(ratings)))
