"""Lays out Wideline's speech, noise and rooms, and the unfamiliar speech that it is judged on."""

import argparse
import csv
import hashlib
import re
import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import soundfile
from scipy.io import loadmat
from scipy.signal import spectrogram

from lit_bwe import audio
from lit_bwe.training.data.batches import bandwidth

RATE = audio.WIDE_RATE


class Source(NamedTuple):
    """`pattern` finds the files and `speaker` the speaker in a path. With no `speaker`, it names a table of both."""

    name: str
    pattern: str
    speaker: str
    files_per_speaker: int


TRAIN = (
    Source("speechocean", "speechocean762/WAVE/*/*.WAV", r"SPEAKER\d+", 8),
    Source("librispeech-test", "speech-preprocessing-librispeech/test-clean/*/*/*/*/*.flac", r"\d+(?=-\d+-\d+\.)", 15),
    Source("picovoice", "speech-to-intent-benchmark/data/speech/clean/*.wav", r"clean", 500),
    Source("rhasspy-nl", "dataset-voice-nathalie/verified/*.flac", r"nathalie", 300),
    Source("aishell3", "AdaSpeech_aishell3/ref_audio/**/*SSB*.wav", r"SSB\d{4}", 10),
    Source("aishell1", "kaldi-asr-aishell-sample/AISHELL_Sample_data/*.wav", r"(?<=BAC009)S\d{4}", 150),
)
UNFAMILIAR = (
    Source("emodb", "voice-emotion-analysis/wav/*.wav", r"(?<=wav/)\d\d", 4),
    Source("asterisk", "asterisk-core-sounds/usr/share/asterisk/sounds/*/vm-*.g722", r"\w+(?=/vm-)", 6),
    Source("rhasspy-de", "dataset-voice-kerstin/verified/*.flac", r"kerstin", 3),
    Source("bibletts", "bibleTTS/samples/original/*.flac", r"[\w-]+(?=\.flac)", 1),
    Source("malayalam", "msc/speech.tsv", "", 1),
)
NOISE = ("ESC-10/*/*.ogg", "ambientsounds/*.ogg")
ROOMS = re.compile(r"air_(phone_(?!BT)|binaural_(booth|office|meeting|lecture)).*\.mat")


def read(path: Path) -> np.ndarray:
    with av.open(path, format="g722" if path.suffix == ".g722" else None) as file:
        converter = av.AudioResampler("flt", "mono")
        frames = [each for frame in file.decode(audio=0) for each in converter.resample(frame)]
    samples = audio.resample(np.concatenate([frame.to_ndarray()[0] for frame in frames]), frames[0].rate, RATE)
    return samples / max(1, np.abs(samples).max())


def has_clear_high_band(speech: np.ndarray, tolerance: float) -> bool:
    """Whether the band from 4.3 to 7 kHz is whole, not dull, and well above its own noise."""
    hertz, _, power = spectrogram(speech, RATE, "hann", 512)
    low, high = power[(hertz > 300) & (hertz < 3400)].sum(0), power[(hertz > 4300) & (hertz < 7000)].sum(0)
    noise, peak = np.percentile(high, [10, 95])
    return bandwidth(speech) > 7000 and high.mean() > low.mean() / (2000 * tolerance) and peak > 100 * noise / tolerance


def digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()


def speakers(source: Source, folder: Path) -> dict[Path, str]:
    """The speaker of each file."""
    if source.speaker:
        return {path: re.findall(source.speaker, path.as_posix())[-1] for path in folder.glob(source.pattern)}
    rows = csv.DictReader((folder / source.pattern).open(), delimiter="\t")
    approved = (row for row in rows if re.match("[1-9]", row["vote"]))
    return {(folder / source.pattern).parent / row["fileName"]: row["user"] for row in approved}


def chosen(source: Source, folder: Path, shortest: float, tolerance: float) -> Iterator[tuple[str, str, np.ndarray]]:
    """Speaker, name and samples, in an order that depends only on names."""
    taken, tried = Counter[str](), Counter[str]()
    for path, speaker in sorted(speakers(source, folder).items(), key=lambda item: (digest(item[0].name), item)):
        if taken[speaker] == source.files_per_speaker or tried[speaker] > 20 + 2 * taken[speaker]:
            continue
        tried[speaker] += 1
        speech = read(path) if path.exists() and path.stat().st_size else np.zeros(0)
        if len(speech) > shortest * RATE and has_clear_high_band(speech, tolerance):
            taken[speaker] += 1
            yield speaker, path.stem, speech


def write(path: Path, samples: np.ndarray, subtype: str = "PCM_16") -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, RATE, subtype)


def write_training_speech(ours: Path, sources: Path, output: Path) -> None:
    for split in ("train", "valid"):
        shutil.copytree(ours / split, output / split, copy_function=shutil.copyfile)
    for source in TRAIN:
        for speaker, name, speech in chosen(source, sources, shortest=1, tolerance=1):
            write(output / "train" / source.name / speaker / f"{name}.flac", speech)


def write_unfamiliar_speech(sources: Path, output: Path) -> None:
    """Every second speaker of each corpus is for testing."""
    for source in UNFAMILIAR:
        found = list(chosen(source, sources, shortest=1.9, tolerance=4))
        order = sorted({speaker for speaker, _, _ in found}, key=digest)
        for speaker, name, speech in found:
            split = "test" if order.index(speaker) % 2 else "valid"
            write(output / split / source.name / speaker / f"{name}.flac", speech)


def write_surroundings(sources: Path, output: Path) -> None:
    for path in (path for pattern in NOISE for path in sources.glob(pattern)):
        write(output / "noise" / f"{path.stem}.flac", read(path))
    for path in sources.glob("creating_sofa_air/data/*.mat"):
        if ROOMS.fullmatch(path.name):
            room = loadmat(path, simplify_cells=True)
            response = audio.resample(room["h_air"], room["air_info"]["fs"], RATE)
            write(output / "rooms" / f"{path.stem}.wav", response, "FLOAT")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--speech", required=True, type=Path, help="our corpus, with its train and valid folders")
    parser.add_argument("--sources", required=True, type=Path, help="the downloads that README.md lists")
    parser.add_argument("-o", "--output", required=True, type=Path)
    options = parser.parse_args()
    write_training_speech(options.speech, options.sources, options.output / "speech")
    write_unfamiliar_speech(options.sources, options.output / "unfamiliar")
    write_surroundings(options.sources, options.output)


if __name__ == "__main__":
    main()
