"""Writing audio in the format that the extension names."""

from pathlib import Path
from typing import Self

import numpy as np
import soundfile

from lit_bwe.audio.samples import to_pcm16
from lit_bwe.errors import UserError, unknown

FORMATS = {".wav": ("WAV", "PCM_16"), ".flac": ("FLAC", "PCM_16"), ".mp3": ("MP3", None), ".opus": ("OGG", "OPUS")}


class Writer:
    """Takes blocks of (frames,) or (frames, channels). Wrap it in `files.atomic` where a partial file would harm."""

    def __init__(self, path: Path, rate: int, channels: int) -> None:
        if path.suffix.lower() not in FORMATS:
            raise unknown("output format", path.suffix, FORMATS)
        container, subtype = FORMATS[path.suffix.lower()]
        self._file = soundfile.SoundFile(path, "w", rate, channels, subtype, format=container)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._file.close()

    def write(self, block: np.ndarray) -> None:
        if not np.isfinite(block).all():
            raise UserError("the audio to write holds NaN or infinite samples")
        self._file.write(to_pcm16(block))


def write(path: Path, samples: np.ndarray, rate: int) -> None:
    with Writer(path, rate, 1 if samples.ndim == 1 else samples.shape[1]) as writer:
        writer.write(samples)
