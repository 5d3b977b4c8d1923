"""Audio in memory: float32 with full scale at 1, and time along the first axis."""

import io
from collections.abc import Iterable, Iterator

import numpy as np
import soundfile
import soxr
from numpy.typing import ArrayLike

from lit_bwe.errors import UserError

NARROW_RATE = 8000
WIDE_RATE = 16000
LOWEST_RATE, HIGHEST_RATE = 2000, 768_000
MOST_CHANNELS = 32
HIGHEST_PEAK = 30  # far above any decoder's overshoot, and far below floats on the scale of 16-bit integers


def check_limits(rate: float, channels: int) -> None:
    if not LOWEST_RATE <= rate <= HIGHEST_RATE:
        raise UserError(f"a sample rate of {rate} Hz is outside our limits of {LOWEST_RATE} to {HIGHEST_RATE} Hz")
    if not 1 <= channels <= MOST_CHANNELS:
        raise UserError(f"{channels} channels are outside our limits of 1 to {MOST_CHANNELS} (time is the first axis)")


def as_float(samples: ArrayLike) -> np.ndarray:
    """A caller's floats, or 16- or 32-bit integers, as float32 with full scale at 1."""
    array = np.asarray(samples)
    if array.dtype.kind == "i" and array.itemsize in (2, 4):
        return array.astype(np.float32) / np.float32(1 << (8 * array.itemsize - 1))
    if array.dtype.kind != "f":
        raise UserError(f"samples must be floats, int16 or int32, not {array.dtype}")
    peak = np.abs(array).max(initial=0)
    if not np.isfinite(peak):
        raise UserError("the samples hold NaN or infinity")
    if peak > HIGHEST_PEAK:
        raise UserError(f"the samples reach {peak:.0f}, but full scale for floats is 1; scale them down")
    return array.astype(np.float32, copy=False)


def resample(samples: np.ndarray, from_rate: float, to_rate: float) -> np.ndarray:
    """Linear-phase and without delay."""
    return samples if from_rate == to_rate else soxr.resample(samples, from_rate, to_rate, "HQ")


def resample_chunks(
    chunks: Iterable[np.ndarray], channels: int, from_rate: float, to_rate: float
) -> Iterator[np.ndarray]:
    """`resample` for a signal that arrives as (frames, channels) chunks."""
    if from_rate == to_rate:
        yield from chunks
        return
    stream = soxr.ResampleStream(from_rate, to_rate, channels, quality="HQ")
    yield from map(stream.resample_chunk, chunks)
    yield stream.resample_chunk(np.zeros((0, channels), np.float32), last=True)


def to_pcm16(samples: np.ndarray) -> np.ndarray:
    return np.clip(np.rint(samples * 32768), -32768, 32767).astype(np.int16)


def from_pcm16(samples: np.ndarray) -> np.ndarray:
    return samples.astype(np.float32) / 32768


def fit_length(samples: np.ndarray, length: int) -> np.ndarray:
    """Cuts the end off, or adds silence to it."""
    if len(samples) >= length:
        return samples[:length]
    return np.concatenate([samples, np.zeros((length - len(samples), *samples.shape[1:]), samples.dtype)])


def decoding_table(subtype: str, width: int) -> np.ndarray:
    """The value of every little-endian code of `width` bytes in one of libsndfile's headerless encodings."""
    codes = io.BytesIO(np.arange(256**width, dtype=f"<u{width}").tobytes())
    layout = {"samplerate": NARROW_RATE, "channels": 1, "format": "RAW", "subtype": subtype, "endian": "LITTLE"}
    return soundfile.read(codes, dtype="float32", **layout)[0]
