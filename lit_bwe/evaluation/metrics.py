"""The quality metrics. Each compares aligned signals, and is NaN where it has no meaning."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pesq
import pystoi

from lit_bwe.audio import NARROW_TO_WIDE, Rates, from_pcm16, resample, to_pcm16
from lit_bwe.evaluation import optional_metrics, spectra

SHORTEST_SECONDS = 0.25  # anything shorter holds no speech to judge, and would only add noise to a mean
PESQ_RATE = STOI_RATE = 16000
PESQ_SECONDS = 15  # its C code overruns a table of 50 utterances, which this much speech cannot fill
STOI_SECONDS = 120  # bounds its memory
OPTIONAL_SECONDS = 20


@dataclass
class AlignedPair:
    """Both signals are at `rates.output`."""

    reference: np.ndarray
    estimate: np.ndarray
    rates: Rates

    @cached_property
    def envelope_error(self) -> tuple[np.ndarray, np.ndarray]:
        return spectra.envelope_error(self.reference, self.estimate, self.rates.output)

    def restored_error(self, low: int, high: int) -> np.ndarray:
        """The envelope error from `low` per mille of the input's bandwidth to `high` per mille of the output's."""
        hertz, error = self.envelope_error
        return error[:, (hertz >= self.rates.input * low / 2000) & (hertz <= self.rates.output * high / 2000)]

    def pieces(self, seconds: int, rate: int) -> Iterator[list[np.ndarray]]:
        """Equal parts of at most `seconds`, at `rate`, without those where the reference is silent."""
        count = math.ceil(len(self.reference) / (seconds * self.rates.output))
        pieces = zip(np.array_split(self.reference, count), np.array_split(self.estimate, count), strict=True)
        return ([resample(signal, self.rates.output, rate) for signal in piece] for piece in pieces if piece[0].any())


def _pesq(pair: AlignedPair, rate: int, mode: str) -> float:
    scores = []
    for piece in pair.pieces(PESQ_SECONDS, rate):
        try:
            scores.append(pesq.pesq(rate, *piece, mode))
        except pesq.NoUtterancesError:
            continue
        except (pesq.PesqError, ValueError):  # a silent estimate
            return math.nan
    return _mean(scores)


def _stoi(pair: AlignedPair) -> float:
    scores = []
    for piece in pair.pieces(STOI_SECONDS, STOI_RATE):
        with warnings.catch_warnings():
            warnings.simplefilter("error", RuntimeWarning)  # with too little speech it warns and makes up a score
            try:
                scores.append(pystoi.stoi(*piece, STOI_RATE))
            except (RuntimeWarning, ValueError):
                continue
    return _mean(scores)


def _si_sdr(pair: AlignedPair) -> float:
    reference, estimate = (signal - signal.mean(dtype=np.float64) for signal in (pair.reference, pair.estimate))
    target = reference * (reference @ estimate) / (reference @ reference)
    signal = target @ target
    return 10 * np.log10(signal / (np.square(estimate - target).sum() + 1e-10 * signal))  # 100 dB for a copy


def _rms_lsd(pair: AlignedPair) -> float:
    return _mean(np.sqrt(np.square(pair.restored_error(925, 1000)).mean(1)))  # 3.7 to 8 kHz on telephone speech


def _high(pair: AlignedPair) -> float:
    return _mean(pair.restored_error(1075, 925).mean(1))  # 4.3 to 7.4 kHz on telephone speech


def _level(pair: AlignedPair) -> float:
    reference, estimate = (np.square(signal, dtype=np.float64).sum() for signal in (pair.reference, pair.estimate))
    return 10 * np.log10(estimate / reference)


def _in_pieces(measure: Callable[[np.ndarray, np.ndarray], float | None], pair: AlignedPair) -> float:
    values = (measure(*piece) for piece in pair.pieces(OPTIONAL_SECONDS, optional_metrics.RATE))
    return _mean([value for value in values if value is not None])


def _mean(values: list[float] | np.ndarray) -> float:
    return float(np.mean(values)) if len(values) else math.nan


@dataclass(frozen=True)
class Metric:
    title: str
    best: str  # "max", "min" or "zero"
    digits: int
    measure: Callable[[AlignedPair], float]


METRICS = {
    "pesq_nb": Metric("PESQ-NB", "max", 3, lambda pair: _pesq(pair, 8000, "nb")),
    "pesq_wb": Metric("PESQ-WB", "max", 3, lambda pair: _pesq(pair, PESQ_RATE, "wb")),
    "stoi": Metric("STOI", "max", 3, _stoi),
    "si_sdr": Metric("SI-SDR", "max", 1, _si_sdr),
    "lsd": Metric("LSD", "min", 2, lambda pair: spectra.log_spectral_distance(pair.reference, pair.estimate)),
    "rms_lsd": Metric("RMS-LSD", "min", 1, _rms_lsd),
    "high": Metric("High", "zero", 1, _high),
    "level": Metric("Level", "zero", 1, _level),
    "visqol": Metric("ViSQOL", "max", 3, partial(_in_pieces, optional_metrics.visqol)),
    "wer": Metric("Word errors", "min", 1, partial(_in_pieces, optional_metrics.word_errors)),
}
STANDARD = tuple(name for name in METRICS if name not in ("visqol", "wer"))  # scored unless others are named


def score(
    reference: np.ndarray, estimate: np.ndarray, names: Iterable[str] | None = None, rates: Rates = NARROW_TO_WIDE
) -> dict[str, float]:
    """Scores `estimate` as a listener gets it: within full scale and rounded to 16 bits. Both are at `rates.output`."""
    scores = dict.fromkeys(STANDARD if names is None else names, math.nan)
    length = min(len(reference), len(estimate))
    reference, estimate = reference[:length], estimate[:length]
    finite = np.isfinite(reference).all() and np.isfinite(estimate).all()
    if finite and length >= SHORTEST_SECONDS * rates.output and reference.any():
        pair = AlignedPair(reference.astype(np.float32), from_pcm16(to_pcm16(estimate)), rates)
        with np.errstate(divide="ignore", invalid="ignore"):
            values = {name: float(METRICS[name].measure(pair)) for name in scores}
        scores |= {name: value for name, value in values.items() if math.isfinite(value)}
    return scores
