"""Who speaks in a file, from the way that corpora name their files and folders."""

import re
from collections.abc import Sequence
from pathlib import Path

from lit_bwe.errors import unknown

NAMED_IN_FILE = re.compile(
    r"([ps]\d+)_\d{3}(?:_mic\d)?"  # VCTK
    r"|([FMC][A-L])\d\d_\d\d"  # TSP
    r"|(\d+)-\d+-\d{4}"  # LibriSpeech
    r"|(\d+)_\d+_\d{6}_\d{6}"  # LibriTTS
)
FORMAT_FOLDERS = {"audio", "flac", "wav", "wavs"}


def speaker_of(path: Path) -> str:
    """The name in the file's own name where a known corpus puts it there, and otherwise its folder's name."""
    if match := NAMED_IN_FILE.fullmatch(path.stem):
        return match[match.lastindex or 0]
    folder = path.absolute().parent
    return folder.parent.name if folder.name.lower() in FORMAT_FOLDERS else folder.name


def spoken_by(paths: Sequence[Path], speakers: Sequence[str]) -> list[Path]:
    """The files of those speakers, or all of them if none is named."""
    spoken = {path: speaker_of(path) for path in paths}
    for speaker in speakers:
        if speaker not in spoken.values():
            raise unknown("speaker", speaker, sorted(set(spoken.values())))
    return [path for path, speaker in spoken.items() if not speakers or speaker in speakers]
