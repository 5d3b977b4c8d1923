"""Finds the sections of a signal whose high band does not carry the voice.

Energy cannot tell: clipping, quantisation or a crude resampler leaves more above 4 kHz than a dull voice has. So a tiny
classifier, which recipes/bandwidth/fit.py fits, gives the odds for each step, and sections follow from their sums.
"""

from collections.abc import Mapping
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from lit_bwe.audio import resample
from lit_bwe.dsp.band_cues import FLOOR, NEARBY, STEP, band_cues, nearby

WEIGHTS = Path(__file__).parents[1] / "assets" / "bandwidth.npz"
DILATIONS = (1, 2, 4, 8)
REACH = sum(DILATIONS)
CONTEXT = (REACH + NEARBY + 1) * STEP  # samples to either side on which a step's evidence depends
DOUBT, DOUBT_IN_PAUSES = 0.5, 3.0  # log odds up to which a step counts for nothing
CERTAINTY = 4.0  # the most that a step counts
JOIN_COST = 20.0
SHORTEST = 31  # steps in a narrowband section, about a second. A wideband voice can seem narrow for less
SILENCE = np.log10(10 * FLOOR)  # 16-bit dither stays below it


def has_high_band(samples: np.ndarray, rate: float, edge: float = 4000) -> bool:
    """Whether any section of a mono signal has sound of its own above `edge` hertz, or is in doubt."""
    analysed = resample(samples, rate, 4 * edge)
    steps = -(-len(analysed) // STEP)
    return steps > 0 and narrow_sections(narrow_evidence(analysed)) != [(0, steps)]


def narrow_evidence(samples: np.ndarray) -> np.ndarray:
    """For each step of a mono signal, how strongly it speaks for an empty upper half of the spectrum, or against it."""
    cues, levels = band_cues(samples)
    return weighed(log_odds(np.pad(cues, [(REACH, REACH), (0, 0)], "edge"), _weights()), levels)


def weighed(odds: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Silence counts for nothing. Any other doubt leans, very slightly, towards keeping the sound."""
    voice = levels[:, 2:7].mean(1, keepdims=True)  # 600 Hz to 3 kHz
    steady = (nearby(voice, np.maximum) - nearby(voice, np.minimum))[:, 0] < 0.5
    doubt = np.where(steady, np.float32(DOUBT_IN_PAUSES), np.float32(DOUBT))  # or minutes of hiss would add up
    evidence = (odds - odds.clip(-doubt, doubt)).clip(-CERTAINTY, CERTAINTY)
    return np.where(levels.max(1) > SILENCE, evidence - 0.001, 0)


def log_odds(cues: Any, weights: Mapping[str, Any]) -> Any:
    """(..., steps, cues) to (..., steps - 2 * REACH), in NumPy or in torch."""
    hidden = (cues @ weights["first"] + weights["first_bias"]).clip(0)
    for gap, taps, bias in zip(DILATIONS, weights["taps"], weights["biases"], strict=True):
        before, now, after = hidden[..., : -2 * gap, :], hidden[..., gap:-gap, :], hidden[..., 2 * gap :, :]
        hidden = now + (before @ taps[0] + now @ taps[1] + after @ taps[2] + bias).clip(0)
    return hidden @ weights["last"] + weights["last_bias"]


def narrow_sections(evidence: np.ndarray) -> list[tuple[int, int]]:
    """The steps at which each narrowband section starts and stops."""
    changes = np.flatnonzero(np.diff(_best_path(evidence), prepend=False, append=False)).reshape(-1, 2)
    return [(start, stop) for start, stop in changes.tolist() if stop - start >= min(SHORTEST, len(evidence))]


def _best_path(evidence: np.ndarray) -> np.ndarray:
    """Which steps are narrowband, by the most evidence less JOIN_COST for each change: Viterbi with two states."""
    leads = accumulate(map(float, evidence), lambda lead, step: min(max(lead, -JOIN_COST), JOIN_COST) + step)
    lead = np.fromiter(leads, np.float32, len(evidence))  # of the best path that ends narrow over the best other
    # A step whose lead outweighs a join is settled, as is the last. Any other goes with the next settled one.
    settled = np.append(np.flatnonzero(np.abs(lead[:-1]) > JOIN_COST), len(lead) - 1)
    return np.repeat(lead[settled] >= 0, np.diff(settled, prepend=-1))


@cache
def _weights() -> dict[str, np.ndarray]:
    with np.load(WEIGHTS) as file:
        return dict(file)
