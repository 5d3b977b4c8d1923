"""Reading users' files: joined files one after the other, and sound tracks side by side."""

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Self

import av
import numpy as np

from lit_bwe.audio.formats import ALWAYS_HEADED, Source
from lit_bwe.audio.parts import Part, find_parts
from lit_bwe.audio.samples import check_limits, fit_length, resample, resample_chunks
from lit_bwe.audio.track import Track, open_part
from lit_bwe.errors import UserError

logger = logging.getLogger(__name__)


class Reader:
    """All of a file's sound, block by block, at the highest rate that occurs in it."""

    def __init__(self, source: Path | Source) -> None:
        self.source = source if isinstance(source, Source) else Source(source)
        self.seconds = 0.0  # as the headers have it, so only a guide
        self._opened: av.container.InputContainer | None = None  # the first part, which spares opening it again
        self._warnings: set[str] = set()
        try:
            self._parts = [self._tracks(part) for part in reversed(find_parts(self.source))][::-1]
            if not self._parts:
                raise UserError("it holds no samples")
        except (UserError, OSError, av.FFmpegError) as error:
            self.__exit__()
            raise UserError(f"cannot read {self.source}: {self._cause(error)}") from error
        self.rate = max(track.rate for tracks in self._parts for track in tracks)
        self.channels = max(sum(track.channels for track in tracks) for tracks in self._parts)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._opened:
            self._opened.close()

    def blocks(self) -> Iterator[np.ndarray]:
        """Float32 arrays of (frames, channels). Each call starts from the beginning."""
        for tracks in self._parts:
            signals = []
            for track in tracks:
                signals.append(resample_chunks(track.blocks(self._opened), track.channels, track.rate, self.rate))
                self._opened = None
            widths = [track.channels for track in tracks]
            for block in _side_by_side(signals, widths) if len(tracks) > 1 else signals[0]:
                if self.source.stopping and self.source.stopping.is_set():
                    raise CancelledError
                if not np.isfinite(block).all():
                    raise UserError(f"cannot read {self.source}: it holds NaN or infinite samples")
                if missing := self.channels - sum(widths):  # a mono part of a joined file goes to every channel
                    block = np.pad(block, [(0, 0), (0, missing)], "edge" if widths == [1] else "constant")
                yield block

    def _tracks(self, part: Part) -> list[Track]:
        self.__exit__()
        container = self._opened = open_part(self.source.file, part)
        tracks, streams = [], container.streams.audio
        for index, stream in enumerate(streams):
            if stream.codec_context and stream.rate and stream.channels:
                rate = part.encoding.rate if part.encoding and part.encoding.decoder else stream.rate
                check_limits(rate, stream.channels * part.amr_channels)
                for channel in range(part.amr_channels):
                    tracks.append(Track(self.source.file, part, index, rate, stream.channels, channel, self._warn))
        if not tracks:
            raise UserError("it holds no audio that we can decode")
        check_limits(tracks[0].rate, sum(track.channels for track in tracks))
        if len(tracks) < len(streams):
            self._warn(f"has {len(streams)} sound tracks, of which only {len(tracks)} can be decoded")
        self.seconds += (container.duration or 0) / av.time_base / part.amr_channels
        return tracks

    def _cause(self, error: Exception) -> str:
        if not isinstance(error, av.FFmpegError):
            return getattr(error, "strerror", str(error))
        hint = "" if self.source.path.suffix.lower() in ALWAYS_HEADED else "; if it has no header, give --encoding"
        return f"it is damaged, or not audio in a format that we read{hint}"

    def _warn(self, message: str) -> None:
        kind = " ".join(message.split()[:2])
        if kind not in self._warnings:
            logger.warning("%s %s", self.source, message)
        self._warnings.add(kind)


def _side_by_side(signals: Sequence[Iterator[np.ndarray]], widths: Sequence[int]) -> Iterator[np.ndarray]:
    """Signals that end early go on as silence."""
    waiting = [np.zeros((0, width), np.float32) for width in widths]
    while True:
        waiting = [
            block if len(block) else next(filter(len, signal), block)
            for block, signal in zip(waiting, signals, strict=True)
        ]
        length = min(filter(None, map(len, waiting)), default=0)
        if not length:
            return
        yield np.concatenate([fit_length(block, length) for block in waiting], 1)
        waiting = [block[length:] for block in waiting]


def read(path: Path | Source) -> tuple[np.ndarray, int]:
    """A whole file as (frames, channels), and its rate."""
    with Reader(path) as reader:
        return np.concatenate([np.zeros((0, reader.channels), np.float32), *reader.blocks()]), reader.rate


def read_mono(path: Path, rate: int) -> np.ndarray:
    """The mean of a file's channels at `rate`."""
    samples, file_rate = read(path)
    return resample(samples.mean(1), file_rate, rate)
