"""Signs that a file lacks its end. FFmpeg decodes most such files without complaint."""

from pathlib import Path

import av

EXACT_DURATION = {"aiff", "au", "caf", "flac", "matroska", "mov", "wav"}  # others estimate it from the bit rate
SLACK_SECONDS = 0.1
LONGEST_OGG_PAGE = 65307


def is_cut_short(
    path: Path, container: av.container.InputContainer, stream: av.AudioStream, decoded_seconds: float
) -> bool:
    kind = container.format.name.split(",")[0]
    if kind == "ogg":
        return not _ends_with_last_page(path)
    if kind not in EXACT_DURATION and not (kind == "mp3" and stream.start_time):  # a start comes from a LAME header
        return False
    if stream.duration and stream.time_base:
        stated = float(stream.duration * stream.time_base)
    else:
        stated = (container.duration or 0) / av.time_base if len(container.streams) == 1 else 0
    return decoded_seconds < stated - SLACK_SECONDS


def _ends_with_last_page(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - LONGEST_OGG_PAGE))
        tail = file.read()
    page = tail[tail.rfind(b"OggS\0") :]
    return len(page) > 27 and bool(page[5] & 4) and len(page) >= 27 + page[26] + sum(page[27 : 27 + page[26]])
