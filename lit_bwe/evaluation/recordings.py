"""Users' own estimates and telephone recordings, brought onto their references' time axes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lit_bwe import audio
from lit_bwe.audio.samples import as_float
from lit_bwe.dsp.alignment import Alignment, align
from lit_bwe.errors import UserError
from lit_bwe.evaluation.metrics import SHORTEST_SECONDS
from lit_bwe.evaluation.received import Received, widened

# Seconds within which a lag cannot be told from none: AMR's filters alone move the best match by 0.02 ms.
WAVEFORM_TOLERANCE, ENVELOPE_TOLERANCE = 4e-5, 5e-3
MOST_PADDING = 0.1  # seconds, such as a last frame that a tool left out


def read_recording(path: Path, reference: np.ndarray, rates: audio.Rates) -> tuple[Received, Alignment]:
    """The recording on its reference's clock, with the part of the reference that it covers, at its gain."""
    samples, rate = _read(path)
    rates = widened(rates, rate)
    recording = audio.resample(samples, rate, rates.input)
    found = align(reference, rates.output, recording, rates.input)
    seconds = found.overlap(len(reference) / rates.output, len(samples) / rate)
    start, stop = (round(time * rates.output) for time in seconds)
    if stop - start < SHORTEST_SECONDS * rates.output:
        raise UserError(f"it shares less than {SHORTEST_SECONDS} s with its reference")
    placed = found.place(recording, rates.input, start / rates.output, rates.to_input(stop - start))
    return Received(placed, reference[start:stop] * np.float32(found.polarity * found.gain), rates), found


def read_estimate(path: Path, source: np.ndarray, rate: int) -> tuple[np.ndarray, Alignment | None, str | None]:
    """An estimate in line with `source` and as long, what was done to it, and any flaw that a reader should know of.

    Its gain and polarity stay, and what it lacks is silent, since all that is the system's own doing.
    """
    estimate = audio.resample(*_read(path), rate)
    try:
        found = align(source, rate, estimate, rate)
    except UserError:
        if abs(len(estimate) - len(source)) > MOST_PADDING * rate:
            raise
        # Leaving out a system's worst output would flatter it.
        return audio.fit_length(estimate, len(source)), None, "could not be aligned, and was scored as it stands"
    if found.ratio == 1:  # whole samples, which leaves them as they are
        moves = abs(found.offset) > (WAVEFORM_TOLERANCE if found.exact else ENVELOPE_TOLERANCE)
        found = found._replace(offset=round(found.offset * rate) / rate if moves else 0.0)
    start, stop = found.overlap(len(source) / rate, len(estimate) / rate)
    lacking = len(source) / rate - (stop - start) > MOST_PADDING
    placed = found.place(estimate, rate, 0, len(source)) if is_moved(found) else audio.fit_length(estimate, len(source))
    return placed, found, f"lacked over {MOST_PADDING} s, which was scored as silence" if lacking else None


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


def _read(path: Path) -> tuple[np.ndarray, int]:
    samples, rate = audio.read(path)
    return as_float(samples).mean(1), rate  # some tools write floats on the scale of 16-bit integers
