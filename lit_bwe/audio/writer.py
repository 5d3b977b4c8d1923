"""Writing audio in the format that the extension names."""

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

import numpy as np
import soundfile

from lit_bwe.audio.samples import to_pcm16
from lit_bwe.errors import UserError, unknown

LOSSLESS = {".wav": "WAV", ".flac": "FLAC", ".aiff": "AIFF"}
LOSSY = {".mp3": ("MP3", "MPEG_LAYER_III"), ".opus": ("OGG", "OPUS"), ".ogg": ("OGG", "VORBIS")}
SAMPLE_TYPES = {"int16": "PCM_16", "int24": "PCM_24", "int32": "PCM_32", "float32": "FLOAT"}
SAMPLE_BYTES = {"PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4}
WAV_BYTES = 2**32 - 4096  # the most that 32-bit sizes allow, less room for the header
BLOCK = 1 << 16
TAG_BYTES = 1024


def output_format(suffix: str, sample_type: str = "int16") -> tuple[str, str]:
    """libsndfile's container and subtype."""
    suffix = suffix.lower()
    if suffix not in LOSSLESS | LOSSY:
        raise UserError(f"cannot write {suffix} files; choose from {', '.join(LOSSLESS | LOSSY)}")
    if sample_type not in SAMPLE_TYPES:
        raise unknown("sample type", sample_type, SAMPLE_TYPES)
    if suffix in LOSSY and sample_type == "int16":
        return LOSSY[suffix]
    if suffix in LOSSY or not soundfile.check_format(LOSSLESS[suffix], SAMPLE_TYPES[sample_type]):
        raise UserError(f"a {suffix} file cannot hold {sample_type} samples; write .wav instead")
    return LOSSLESS[suffix], SAMPLE_TYPES[sample_type]


class Writer:
    """Takes blocks of (frames,) or (frames, channels). Wrap it in `files.atomic` where a partial file would harm."""

    def __init__(
        self, path: Path, rate: int, channels: int, sample_type: str = "int16", seconds: float = 0, comment: str = ""
    ) -> None:
        """`seconds` is a guess at the length, which spares a huge WAV file its change of header."""
        container, subtype = output_format(path.suffix, sample_type)
        if container == "WAV" and seconds * rate * channels * SAMPLE_BYTES[subtype] > WAV_BYTES:
            container = "RF64"
        self._path, self._comment, self._bytes = path, comment, 0
        with _explained():
            self._file = self._open(rate, channels, subtype, container)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with _explained():
            self._file.close()
        if self._comment and self._file.format == "MP3":  # libsndfile's own tag spoils the header that gives the length
            with self._path.open("ab") as file:
                file.write(struct.pack("97s30sB", b"TAG", self._comment.encode(), 255))  # ID3v1, with no genre

    def write(self, samples: np.ndarray) -> None:
        if not np.isfinite(samples).all():
            raise UserError("the audio to write holds NaN or infinite samples")
        self._bytes += samples.size * SAMPLE_BYTES.get(self._file.subtype, 0)
        with _explained():
            if self._bytes > WAV_BYTES and self._file.format == "WAV":
                self._become_rf64()
            for start in range(0, len(samples), BLOCK):  # the Vorbis encoder overflows its stack on a long block
                block = samples[start : start + BLOCK]
                self._file.write(to_pcm16(block) if self._file.subtype == "PCM_16" else block)

    def _open(self, rate: int, channels: int, subtype: str, container: str) -> soundfile.SoundFile:
        file = soundfile.SoundFile(native_name(self._path), "w", rate, channels, subtype, format=container)
        if self._comment and container != "MP3":
            file.comment = self._comment
        return file

    def _become_rf64(self) -> None:
        """Copies what is written so far, once. Small files thus keep the plain header that every program reads."""
        old = self._file
        old.close()
        aside = self._path.replace(self._path.with_name(f".{os.urandom(6).hex()}.partial"))
        try:
            self._path.touch(aside.stat().st_mode & 0o777)
            self._file = self._open(old.samplerate, old.channels, old.subtype, "RF64")
            exact = "float32" if old.subtype == "FLOAT" else "int32"
            for block in soundfile.blocks(native_name(aside), BLOCK, dtype=exact):
                self._file.write(block)
        finally:
            aside.unlink()


def has_comment(path: Path, comment: str) -> bool:
    """Whether a `Writer` gave the file this comment."""
    if not comment or path.suffix.lower() not in LOSSLESS | LOSSY or not path.is_file():
        return False
    with suppress(OSError), path.open("rb") as file:
        start = file.read(TAG_BYTES)
        file.seek(max(0, path.stat().st_size - TAG_BYTES))  # where MP3 has its tag
        return comment.encode() in start + file.read()
    return False


def native_name(path: Path) -> str | bytes:
    """soundfile cannot encode a name that is not valid UTF-8, and on Windows only text keeps accents."""
    return str(path) if os.name == "nt" else os.fsencode(path)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (soundfile.LibsndfileError, AssertionError) as error:  # soundfile asserts on a short write
        cause = getattr(error, "error_string", "System error.").rstrip(".")
        if cause == "System error":
            cause = "the disk is full or the folder is not writable"
        raise UserError(f"cannot write the output: {cause}") from error


def write(path: Path, samples: np.ndarray, rate: int) -> None:
    with Writer(path, rate, 1 if samples.ndim == 1 else samples.shape[1]) as writer:
        writer.write(samples)
