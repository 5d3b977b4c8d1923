"""Finds where a recording of some speech lies on its original's time axis, and puts it there.

Band envelopes, which survive any codec and filter, place it within a few milliseconds. Cross-spectra then give the
clock ratio, and the offset within a fraction of a sample.
"""

import math
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import ifft, rfft
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from scipy.signal import oaconvolve

from lit_bwe.audio import resample
from lit_bwe.errors import UserError

RATE, LOWEST, HIGHEST = 8000, 400, 3200  # the band that every telephone passes
MOST_DRIFT = 1e-3  # between the two clocks
HOP, BANDS, SEGMENT = 64, 12, 500  # envelopes are compared in segments of 4 s
FRAME, RUN = 512, 24  # cross-spectra are compared in runs of loud frames
MOST_RUNS = 16  # and as many segments, however long the signals are
BINS = np.arange(LOWEST * FRAME // RATE, HIGHEST * FRAME // RATE)
FINENESS = 16  # lags tried in each sample
LEAST_LIKENESS = 0.8  # the envelopes' correlation: other speech nears it in half a second, and a vocoder keeps 0.9
# The waveforms' correlation over its spread between noises. Other speech reaches 6, and a vocoder seldom passes 14.
LEAST_EVIDENCE, VOCODER_EVIDENCE = 9, 14
CLEAR_MATCH = 0.25  # a run's correlation: AMR at 4.75 kbit/s keeps about 0.45
TAPS = 64  # on each side, for a delay of part of a sample

OTHER_SPEECH = "it is not the same speech"
OUT_OF_STEP = "only a part of it keeps in step, as after a cut or dropped samples"


class Alignment(NamedTuple):
    """Second `t` of the recording holds `polarity * gain` times the reference's second `offset + ratio * t`."""

    offset: float = 0.0
    ratio: float = 1.0
    gain: float = 1.0
    polarity: int = 1
    exact: bool = True  # False where only the envelopes match, as after a vocoder; the offset is then ±5 ms

    def overlap(self, reference_seconds: float, recording_seconds: float) -> tuple[float, float]:
        """The first and last second of the reference that the recording covers."""
        return max(0.0, self.offset), min(reference_seconds, self.offset + self.ratio * recording_seconds)

    def in_recording(self, seconds: float) -> float:
        """The recording's time for a time in the reference."""
        return (seconds - self.offset) / self.ratio

    def place(self, recording: np.ndarray, rate: int, start: float, count: int, first: int = 0) -> np.ndarray:
        """`count` samples of the recording on the reference's clock, from the reference's second `start`.

        Its gain and polarity stay, and what it does not cover is silent. `recording` may be an excerpt that begins at
        its sample `first`, if that has `TAPS` samples to spare on each side.
        """
        placed = np.zeros(count, np.float32)
        size = count if self.ratio == 1 else round(0.02 / abs(self.ratio - 1))  # so short that its drift is unheard
        for begin in range(0, count, max(1, size)):
            block = placed[begin : begin + size]
            middle = (len(block) - 1) / 2
            whole, part = divmod(self.in_recording(start + (begin + middle) / rate) * rate - middle - first, 1)
            distances = np.arange(-TAPS, TAPS + 1) - part
            taps = np.sinc(distances) * np.cos(np.pi / 2 * distances / (TAPS + 1)) ** 2
            block[:] = np.correlate(_excerpt(recording, int(whole) - TAPS, len(block) + 2 * TAPS), taps.astype("f4"))
        return placed


def align(reference: np.ndarray, reference_rate: int, recording: np.ndarray, recording_rate: int) -> Alignment:
    """Takes mono signals of any lengths. A `UserError` says, of "it", why the recording is not that speech."""
    signals = resample(reference, reference_rate, RATE), resample(recording, recording_rate, RATE)
    if not all(len(signal) >= 2 * FRAME and signal.any() for signal in signals):
        raise UserError("it is silent, or too short to align")
    if len(signals[0]) <= len(signals[1]):
        return _locate(*signals)
    found = _locate(*signals[::-1])
    return found._replace(offset=found.in_recording(0), ratio=1 / found.ratio, gain=1 / found.gain)


def _locate(short: np.ndarray, long: np.ndarray) -> Alignment:
    """Sample `n` of `short` is sample `n + lag + drift * n` of `long`."""
    envelopes, loud = _envelopes(short)
    lag, drift, likeness = _match_envelopes(envelopes, _envelopes(long)[0])

    starts = np.arange(0, len(short) - FRAME + 1, FRAME // 2)
    lags = np.rint(lag + drift * starts).astype(int)
    usable = np.flatnonzero((starts + lags >= 0) & (starts + lags <= len(long) - FRAME) & loud[starts // HOP + 2])
    if len(usable) < 2:
        raise UserError(OTHER_SPEECH)
    runs = usable[_runs(len(usable), RUN)[:, None] + np.arange(min(RUN, len(usable)))]
    starts, lags = starts[runs], lags[runs]
    first, second = (_spectra(x, at, FRAME)[..., BINS] for x, at in ((short, starts), (long, starts + lags)))
    cross = np.sign(second * first.conj()) * _advance(-lags)  # every bin counts alike, whatever filters have done

    alike = likeness >= LEAST_LIKENESS
    found = _match_waveforms(cross, starts + FRAME / 2, lag, drift, VOCODER_EVIDENCE if alike else LEAST_EVIDENCE)
    if not found and not alike:
        raise UserError(OTHER_SPEECH)
    lag, drift, polarity = found or (lag, drift, 1)
    gain = _gain(first, second)
    return Alignment(float(-lag / (1 + drift) / RATE), float(1 / (1 + drift)), gain, polarity, bool(found))


def _gain(first: np.ndarray, second: np.ndarray) -> float:
    """A codec loses energy, and noise adds some, in the frames that it distorts. This is the gain at no distortion."""
    first, second = (np.abs(each).reshape(-1, len(BINS)).astype(float) + 1e-12 for each in (first, second))
    before, after = (np.square(each).sum(1) for each in (first, second))
    overall = after.sum() / before.sum()
    excess = 10 * np.log10(after / before / overall)
    distortion = 1 - np.square((first * second).sum(1)) / (before * after)
    weights = np.sqrt(before * after) * np.exp(-np.square(excess / 6))  # a lost packet has no say
    mean_distortion, mean_excess = np.average([distortion, excess], 1, weights)
    spread = np.cov(distortion, excess, aweights=weights, ddof=0)[0]
    correction = np.clip(mean_excess - mean_distortion * spread[1] / (spread[0] + 1e-6), -1.5, 1.5)
    return float(np.sqrt(overall) * 10 ** (correction / 20))


def _envelopes(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How each band's level moves, as (frames, bands), and which frames are loud."""
    size = 4 * HOP
    edges = np.rint(np.geomspace(LOWEST, HIGHEST, BANDS + 1) * size / RATE).astype(int)
    starts = np.arange(0, len(samples) - size + 1, HOP)
    chunks = (_spectra(samples, chunk, size) for chunk in np.array_split(starts, 1 + len(starts) // 4096))
    power = np.concatenate([np.add.reduceat(np.abs(each) ** 2, edges, 1)[:, :-1] for each in chunks])
    usual = power.mean(0) + 1e-6 * power.mean() + 1e-30
    levels = np.log10(power / usual + 0.01)  # the floor hides the line's noise
    return levels - uniform_filter1d(levels, 61, axis=0), levels.mean(1) > -1.3


def _match_envelopes(short: np.ndarray, long: np.ndarray) -> tuple[float, float, float]:
    """The lag in samples, the drift, and the correlation that they give."""
    size = min(len(short), SEGMENT)
    starts = _runs(len(short), size)
    curves = np.zeros((len(starts), len(short) + len(long) - 1), np.float32)  # each segment's match at each lag
    for curve, start in zip(curves, starts, strict=True):
        matches = oaconvolve(long, short[start : start + size][::-1], axes=0).sum(1)
        curve[len(short) - size - start :][: len(matches)] = matches

    # The segments vote for a lag at the middle, each allowing for any drift. Then each finds its own lag near that.
    times = starts + size / 2
    reaches = np.rint(MOST_DRIFT * abs(times - len(short) / 2)).astype(int)
    centre = np.argmax(sum(map(maximum_filter1d, curves, 2 * reaches + 1)))
    nearby = (np.arange(max(0, centre - reach), min(curves.shape[1], centre + reach + 1)) for reach in reaches)
    points = [(time, near[curve[near].argmax()]) for time, near, curve in zip(times, nearby, curves, strict=True)]

    def support(lag: float, drift: float) -> float:
        places = np.rint(lag + drift * times).astype(int).clip(0, curves.shape[1] - 1)
        return float(curves[np.arange(len(curves)), places].sum())

    lines = []
    for (time, lag), (later, later_lag) in combinations_with_replacement(points, 2):
        drift = (later_lag - lag) / (later - time) if abs(later_lag - lag) > 1 else 0.0
        lines.append((lag - drift * time, drift))
    lag, drift = max(lines, key=lambda line: support(*line))
    lag += _vertex(*(support(lag + step, drift) for step in (-1, 0, 1))) - (len(short) - 1)

    places = np.rint(lag + (1 + drift) * np.arange(len(short))).astype(int)
    inside = (places >= 0) & (places < len(long))
    matched = long[places[inside]]
    likeness = np.vdot(short[inside], matched) / (np.linalg.norm(short) * np.linalg.norm(matched) + 1e-9)
    return lag * HOP, drift, float(likeness)


def _match_waveforms(
    cross: np.ndarray, times: np.ndarray, lag: float, drift: float, least_evidence: float
) -> tuple[float, float, int] | None:
    """Refines a lag and a drift, and adds the polarity. `cross` is (runs, frames, bins)."""
    middle, span = times.mean(), np.ptp(times)
    lag += drift * middle
    drift = _best_stretch(cross, (times - middle) / span, drift * span, MOST_DRIFT * span) / span
    correlations = _correlations(cross * _advance(round(lag) + drift * (times - middle)))
    overall = correlations.mean(0)
    if np.abs(overall).max() * math.sqrt(cross.size) < least_evidence:
        if np.median(np.abs(_correlations(cross)).max(1)) > CLEAR_MATCH:  # each run matches, at a lag of its own
            raise UserError(OUT_OF_STEP)
        return None
    peak = int(np.abs(overall.real).argmax())
    polarity = 1 if overall[peak].real > 0 else -1
    matches = polarity * correlations[:, peak].real
    if matches.max() > CLEAR_MATCH and matches.min() < matches.max() / 8:
        raise UserError(OUT_OF_STEP)
    return round(lag) + (peak / FINENESS + FRAME / 2) % FRAME - FRAME / 2 - drift * middle, drift, polarity


def _best_stretch(cross: np.ndarray, places: np.ndarray, guess: float, most: float) -> float:
    """The samples gained from the first frame to the last, at which each bin's phase holds steadiest."""
    reach = min(3 * HOP, math.ceil(most) + 1)
    stretches = round(guess) + np.arange(-reach, reach + 1)
    turned, step = cross * _advance(stretches[0] * places), _advance(places)
    steadiness = np.empty(len(stretches))
    for number in range(len(stretches)):
        steadiness[number] = np.linalg.norm(turned.sum((0, 1)))
        turned *= step
    best = 1 + int(steadiness[1:-1].argmax())
    if steadiness[best] <= 1.03 * steadiness[stretches == 0].sum():  # a codec's jitter can gain this much
        return 0.0
    return stretches[best] + _vertex(*steadiness[best - 1 : best + 2])


def _correlations(cross: np.ndarray) -> np.ndarray:
    """Each run's analytic cross-correlation, which is 1 for a copy."""
    return ifft(np.pad(cross.mean(1), ((0, 0), (BINS[0], 0))), FINENESS * FRAME, norm="forward") / len(BINS)


def _advance(samples: np.ndarray) -> np.ndarray:
    return np.exp(2j * np.pi * samples[..., None] * BINS / FRAME).astype(np.complex64)


def _runs(length: int, size: int) -> np.ndarray:
    """Where stretches of `size` start, evenly spread from one end to the other."""
    return np.linspace(0, max(0, length - size), min(MOST_RUNS, math.ceil(length / size))).astype(int)


def _vertex(before: float, peak: float, after: float) -> float:
    """How far from the middle one a parabola through three values has its top."""
    bend = before - 2 * peak + after
    return float(np.clip((before - after) / (2 * bend), -1, 1)) if bend < 0 else 0.0


def _spectra(samples: np.ndarray, starts: np.ndarray, size: int) -> np.ndarray:
    return rfft(sliding_window_view(samples, size)[starts] * np.hanning(size).astype(np.float32))


def _excerpt(samples: np.ndarray, start: int, count: int) -> np.ndarray:
    """Silent beyond either end."""
    excerpt = np.zeros(count, np.float32)
    inside = samples[max(0, start) : max(0, start + count)]
    excerpt[max(0, -start) :][: len(inside)] = inside
    return excerpt
