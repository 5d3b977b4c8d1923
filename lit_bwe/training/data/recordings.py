"""Reading any stretch of a corpus's recordings without decoding the rest."""

import hashlib
import math
import os
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path, PurePosixPath

import numpy as np
import pooch
import soundfile

from lit_bwe import audio
from lit_bwe.audio.writer import native_name
from lit_bwe.dsp.alignment import TAPS, Alignment
from lit_bwe.errors import UserError
from lit_bwe.evaluation.speakers import speaker_of
from lit_bwe.files import atomic

SEEKABLE = {".flac", ".wav", ".aif", ".aiff", ".sph", ".w64", ".rf64", ".ogg", ".opus"}
LONG_SECONDS, PART_SECONDS = 60, 15
MARGIN = 0.02  # seconds around an excerpt that is resampled


@dataclass(frozen=True, slots=True)
class Utterance:
    """A file, or the `frames` of it from `start` on."""

    root: Path
    file: str  # its path below the root
    speaker: str
    rate: int
    frames: int
    seekable: bool
    copy: str | None = None  # the decoded form of a long file that cannot seek
    start: int = 0
    call: "RecordedCall | None" = None
    part: int = 0  # the second at which a part of a long file begins, however little of it a call covers

    @property
    def name(self) -> str:
        path = PurePosixPath(self.file)
        return str(path.with_stem(f"{path.stem}@{self.part}s")) if self.part else self.file

    @property
    def seconds(self) -> float:
        return self.frames / self.rate

    def parts(self) -> list["Utterance"]:
        """A long recording as utterances that can be held out and scored apart."""
        count = round(self.seconds / PART_SECONDS) if self.seconds > LONG_SECONDS else 1
        cuts = pairwise(self.frames * place // count for place in range(count + 1))
        return [replace(self, start=start, frames=stop - start, part=start // self.rate) for start, stop in cuts]

    def read(self, start: int, stop: int) -> np.ndarray:
        """Mono frames at the file's own rate, with silence where the range passes either end."""
        first, last = (min(max(frame, 0), self.frames) for frame in (start, stop))
        path = self.root / self.file
        try:
            if self.seekable:
                with soundfile.SoundFile(native_name(Path(self.copy) if self.copy else path)) as file:
                    file.seek(self.start + first)
                    samples = file.read(last - first, "float32", always_2d=True)
            else:
                samples = audio.read(path)[0][self.start + first : self.start + last]
        except soundfile.LibsndfileError as error:
            raise UserError(f"{path} is damaged: {error.error_string}") from error
        if not np.isfinite(samples).all():
            raise UserError(f"{path} holds NaN or infinite samples")
        mono = np.zeros(stop - start, np.float32)
        mono[first - start :][: len(samples)] = samples[:, 0] if samples.shape[1] == 1 else samples.mean(1)
        return mono

    def resampled(self, rate: int, seconds: float | None = None) -> np.ndarray:
        """The utterance, or its first `seconds`."""
        stop = self.frames if seconds is None else min(self.frames, round(seconds * self.rate))
        return audio.resample(self.read(0, stop), self.rate, rate)

    def recorded_pair(self, start: int, count: int, rates: audio.Rates) -> tuple[np.ndarray, np.ndarray]:
        """`count` input samples of the call from frame `start` on, and the target at the call's gain and polarity."""
        assert self.call
        margin, length = round(MARGIN * self.rate), rates.to_output(count)
        speech = self.read(start - margin, start + math.ceil(count * self.rate / rates.input) + margin)
        target = audio.resample(speech, self.rate, rates.output)[round(margin * rates.output / self.rate) :]
        gain = np.float32(self.call.alignment.gain * self.call.alignment.polarity)
        received = self.call.read((self.start + start) / self.rate, count, rates.input)
        return received, audio.fit_length(target, length) * gain


@dataclass(frozen=True, slots=True)
class RecordedCall:
    """A telephone recording of an utterance's whole file."""

    recording: Utterance
    alignment: Alignment

    def read(self, seconds: float, count: int, rate: int) -> np.ndarray:
        """`count` samples at `rate`, from that time of the wideband file on."""
        own, begin = self.recording.rate, seconds - MARGIN
        frames = math.ceil((count / rate + 2 * MARGIN) * own)
        first = math.floor(self.alignment.in_recording(begin) * own) - TAPS - 2
        excerpt = self.recording.read(first, first + math.ceil(frames / self.alignment.ratio) + 2 * TAPS + 4)
        placed = self.alignment.place(excerpt, own, begin, frames, first)
        return audio.fit_length(audio.resample(placed, own, rate)[round(MARGIN * rate) :], count)


def cache_folder() -> Path:
    return Path(pooch.os_cache("lit_bwe"))


def cache_file(kind: str, key: object, suffix: str) -> Path:
    folder = cache_folder() / kind
    folder.mkdir(0o700, parents=True, exist_ok=True)  # it holds users' speech and file names
    return folder / f"{hashlib.sha256(repr(key).encode()).hexdigest()}{suffix}"


def open_utterance(root: Path, file: str) -> Utterance:
    path = root / file
    rate, frames = _header(path)
    utterance = Utterance(root, file, speaker_of(path), rate, frames, seekable=True)
    if frames:
        return utterance
    with audio.Reader(path) as reader:
        frames = sum(map(len, reader.blocks()))
        if not frames:
            raise UserError(f"{path} is empty")
        if frames <= LONG_SECONDS * reader.rate:
            return replace(utterance, rate=reader.rate, frames=frames, seekable=False)
        copy = cache_file("decoded", os.fspath(path), ".flac")
        with atomic(copy) as partial, audio.Writer(partial, reader.rate, 1, "int24") as writer:
            for block in reader.blocks():
                writer.write(block.mean(1).clip(-1, 1))
    return replace(utterance, rate=reader.rate, frames=frames, copy=str(copy))


def _header(path: Path) -> tuple[int, int]:
    """Rate and frames, or zeros for a file that only FFmpeg reads in full."""
    try:
        with soundfile.SoundFile(native_name(path)) as file:
            known = path.suffix.lower() in SEEKABLE and file.seekable() and file.frames < 2**40
            return (file.samplerate, file.frames) if known else (0, 0)
    except soundfile.LibsndfileError:
        return 0, 0
