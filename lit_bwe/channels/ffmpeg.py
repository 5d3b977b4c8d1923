"""The codecs that FFmpeg has."""

from collections.abc import Iterable
from dataclasses import dataclass

import av
import numpy as np

from lit_bwe.audio import fit_length, from_pcm16, resample, to_pcm16
from lit_bwe.channels.base import Channel

TAIL_SECONDS = 0.03  # so that the end lies in a whole frame


@dataclass(frozen=True)
class FFmpegCodec(Channel):
    """`delay` is that of encoder and decoder together, in samples."""

    encoder: str
    decoder: str
    bitrate: int
    delay: int = 0

    def code(self, pcm: np.ndarray) -> np.ndarray:
        coder = encoder(self.encoder, self.rate, self.bitrate)
        padded = fit_length(pcm, len(pcm) + self.delay + round(TAIL_SECONDS * self.rate))
        packets = coder.encode(as_frame(padded, self.rate)) + coder.encode(None)
        decoded = decode(self.decoder, self.rate, self.bitrate, [av.Packet(bytes(packet)) for packet in packets])
        return decoded[self.delay : self.delay + len(pcm)]


def encoder(name: str, rate: int, bitrate: int, **options: str) -> av.AudioCodecContext:
    codec = _context(name, "w", rate, bitrate)
    codec.format, codec.options = "s16p" if name == "libmp3lame" else "s16", options
    return codec


def decode(name: str, rate: int, bitrate: int, packets: Iterable[av.Packet]) -> np.ndarray:
    codec = _context(name, "r", rate, bitrate)
    if name == "g726":
        codec.options = {"bits_per_coded_sample": str(bitrate // rate)}
    frames = [frame for packet in packets for frame in codec.decode(packet)]
    samples = np.concatenate([frame.to_ndarray()[0] for frame in frames])
    return to_pcm16(resample(samples if samples.dtype.kind == "f" else from_pcm16(samples), frames[0].rate, rate))


def as_frame(pcm: np.ndarray, rate: int) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(pcm)[None], format="s16", layout="mono")
    frame.sample_rate = rate
    return frame


def _context(name: str, mode: str, rate: int, bitrate: int) -> av.AudioCodecContext:
    codec = av.AudioCodecContext.create(name, mode)  # type: ignore[call-overload]
    codec.sample_rate, codec.layout, codec.bit_rate = rate, "mono", bitrate
    return codec
