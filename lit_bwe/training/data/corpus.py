"""Finding the usable recordings in a folder, and the calls that belong to them. A file is read again if it changes."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from lit_bwe import audio
from lit_bwe.dsp.alignment import RATE, Alignment, align
from lit_bwe.dsp.bandwidth import has_high_band
from lit_bwe.errors import UserError
from lit_bwe.evaluation.folders import match_folders
from lit_bwe.evaluation.workers import worker_pool
from lit_bwe.files import read_json, write_json
from lit_bwe.progress import collect, cores
from lit_bwe.training.data.recordings import RecordedCall, Utterance, cache_file, open_utterance

INDEX_FORMAT = 2
LEAST_RATE_SHARE = 0.9  # of the model's output rate, so that 44.1 kHz serves for 48


def read_corpus(
    root: Path, rates: audio.Rates, stem_ending: str, in_parts: bool, inputs: Path | None
) -> tuple[list[Utterance], list[str]]:
    """The utterances, which have the same names with any `inputs` or none, and a line for each unusable file."""
    corpus, problems = index(root, rates)
    if not corpus:
        raise UserError(f"{root} holds no usable wideband speech: {problems[0]}")
    corpus = [each for each in corpus if each.file.rpartition(".")[0].endswith(stem_ending)]
    if in_parts:
        corpus = [part for each in corpus for part in each.parts()]
    corpus, unpaired = _with_calls(corpus, root, inputs) if inputs else (corpus, [])
    return corpus, problems + unpaired


def index(root: Path, rates: audio.Rates = audio.NARROW_TO_WIDE) -> tuple[list[Utterance], list[str]]:
    """The usable recordings below `root`, and a line for each other one."""
    files = {"/".join(path.parts[len(root.parts) :]): [path] for path in audio.find_audio(root)}
    entries, problems = _remembered((root, rates), files, partial(_inspect, root, rates), "Checking the corpus")
    return [Utterance(root, file, *entry) for file, entry in entries.items()], problems


def _with_calls(corpus: list[Utterance], root: Path, inputs: Path) -> tuple[list[Utterance], list[str]]:
    """The stretch of each utterance that its file's namesake in `inputs` covers, and a line for each file with none."""
    matches = match_folders(root, inputs)
    files = {each.file: [root / each.file, *matches[root / each.file]] for each in corpus}
    entries, problems = _remembered((root, inputs), files, _align, "Aligning the calls")
    paired = []
    for utterance in (each for each in corpus if each.file in entries):
        entry, alignment = entries[utterance.file]
        path = files[utterance.file][1]
        call = RecordedCall(Utterance(path.parent, path.name, *entry), Alignment(*alignment))
        overlap = call.alignment.overlap((utterance.start + utterance.frames) / utterance.rate, call.recording.seconds)
        start, stop = (max(utterance.start, round(seconds * utterance.rate)) for seconds in overlap)
        if stop - start >= min(utterance.rate, utterance.frames / 2):  # a call may miss or only graze a part
            paired.append(replace(utterance, start=start, frames=stop - start, call=call))
    if not paired:
        raise UserError(f"{inputs} holds no usable call: {problems[0] if problems else 'all are too short'}")
    return paired, problems


def _remembered(
    key: tuple, files: Mapping[str, list[Path]], study: Callable[[str, list[Path]], Any], description: str
) -> tuple[dict[str, Any], list[str]]:
    """`study(name, paths)` for each name, on all cores and cached, and the message of each `UserError` apart."""
    cached = cache_file("indexes", (INDEX_FORMAT, key), ".json")
    known = read_json(cached, INDEX_FORMAT)["files"] if cached.exists() else {}
    versions = {name: [_version(path) for path in paths] for name, paths in files.items()}
    if changed := [name for name, version in versions.items() if name not in known or known[name][0] != version]:
        with worker_pool(min(cores(), len(changed))) as pool:
            size = max(1, min(32, len(changed) // (4 * cores())))
            results = pool.map(partial(_or_message, study), changed, map(files.get, changed), chunksize=size)
            entries = collect(description, results, len(changed))
        known |= {name: (versions[name], entry) for name, entry in zip(changed, entries, strict=True)}
        write_json(cached, {"format": INDEX_FORMAT, "files": {name: known[name] for name in versions}}, indent=None)
    found = {name: known[name][1] for name in versions}
    usable = {name: entry for name, entry in found.items() if not isinstance(entry, str)}
    return usable, [entry for entry in found.values() if isinstance(entry, str)]


def _version(path: Path) -> list[int] | None:
    try:
        status = path.stat()
    except OSError:  # a broken link, which inspecting will name
        return None
    return [status.st_size, status.st_ctime_ns]


def _or_message(study: Callable[[str, list[Path]], Any], name: str, paths: list[Path]) -> Any:
    try:
        return study(name, paths)
    except UserError as error:
        return str(error)


def _entry(utterance: Utterance) -> tuple:
    return utterance.speaker, utterance.rate, utterance.frames, utterance.seekable, utterance.copy


def _inspect(root: Path, rates: audio.Rates, file: str, paths: list[Path]) -> tuple:
    utterance, path, edge = open_utterance(root, file), paths[0], rates.input / 2
    rate, frames = utterance.rate, utterance.frames
    if rate < LEAST_RATE_SHARE * rates.output:
        raise UserError(f"{path} is sampled at {rate} Hz, too low for a target at {rates.output} Hz")
    # Its middle and its end clear almost every file. Only a doubtful one is read further.
    middle = utterance.read(frames // 2 - rate // 2, frames // 2 + rate // 2)
    if utterance.seekable:
        utterance.read(frames - 1, frames)
    if not has_high_band(middle, rate, edge):
        pieces = (utterance.read(start, min(frames, start + 30 * rate)) for start in range(0, frames, 30 * rate))
        loudest = max(pieces, key=lambda piece: np.square(piece).sum())
        if not loudest.any():
            raise UserError(f"{path} is empty: all its samples are zero")
        if not has_high_band(loudest, rate, edge):
            raise UserError(f"{path} is narrowband: it holds no sound of its own above {edge / 1000:g} kHz")
    return _entry(utterance)


def _align(file: str, paths: list[Path]) -> tuple:
    reference, *calls = paths
    if len(calls) != 1:
        raise UserError(f"{reference} has {len(calls)} calls of its name, not one")
    signals = [audio.read_mono(path, RATE) for path in paths]
    try:
        alignment = align(signals[0], RATE, signals[1], RATE)
    except UserError as error:
        raise UserError(f"{calls[0]} cannot be aligned with {reference}: {error}") from error
    if not alignment.exact:
        raise UserError(f"{calls[0]} follows only the envelope of {reference}, and not its waveform")
    return _entry(open_utterance(calls[0].parent, calls[0].name)), tuple(alignment)
