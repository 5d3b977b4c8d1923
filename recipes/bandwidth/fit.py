"""Fits the classifier that tells narrowband steps from wideband ones, and compares it with simple rules."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from scipy import signal

from benchmarks import saved_calls as saved
from lit_bwe import audio, channels
from lit_bwe.audio import NARROW_RATE, WIDE_RATE
from lit_bwe.dsp.band_cues import STEP, band_cues, nearby
from lit_bwe.dsp.bandwidth import DILATIONS, REACH, WEIGHTS, log_odds, narrow_sections, weighed

STEPS = 160  # in a scene, about five seconds
PADDING = [(0, 0), (REACH, REACH), (0, 0)]
RATES = [16000] * 10 + [11025, 22050, 32000, 44100, 44100, 48000]
LINES = ["clean"] * 3 + ["telephone", "g711-ulaw", "g711-alaw", "gsm", "gsm", "amr-4.75", "amr-12.2-dtx"]
UPSAMPLERS = ["soxr", "soxr", "FFmpeg", *saved.UPSAMPLERS]
DAMAGE = ["16 bits", "clipping", "clipping", "hiss", "hiss", "clicks", "8 bits", "IMA ADPCM", *saved.DAMAGE]


def source(paths: list[Path], length: int, random: Generator) -> np.ndarray:
    """Wideband speech or music, as some microphone in some room would give it."""
    sound = saved.music(length, random) if random.random() < 0.08 else np.zeros(0, np.float32)
    while len(sound) < length:
        speech = audio.read_mono(paths[random.integers(len(paths))], WIDE_RATE)
        start = random.integers(len(speech) // 2) if random.random() < 0.6 else 0
        sound = np.concatenate([sound, speech[start:]])
    sound = sound[:length]
    for change, share in ((saved.coloured, 0.3), (saved.dull, 0.2), (saved.reverberant, 0.12)):
        if random.random() < share:
            sound = change(sound, WIDE_RATE, random)
    if random.random() < 0.15:  # a small microphone, so that a lack of bass is no clue
        sound = saved.shaped(sound, WIDE_RATE, lambda hertz: np.minimum(hertz / random.uniform(150, 500), 1) ** 3)
    if random.random() < 0.15:  # a long pause
        pause = int(length * random.uniform(0.2, 0.8))
        start = random.integers(length - pause)
        sound[start : start + pause] = 0
    if random.random() < 0.15:
        sound = saved.hissing(sound, WIDE_RATE, random, snr=(5, 40))
    return saved.peaking_at(sound, saved.decibels(random, -16, -4))


def mellow(paths: list[Path], length: int, random: Generator) -> np.ndarray:
    """Sound that fades out well below 4 kHz, as a soft piano does, and so shows no telephone's edge."""
    sound = saved.music(length, random) if random.random() < 0.8 else source(paths, length, random)
    if random.random() < 0.6:
        sound = saved.reverberant(sound, WIDE_RATE, random)
    corner, order = random.uniform(200, 1200), random.uniform(1, 4)
    sound = saved.shaped(sound, WIDE_RATE, lambda hertz: (1 + (hertz / corner) ** (2 * order)) ** -0.5)
    return saved.peaking_at(sound, saved.decibels(random, -20, -4))


class Kind(NamedTuple):
    source: Callable[[list[Path], int, Generator], np.ndarray]
    damage: list[str]
    narrow_first: float  # the share of scenes that begin narrowband
    scenes: int


KINDS = [
    Kind(source, DAMAGE, 0.5, 4500),
    Kind(source, ["hiss", "hiss", "8 bits", "8 bits", "IMA ADPCM", "MS ADPCM"], 0.5, 700),
    Kind(mellow, ["16 bits", "G.722", "G.722", "MP3", "AAC", "Opus"], 0, 400),
]


def turn(sound: np.ndarray, narrow: bool, rate: int, random: Generator) -> np.ndarray:
    if not narrow:
        if random.random() < 0.15:  # wideband codecs and headsets stop short of 8 kHz
            sound = saved.shaped(
                sound, WIDE_RATE, lambda hertz: np.clip((random.uniform(5500, 7500) - hertz) / 300, 0, 1)
            )
        return audio.resample(sound, WIDE_RATE, rate)
    if random.random() < 0.1:  # only filtered, never at 8 kHz
        low_pass = signal.butter(random.integers(8, 17), random.uniform(3000, 3600), fs=WIDE_RATE, output="sos")
        return audio.resample(signal.sosfilt(low_pass, sound).astype(np.float32), WIDE_RATE, rate)
    call = channels.parse(random.choice(LINES))(sound)
    if random.random() < 0.15:
        call = random.choice([saved.clipped, saved.hissing, saved.eight_bits])(call, NARROW_RATE, random)
        call = saved.peaking_at(call, np.abs(sound).max())
    return saved.UPSAMPLERS[random.choice(UPSAMPLERS)](call, rate)


