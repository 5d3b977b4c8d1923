"""Users' own estimates and telephone recordings, brought onto their references' time axes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lit_bwe import audio
from lit_bwe.dsp.alignment import Alignment, align
from lit_bwe.errors import UserError
from lit_bwe.evaluation.metrics import SHORTEST_SECONDS

# Seconds within which a lag cannot be told from none: AMR's filters alone move the best match by 0.02 ms.
WAVEFORM_TOLERANCE, ENVELOPE_TOLERANCE = 4e-5, 5e-3
MOST_PADDING = 0.1  # seconds, such as a last frame that a tool left out
LEAST_SHARE = 0.75  # of its reference that an estimate must cover


def read_recording(path: Path, reference: np.ndarray, rates: audio.Rates) -> tuple[np.ndarray, np.ndarray, Alignment]:
    """Like `Channel.pair`: the input as recorded, and the part of the reference that it covers, at its gain."""
    recording = audio.read_mono(path, rates.input)
    found = _align(path, reference, rates.output, recording, rates.input)
    covered = _covered(found, reference, len(recording) / rates.input, rates.output)
    reference = reference[covered] * np.float32(found.polarity * found.gain)
    if len(reference) < SHORTEST_SECONDS * rates.output:
        raise UserError(f"{path} shares less than {SHORTEST_SECONDS} s with its reference")
    narrow = found.place(recording, rates.input, covered.start / rates.output, rates.to_input(len(reference)))
    return narrow, reference, found


def read_estimate(path: Path, source: np.ndarray, rate: int) -> tuple[np.ndarray, slice, Alignment]:
    """An estimate in line with `source` and as long, the part that can be scored, and what was done to it.

    Its gain and polarity stay, since they are the system's own doing.
    """
    estimate = audio.read_mono(path, rate)
    found = _align(path, source, rate, estimate, rate)
    if found.ratio == 1:  # whole samples, which leaves them as they are
        moves = abs(found.offset) > (WAVEFORM_TOLERANCE if found.exact else ENVELOPE_TOLERANCE)
        found = found._replace(offset=round(found.offset * rate) / rate if moves else 0.0)
    covered = _covered(found, source, len(estimate) / rate, rate)
    missing = len(source) - len(source[covered])
    if not is_moved(found) and missing <= MOST_PADDING * rate:
        return audio.fit_length(estimate, len(source)), slice(None), found
    if missing > (1 - LEAST_SHARE) * len(source):
        raise UserError(f"{path} lacks {missing / rate:.2f} s of its reference's {len(source) / rate:.2f} s")
    return found.place(estimate, rate, 0, len(source)), covered, found


def is_moved(alignment: Alignment) -> bool:
    return alignment.offset != 0 or alignment.ratio != 1


def describe_moves(label: str, alignments: Sequence[Alignment]) -> str | None:
    """A sentence on the lags and drifts that were removed, if there were any."""
    if not (moved := list(filter(is_moved, alignments))):
        return None
    found = f"a lag of {_span([-1000 * each.offset for each in moved], 2)} ms"
    if any(each.ratio != 1 for each in moved):
        found += f" and a clock drift of {_span([1e6 * (1 / each.ratio - 1) for each in moved], 0)} ppm"
    return f"{label} had {found} in {len(moved)} of {len(alignments)} files, removed before scoring"


def _span(values: list[float], digits: int) -> str:
    return " to ".join(dict.fromkeys(f"{value:z.{digits}f}" for value in (min(values), max(values))))


def _align(path: Path, reference: np.ndarray, reference_rate: int, samples: np.ndarray, rate: int) -> Alignment:
    try:
        return align(reference, reference_rate, samples, rate)
    except UserError as error:
        raise UserError(f"cannot align {path} with its reference: {error}") from error


def _covered(alignment: Alignment, reference: np.ndarray, seconds: float, rate: int) -> slice:
    return slice(*(round(time * rate) for time in alignment.overlap(len(reference) / rate, seconds)))
