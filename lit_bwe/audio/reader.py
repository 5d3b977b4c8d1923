"""Decoding users' files through FFmpeg."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import av
import numpy as np

from lit_bwe.audio.samples import NARROW_RATE, resample
from lit_bwe.errors import UserError

logger = logging.getLogger(__name__)

# Asterisk's headerless files: only the extension says what they hold.
HEADERLESS = {".ulaw": "mulaw", ".alaw": "alaw", ".sln": "s16le", ".gsm": "gsm"}
SUFFIXES = {
    *HEADERLESS,
    *".3ga .3gp .aac .aif .aiff .amr .au .awb .caf .flac .m4a .mka .mkv .mov .mp3 .mp4".split(),
    *".oga .ogg .opus .rf64 .sph .w64 .wav .webm .wma".split(),
}
# Playlists and concat lists are left out, since they make FFmpeg open other files and URLs.
CONTAINERS = "aac,aiff,alaw,amr,asf,au,caf,flac,gsm,matroska,mov,mp3,mulaw,nistsphere,ogg,s16le,w64,wav"
BLOCK = 1 << 16


class Reader:
    """A file's first audio stream, block by block."""

    def __init__(self, path: Path) -> None:
        self.path = path
        headerless = HEADERLESS.get(path.suffix.lower())
        options = {"format_whitelist": CONTAINERS, "protocol_whitelist": "file"}
        if headerless:
            options["sample_rate"] = str(NARROW_RATE)
        try:
            self._container = av.open(
                f"file:{path}", format=headerless, container_options=options, metadata_errors="ignore"
            )
        except av.FFmpegError as error:
            cause = error.strerror if isinstance(error, OSError) else "it is not audio in a format that we read"
            raise UserError(f"cannot read {path}: {cause}") from error
        streams = self._container.streams.audio
        if not streams or not streams[0].codec_context or not streams[0].rate:
            self._container.close()
            raise UserError(f"cannot read {path}: it holds no audio that we can decode")
        self._stream = streams[0]
        self.rate: int = self._stream.rate
        self.channels: int = self._stream.channels
        self.seconds = (self._container.duration or 0) / av.time_base  # as the header has it, for progress only

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._container.close()

    def blocks(self) -> Iterator[np.ndarray]:
        """Float32 arrays of (frames, channels)."""
        converter = av.AudioResampler("flt", rate=self.rate, frame_size=BLOCK)
        for frame in self._frames():
            for converted in converter.resample(frame):
                block = converted.to_ndarray().reshape(-1, self.channels)
                if not np.isfinite(block).all():
                    raise UserError(f"cannot read {self.path}: it holds NaN or infinite samples")
                yield block

    def _frames(self) -> Iterator[av.AudioFrame | None]:
        decoder = self._stream.codec_context
        if decoder.name == "amrnb":  # FFmpeg's own decoder cannot read the silence frames that networks send
            decoder = amr_decoder()
        try:
            for packet in self._container.demux(self._stream):
                yield from decoder.decode(packet)
        except av.FFmpegError as error:
            logger.warning("%s is cut short or damaged (%s); using what comes before that", self.path, error.strerror)
        yield None  # flushes the converter


def amr_decoder() -> av.AudioCodecContext:
    decoder = av.AudioCodecContext.create("libopencore_amrnb", "r")
    assert isinstance(decoder, av.AudioCodecContext)
    decoder.sample_rate, decoder.layout = NARROW_RATE, "mono"
    return decoder


def read(path: Path) -> tuple[np.ndarray, int]:
    """A whole file as (frames, channels), and its rate."""
    with Reader(path) as reader:
        return np.concatenate([np.zeros((0, reader.channels), np.float32), *reader.blocks()]), reader.rate


def read_mono(path: Path, rate: int) -> np.ndarray:
    """The mean of a file's channels at `rate`."""
    samples, file_rate = read(path)
    return resample(samples.mean(1), file_rate, rate)


def find_audio(folder: Path) -> list[Path]:
    """Every audio file below `folder`, sorted. Hidden files, such as the `._` copies of macOS, are passed over."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder" if folder.exists() else f"{folder} does not exist")
    found: list[Path] = []
    visited = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in visited:  # links can form a loop
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths = (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        found += (path for path in paths if path.suffix.lower() in SUFFIXES)
    if not found:
        raise UserError(f"{folder} holds no audio files")
    return found
