"""Folders of references, and the files in other folders that belong to them."""

import unicodedata
from collections import defaultdict
from pathlib import Path

import numpy as np

from lit_bwe import audio
from lit_bwe.dsp.bandwidth import has_high_band
from lit_bwe.errors import UserError
from lit_bwe.evaluation.metrics import SHORTEST_SECONDS


def stem_below(path: Path, folder: Path) -> Path:
    """The same for a name that macOS has spelt with separate accents."""
    return Path(unicodedata.normalize("NFC", str(path.relative_to(folder).with_suffix(""))))


def match_folders(references: Path, others: Path) -> dict[Path, list[Path]]:
    """For each file in `references`, those in `others` with its subfolder and name, in any format."""
    files = defaultdict(list)
    for path in audio.find_audio(others):
        files[stem_below(path, others)].append(path)
    matches = {path: files[stem_below(path, references)] for path in audio.find_audio(references)}
    if not any(matches.values()):
        raise UserError(f"no file in {others} has the name and subfolder of one in {references}")
    return matches


def read_reference(path: Path, rates: audio.Rates = audio.NARROW_TO_WIDE) -> np.ndarray:
    """Mono speech at `rates.output`. A file that lacks the band to be restored is refused."""
    samples, rate = audio.read(path)
    speech = samples.mean(1)
    if len(speech) < SHORTEST_SECONDS * rate or not speech.any():
        raise UserError(f"{path} is silent or shorter than {SHORTEST_SECONDS} s")
    if rate < rates.output:
        raise UserError(f"{path} is sampled at {rate} Hz, so it is no reference for {rates.output} Hz")
    for source in sorted({rates.input, audio.WIDE_RATE}):  # the rates that it may have been upsampled from
        if source < rates.output and not has_high_band(speech, rate, source // 2):
            raise UserError(f"{path} is no reference: it holds no sound of its own above {source / 2000:g} kHz")
    return audio.resample(speech, rate, rates.output)
