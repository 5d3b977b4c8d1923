"""Finding the files below a folder."""

import logging
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from lit_bwe.audio.formats import SUFFIXES
from lit_bwe.errors import UserError, one_line

logger = logging.getLogger(__name__)


def walk(folder: Path, on_hidden: Callable[[Path], None], on_error: Callable[[OSError], None]) -> Iterator[Path]:
    """Every file below `folder`, sorted. Hidden names, such as the `._` copies of macOS, go to `on_hidden`."""
    visited = set()
    for parent, folders, names in os.walk(folder, onerror=on_error, followlinks=True):
        real = os.path.realpath(parent)
        if real in visited:  # links can form a loop
            folders.clear()
            continue
        visited.add(real)
        for name in sorted(folders + names):
            if name.startswith("."):
                on_hidden(Path(parent, name))
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))


def find_audio(folder: Path) -> list[Path]:
    """The files below `folder` whose extension names a format that we read."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder" if folder.exists() else f"{folder} does not exist")
    files = walk(folder, lambda path: None, lambda error: logger.warning("left out %s", one_line(error)))
    found = [path for path in files if path.suffix.lower() in SUFFIXES]
    if not found:
        raise UserError(f"{folder} holds no audio files")
    return found
