"""Finding the usable recordings in a folder, and reading parts of them."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pooch
import soundfile

from lit_bwe import audio
from lit_bwe.dsp.bandwidth import has_high_band
from lit_bwe.errors import UserError
from lit_bwe.evaluation.speakers import speaker_of
from lit_bwe.files import read_json, write_json
from lit_bwe.progress import cores, progress

INDEX_FORMAT = 1
SEEKABLE = {".flac", ".wav", ".aif", ".aiff", ".sph", ".w64", ".rf64", ".ogg", ".opus"}


@dataclass(frozen=True, slots=True)
class Utterance:
    root: Path
    name: str  # its path below the root
    speaker: str
    rate: int
    frames: int
    seekable: bool

    @property
    def seconds(self) -> float:
        return self.frames / self.rate

    def read(self, start: int, stop: int) -> np.ndarray:
        """Mono frames at the file's own rate, with silence where the range passes either end."""
        first, last = max(start, 0), min(stop, self.frames)
        path = self.root / self.name
        try:
            if self.seekable:
                samples = soundfile.read(path, start=first, stop=last, dtype="float32", always_2d=True)[0]
            else:
                samples = audio.read(path)[0][first:last]
        except soundfile.LibsndfileError as error:
            raise UserError(f"{path} is damaged: {error.error_string}") from error
        if not np.isfinite(samples).all():
            raise UserError(f"{path} holds NaN or infinite samples")
        return audio.fit_length(np.pad(samples.mean(1), (first - start, 0)), stop - start)

    def wideband(self, seconds: float | None = None) -> np.ndarray:
        """The utterance, or its first `seconds`, at 16 kHz."""
        stop = self.frames if seconds is None else min(self.frames, round(seconds * self.rate))
        return audio.resample(self.read(0, stop), self.rate, audio.WIDE_RATE)


def cache_folder() -> Path:
    return Path(pooch.os_cache("lit_bwe"))


def index(root: Path) -> tuple[list[Utterance], list[str]]:
    """The usable recordings below `root`, and a line for each other one. It is cached until a file changes."""
    paths = audio.find_audio(root)
    names = [path.relative_to(root).as_posix() for path in paths]
    listing = repr([(name, _version(path)) for name, path in zip(names, paths, strict=True)])
    cached = cache_folder() / "indexes" / f"{hashlib.sha256(f'{root!r}{listing}'.encode()).hexdigest()}.json"
    if not cached.exists():
        write_json(cached, {"format": INDEX_FORMAT, "files": _inspect_all(root, names)})
    entries = list(zip(names, read_json(cached, INDEX_FORMAT)["files"], strict=True))
    usable = [Utterance(root, name, *entry) for name, entry in entries if isinstance(entry, list)]
    return usable, [entry for _, entry in entries if isinstance(entry, str)]


def _version(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:  # a broken link, which inspecting will name
        return None
    return status.st_size, status.st_ctime_ns


def _inspect_all(root: Path, names: list[str]) -> list[tuple[str, int, int, bool] | str]:
    def entry(name: str) -> tuple[str, int, int, bool] | str:
        try:
            utterance = _inspect(root, name)
        except UserError as error:
            return str(error)
        finally:
            advance(1)
        return utterance.speaker, utterance.rate, utterance.frames, utterance.seekable

    with progress("Checking the corpus", len(names)) as advance, ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(entry, names))


def _inspect(root: Path, name: str) -> Utterance:
    path = root / name
    rate, frames = _header(path)
    seekable = frames > 0
    if not seekable:
        samples, rate = audio.read(path)
        frames = len(samples)
    if not frames:
        raise UserError(f"{path} is empty")
    if rate < audio.WIDE_RATE:
        raise UserError(f"{path} is narrowband: it is sampled at {rate} Hz")
    utterance = Utterance(root, name, speaker_of(path), rate, frames, seekable)
    # Its middle and its end clear almost every file. Only a doubtful one is read further.
    middle = utterance.read(frames // 2 - rate // 2, frames // 2 + rate // 2) if seekable else samples.mean(1)
    if seekable:
        utterance.read(frames - 1, frames)
    if not _has_high_band(middle, rate):
        pieces = (utterance.read(start, start + 30 * rate) for start in range(0, frames, 30 * rate))
        loudest = max(pieces, key=lambda piece: np.square(piece).sum())
        if not loudest.any():
            raise UserError(f"{path} is empty: all its samples are zero")
        if not _has_high_band(loudest, rate):
            raise UserError(f"{path} is narrowband: it holds no sound of its own above 4 kHz")
    return utterance


def _header(path: Path) -> tuple[int, int]:
    """Rate and frames, or zeros for a file that only FFmpeg reads in full."""
    try:
        with soundfile.SoundFile(path) as file:
            known = path.suffix.lower() in SEEKABLE and file.seekable() and file.frames < 2**40
            return (file.samplerate, file.frames) if known else (0, 0)
    except soundfile.LibsndfileError:
        return 0, 0


def _has_high_band(samples: np.ndarray, rate: int) -> bool:
    return bool(has_high_band([audio.resample(samples, rate, audio.WIDE_RATE)[:, None]], 1)[0])
