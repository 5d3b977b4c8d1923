"""Handing 16-bit telephone audio to FFmpeg's codecs and back."""

from collections.abc import Iterable

import av
import numpy as np

from lit_bwe.audio import NARROW_RATE


def encoder(name: str, bitrate: int, **options: str) -> av.AudioCodecContext:
    codec = av.AudioCodecContext.create(name, "w")
    assert isinstance(codec, av.AudioCodecContext)
    codec.sample_rate, codec.layout, codec.format = NARROW_RATE, "mono", "s16"
    codec.bit_rate, codec.options = bitrate, options
    return codec


def as_frame(pcm: np.ndarray) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(pcm)[None], format="s16", layout="mono")
    frame.sample_rate = NARROW_RATE
    return frame


def joined(frames: Iterable[av.AudioFrame]) -> np.ndarray:
    return np.concatenate([frame.to_ndarray()[0] for frame in frames])
