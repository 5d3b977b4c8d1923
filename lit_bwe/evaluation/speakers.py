"""Who speaks in a file, from the way that corpora name their files and folders."""

import re
from pathlib import Path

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