def scene(paths: list[Path], kind: Kind, random: Generator) -> tuple[np.ndarray, np.ndarray]:
    """One or two turns at 16 kHz, and which steps are narrowband. The damage is the same for both, so it is no clue."""
    rate, length, narrow = int(random.choice(RATES)), STEPS * STEP, random.random() < kind.narrow_first
    join = random.integers(length // 5, length * 4 // 5) if random.random() < 0.5 else length
    turns = [(join, narrow), (length - join, not narrow)]
    sound = np.concatenate([turn(kind.source(paths, size, random), call, rate, random) for size, call in turns if size])
    if random.random() < 0.15:
        sound = sound * saved.decibels(random, -30, 0)
    for name in random.choice(kind.damage, random.choice([1, 1, 1, 2])):
        sound = saved.DAMAGE[name](sound, rate, random)
    if rate == WIDE_RATE and random.random() < 0.2:
        sound, rate = audio.resample(sound, rate, 48000), 48000
    sound = audio.resample(audio.from_pcm16(audio.to_pcm16(sound)), rate, WIDE_RATE)
    return audio.fit_length(sound, length), ((np.arange(STEPS) + 0.5) * STEP < join) == narrow


def examples(paths: list[Path], kind: Kind, seed: int) -> list[np.ndarray]:
    """The cues, band levels and truth of each scene."""
    random = np.random.default_rng(seed)
    scenes = (scene(paths, kind, random) for _ in range(kind.scenes))
    return [np.stack(part) for part in zip(*((*band_cues(sound), narrow) for sound, narrow in scenes), strict=True)]


def fit(
    cues: np.ndarray, narrow: np.ndarray, epochs: int = 30, width: int = 32, batch: int = 16
) -> dict[str, np.ndarray]:
    torch.manual_seed(0)
    mean, deviation = cues.mean((0, 1), np.float64).astype(np.float32), cues.std((0, 1), np.float64).astype(np.float32)
    inputs = torch.from_numpy(np.pad((cues - mean) / deviation, PADDING, "edge"))
    targets = torch.from_numpy(narrow).float()
    weights = {
        "first": torch.randn(len(mean), width) / len(mean) ** 0.5,
        "first_bias": torch.zeros(width),
        "taps": torch.randn(len(DILATIONS), 3, width, width) / (6 * width) ** 0.5,
        "biases": torch.zeros(len(DILATIONS), width),
        "last": torch.zeros(width),
        "last_bias": torch.zeros(()),
    }
    optimizer = torch.optim.AdamW([weight.requires_grad_() for weight in weights.values()], weight_decay=0.1)
    batches = [rows for _ in range(epochs) for rows in torch.randperm(len(inputs)).split(batch)]
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 6e-3, len(batches), pct_start=0.1)
    for rows in batches:
        optimizer.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(log_odds(inputs[rows], weights), targets[rows]).backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 1)
        optimizer.step()
        schedule.step()
    fitted = {name: weight.detach().numpy() for name, weight in weights.items()}
    fitted["first"] /= deviation[:, None]
    fitted["first_bias"] -= mean @ fitted["first"]
    return fitted


def drop(levels: np.ndarray, less_noise: bool) -> np.ndarray:
    """The simple rule: decibels from 2 to 3.25 kHz down to the strongest band between 4.5 and 7.5 kHz."""
    power = 10**levels
    if less_noise:
        power = np.maximum(power - 3 * nearby(power, np.minimum), power / 10)
    return 10 * np.log10(power[:, 5:8].mean(1) / power[:, 13:20].max(1))


def errors(odds: np.ndarray, levels: np.ndarray, narrow: np.ndarray) -> tuple[float, float]:
    """The share of wideband time that would be enhanced, and of narrowband time that would be kept."""
    found = np.zeros_like(narrow)
    for steps, *scene in zip(found, odds, levels, strict=True):
        for start, stop in narrow_sections(weighed(*scene)):
            steps[start:stop] = True
    return found[~narrow].mean(), 1 - found[narrow].mean()


def compare(weights: dict[str, np.ndarray], cues: np.ndarray, levels: np.ndarray, narrow: np.ndarray) -> None:
    """Each rule gets the threshold and scale that suit these very scenes best."""
    rows = {}
    for name, less_noise in (("Drop at the edge", False), ("The same, less steady noise", True)):
        drops = np.array([drop(each, less_noise) for each in levels])
        tried = (errors((drops - limit) / scale, levels, narrow) for limit in range(2, 32, 2) for scale in (1, 3))
        rows[name] = min(tried, key=sum)
    rows["Classifier"] = errors(log_odds(np.pad(cues, PADDING, "edge"), weights), levels, narrow)
    print("| Evidence | Wideband time enhanced | Narrowband time kept |\n|---|---|---|")
    print(*(f"| {name} | {enhanced:.1%} | {kept:.1%} |" for name, (enhanced, kept) in rows.items()), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", type=Path, help="wideband speech from which to replace the bundled weights")
    parser.add_argument("--valid", required=True, type=Path, help="other speakers, for the comparison")
    options = parser.parse_args()
    if options.train:
        paths = audio.find_audio(options.train)
        parts = [examples(paths, kind, seed) for seed, kind in enumerate(KINDS)]
        cues, _, narrow = map(np.concatenate, zip(*parts, strict=True))
        np.savez(WEIGHTS, **fit(cues, narrow))
    compare(dict(np.load(WEIGHTS)), *examples(audio.find_audio(options.valid), KINDS[0]._replace(scenes=500), seed=1))


if __name__ == "__main__":
    main()
