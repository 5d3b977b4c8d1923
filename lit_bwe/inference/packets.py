"""The forms in which live audio arrives and leaves."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from lit_bwe.audio import NARROW_RATE, Rates, to_pcm16
from lit_bwe.audio.samples import as_float, decoding_table
from lit_bwe.errors import UserError, unknown

Packet = ArrayLike | bytes | bytearray | memoryview
ENCODINGS = {"s16le": ("PCM_16", 2), "ulaw": ("ULAW", 1), "mulaw": ("ULAW", 1), "alaw": ("ALAW", 1)}
RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000, 96000, 192000)

_table = cache(decoding_table)


def stream_rates(model: Rates, encoding: str | None, input_rate: int | None, rate: int | None) -> Rates:
    """The rates that were asked for, or else the model's."""
    if encoding not in (None, "s16le") and input_rate is None and model.input != NARROW_RATE:
        raise UserError(f"{encoding} is at 8 kHz, but this model works from {model}; send it s16le")
    for asked, own in zip((input_rate, rate), model, strict=True):
        if asked not in (None, own, *RATES):
            raise UserError(f"a stream cannot work at {asked!r} Hz; choose from {', '.join(map(str, RATES))}")
    return Rates(int(input_rate or model.input), int(rate or model.output))


def encode(samples: np.ndarray) -> bytes:
    """As s16le."""
    return to_pcm16(samples).astype("<i2").tobytes()


class Decoder:
    """Turns arrays, or bytes that are cut anywhere, into (batch, samples)."""

    def __init__(self, encoding: str | None, channels: int | None) -> None:
        if encoding is not None and encoding not in ENCODINGS:
            raise unknown("encoding", encoding, ENCODINGS)
        if channels is not None and channels < 1:
            raise UserError(f"a stream needs at least one channel, not {channels}")
        self.encoding, self.batch = encoding, channels or 1
        self.shape = () if channels is None else (channels,)  # after the axis of time
        self.width = ENCODINGS[encoding][1] if encoding else 0
        self.partial = b""  # the start of a sample

    def check(self, packet: Packet) -> np.ndarray | bytes:
        """Refuses a bad packet before it can change any state."""
        if isinstance(packet, bytes | bytearray | memoryview) and self.encoding:
            return bytes(packet)
        if isinstance(packet, bytes | bytearray):
            raise UserError(f"a stream that takes bytes needs an `encoding`: {', '.join(ENCODINGS)}")
        samples = as_float(packet)
        if not samples.ndim or samples.shape[1:] != self.shape:
            expected = f"(frames, {self.batch})" if self.shape else "(frames,); for more, pass `channels`"
            raise UserError(f"the samples have shape {samples.shape}, but this stream takes {expected}")
        return samples

    def decode(self, packet: np.ndarray | bytes) -> np.ndarray:
        """Takes what `check` returned."""
        if isinstance(packet, bytes):
            data = self.partial + packet
            count = len(data) // (self.width * self.batch) * self.batch
            self.partial = data[count * self.width :]
            packet = _table(*ENCODINGS[str(self.encoding)])[np.frombuffer(data, f"<u{self.width}", count)]
        return packet.reshape(-1, self.batch).T
