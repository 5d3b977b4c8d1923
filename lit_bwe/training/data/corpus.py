"""Finding the usable recordings in a folder, and reading parts of them."""

import hashlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pooch
import soundfile

from lit_bwe import audio
from lit_bwe.dsp.bandwidth import has_high_band
from lit_bwe.errors import UserError
from lit_bwe.evaluation.speakers import speaker_of
from lit_bwe.evaluation.workers import worker_pool
from lit_bwe.files import read_json, write_json
from lit_bwe.progress import collect, cores

Entry = tuple[str, int, int, bool] | str  # the rest of an `Utterance`, or what is wrong with the file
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
        first, last = (min(max(frame, 0), self.frames) for frame in (start, stop))
        path = self.root / self.name
        try:
            if self.seekable:
                with soundfile.SoundFile(path) as file:
                    file.seek(first)
                    samples = file.read(last - first, "float32", always_2d=True)
            else:
                samples = audio.read(path)[0][first:last]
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


def cache_folder() -> Path:
    return Path(pooch.os_cache("lit_bwe"))


def index(root: Path) -> tuple[list[Utterance], list[str]]:
    """The usable recordings below `root`, and a line for each other one. A file is only read again if it changes."""
    cached = cache_folder() / "indexes" / f"{hashlib.sha256(repr(root).encode()).hexdigest()}.json"
    known = read_json(cached, INDEX_FORMAT)["files"] if cached.exists() else {}
    versions = {"/".join(path.parts[len(root.parts) :]): _version(path) for path in audio.find_audio(root)}
    if changed := [name for name, version in versions.items() if name not in known or known[name][0] != version]:
        known |= {name: (versions[name], entry) for name, entry in zip(changed, _entries(root, changed), strict=True)}
        write_json(cached, {"format": INDEX_FORMAT, "files": {name: known[name] for name in versions}}, indent=None)
    entries = {name: known[name][1] for name in versions}
    usable = [Utterance(root, name, *entry) for name, entry in entries.items() if not isinstance(entry, str)]
    return usable, [entry for entry in entries.values() if isinstance(entry, str)]


def _version(path: Path) -> list[int] | None:
    try:
        status = path.stat()
    except OSError:  # a broken link, which inspecting will name
        return None
    return [status.st_size, status.st_ctime_ns]


def _entries(root: Path, names: list[str]) -> list[Entry]:
    pool = worker_pool(min(cores(), len(names)))
    try:
        return collect("Checking the corpus", pool.map(partial(_entry, root), names, chunksize=32), len(names))
    finally:
        pool.shutdown(cancel_futures=True)


def _entry(root: Path, name: str) -> Entry:
    try:
        utterance = _inspect(root, name)
    except UserError as error:
        return str(error)
    return utterance.speaker, utterance.rate, utterance.frames, utterance.seekable


def open_utterance(root: Path, name: str) -> Utterance:
    path = root / name
    rate, frames = _header(path)
    seekable = frames > 0
    if not seekable:
        samples, rate = audio.read(path)
        frames = len(samples)
    if not frames:
        raise UserError(f"{path} is empty")
    return Utterance(root, name, speaker_of(path), rate, frames, seekable)


def _inspect(root: Path, name: str) -> Utterance:
    utterance, path = open_utterance(root, name), root / name
    rate, frames, seekable = utterance.rate, utterance.frames, utterance.seekable
    if rate < audio.WIDE_RATE:
        raise UserError(f"{path} is narrowband: it is sampled at {rate} Hz")
    # Its middle and its end clear almost every file. Only a doubtful one is read further.
    middle = utterance.read(frames // 2 - rate // 2, frames // 2 + rate // 2)
    if seekable:
        utterance.read(frames - 1, frames)
    if not has_high_band(middle, rate):
        pieces = (utterance.read(start, start + 30 * rate) for start in range(0, frames, 30 * rate))
        loudest = max(pieces, key=lambda piece: np.square(piece).sum())
        if not loudest.any():
            raise UserError(f"{path} is empty: all its samples are zero")
        if not has_high_band(loudest, rate):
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
