"""Decoding users' files through FFmpeg."""

import logging
import os
from collections.abc import Iterator
from itertools import chain, groupby
from pathlib import Path
from typing import Self

import av
import numpy as np

from lit_bwe.audio.samples import NARROW_RATE, WIDE_RATE, check_limits, resample
from lit_bwe.audio.truncation import is_cut_short
from lit_bwe.errors import UserError

logger = logging.getLogger(__name__)

# Asterisk's headerless files: only the extension says what they hold.
HEADERLESS = {".ulaw": "mulaw", ".alaw": "alaw", ".sln": "s16le", ".gsm": "gsm"}
SUFFIXES = {
    *HEADERLESS,
    *(".3ga", ".3gp", ".aac", ".aif", ".aiff", ".amr", ".au", ".awb", ".caf", ".flac", ".m4a", ".mka", ".mkv"),
    *(".mov", ".mp3", ".mp4", ".oga", ".ogg", ".opus", ".rf64", ".sph", ".w64", ".wav", ".webm", ".wma"),
}
# Playlists and concat lists are left out, since they make FFmpeg open other files and URLs.
CONTAINERS = "aac,aiff,alaw,amr,asf,au,caf,flac,gsm,matroska,mov,mp3,mulaw,nistsphere,ogg,s16le,w64,wav"
BLOCK = 1 << 16


class Reader:
    """A file's first audio stream, block by block."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._container = _open(path)
        self._unread, self._warned = True, False
        try:
            streams = self._container.streams.audio
            if not streams or not streams[0].codec_context or not streams[0].rate or not streams[0].channels:
                raise UserError("it holds no audio that we can decode")
            self.rate: int = streams[0].rate
            self.channels: int = streams[0].channels
            check_limits(self.rate, self.channels)
        except UserError as error:
            self._container.close()
            raise UserError(f"cannot read {path}: {error}") from None
        self.seconds = (self._container.duration or 0) / av.time_base  # as the header has it, so only a guide

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._container.close()

    def blocks(self) -> Iterator[np.ndarray]:
        """Float32 arrays of (frames, channels). Each call starts from the beginning."""
        if not self._unread:
            self._container.close()
            self._container = _open(self.path)
        self._unread = False
        layout = self._container.streams.audio[0].layout
        count = 0
        # Files that were joined end to end can change their rate or channels on the way.
        for _, frames in groupby(self._frames(), lambda frame: (frame.rate, frame.layout.name, frame.format.name)):
            converter = av.AudioResampler("flt", layout, self.rate, BLOCK)
            for frame in chain(frames, [None]):
                for converted in converter.resample(frame):
                    block = converted.to_ndarray().reshape(-1, self.channels)
                    if not np.isfinite(block).all():
                        raise UserError(f"cannot read {self.path}: it holds NaN or infinite samples")
                    count += len(block)
                    yield block
        if is_cut_short(self.path, self._container, count / self.rate):
            self._warn(f"is cut short; using the {count / self.rate:.1f} s that it holds")

    def _frames(self) -> Iterator[av.AudioFrame]:
        stream = self._container.streams.audio[0]
        decoder = stream.codec_context
        if decoder.name in ("amrnb", "amrwb"):  # FFmpeg's own decoders cannot read the silence frames of networks
            decoder = amr_decoder(decoder.name)
        lost = 0  # packets since the last good one
        try:
            for packet in self._container.demux(stream):
                try:
                    frames = decoder.decode(packet)
                except av.FFmpegError:
                    self._warn("is cut short or damaged; using the parts that can be decoded")
                    lost += 1
                    continue
                for frame in frames:
                    for _ in range(lost):  # so that what follows keeps its place in time
                        yield _silence_like(frame)
                    lost, frame.pts = 0, None
                    yield frame
        except av.FFmpegError as error:
            self._warn(f"is cut short or damaged ({error.strerror}); using what comes before that")

    def _warn(self, message: str) -> None:
        if not self._warned:
            logger.warning("%s %s", self.path, message)
        self._warned = True


def _open(path: Path) -> av.container.InputContainer:
    options = {"format_whitelist": CONTAINERS, "protocol_whitelist": "file"}
    options["max_size"] = "16384"  # WAV packets of 1 kB, the default at 8 kHz, take ten times as long to read
    try:
        with path.open("rb") as file:
            start = file.read(12)
        if not start:
            raise UserError(f"cannot read {path}: it is empty")
        headerless = None if start[8:] == b"WAVE" else HEADERLESS.get(path.suffix.lower())
        if headerless:
            options["sample_rate"] = str(NARROW_RATE)
        return av.open(f"file:{path}", format=headerless, container_options=options, metadata_errors="ignore")
    except (OSError, av.FFmpegError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is damaged, or not audio in a format that we read"
        raise UserError(f"cannot read {path}: {cause}") from error


def _silence_like(frame: av.AudioFrame) -> av.AudioFrame:
    silence = av.AudioFrame(frame.format.name, frame.layout.name, frame.samples)
    silence.rate = frame.rate
    for plane in silence.planes:
        plane.update(bytes(plane.buffer_size))
    return silence


def amr_decoder(codec: str = "amrnb") -> av.AudioCodecContext:
    decoder = av.AudioCodecContext.create(f"libopencore_{codec}", "r")
    assert isinstance(decoder, av.AudioCodecContext)
    decoder.sample_rate, decoder.layout = NARROW_RATE if codec == "amrnb" else WIDE_RATE, "mono"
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
