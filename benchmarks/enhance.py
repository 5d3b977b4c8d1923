"""The whole `lit-bwe enhance` command against Wideline in eager torch, and its cold start and short-file rate."""

import argparse
import os
import runpy
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from lit_bwe import audio, channels
from lit_bwe.audio import NARROW_RATE, WIDE_RATE

MODELS = ("wideline", "wideline-live")
LONG_SECONDS, BLOCK_SECONDS = 600, 10


def coded_speech(folder: Path, seconds: int) -> np.ndarray:
    """The folder's utterances end to end through AMR 4.75, repeated if there are too few."""
    utterances: list[np.ndarray] = []
    for path in audio.find_audio(folder):
        if sum(map(len, utterances)) < seconds * WIDE_RATE:
            utterances.append(audio.read_mono(path, WIDE_RATE))
    return np.resize(channels.parse("amr-4.75")(np.concatenate(utterances)), seconds * NARROW_RATE)


def wall_seconds(arguments: list[object], cores: int) -> float:
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, *map(str, arguments)], check=True, preexec_fn=lambda: os.sched_setaffinity(0, allowed)
    )
    return time.perf_counter() - start


def command_seconds(source: Path, output: Path, model: str, cores: int) -> float:
    return wall_seconds(["-m", "lit_bwe", "enhance", source, "-o", output, "--model", model, "--overwrite"], cores)


def torch_speed(model: Callable, narrow: np.ndarray) -> float:
    """Times real time for the network alone: no start-up, no files, and no overlap between the blocks."""
    import torch

    torch.set_num_threads(1)
    times = []
    with torch.inference_mode():
        for block in torch.tensor(narrow).split(BLOCK_SECONDS * NARROW_RATE)[:20]:
            start = time.perf_counter()
            model(block[None])
            times.append(time.perf_counter() - start)
    return BLOCK_SECONDS / float(np.median(times))


def main() -> None:
    from lit_bwe.models.checkpoint import load_model

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, type=Path, help="a folder of wideband speech")
    parser.add_argument("--baseline", help="a Python file whose `load_model(name)` gives another torch implementation")
    parser.add_argument("--files", type=int, default=1000, help="the number of 3 s files")
    options = parser.parse_args()
    baseline = runpy.run_path(options.baseline)["load_model"] if options.baseline else load_model
    narrow = coded_speech(options.data, LONG_SECONDS)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        long, short, output = folder / "long.wav", folder / "short.wav", folder / "output.wav"
        audio.write(long, narrow, NARROW_RATE)
        print("| Ten minutes | Torch, one thread | Command, one core | Command, two cores |\n|---|---|---|---|")
        two_cores = {}
        for model in MODELS:
            theirs = torch_speed(baseline(model), narrow)
            one, two_cores[model] = (LONG_SECONDS / command_seconds(long, output, model, cores) for cores in (1, 2))
            cells = (f"{ours:.0f}× real time; {ours / theirs:.2f}×" for ours in (one, two_cores[model]))
            print(f"| {model} | {theirs:.0f}× real time | {' | '.join(cells)} |", flush=True)

        audio.write(short, narrow[: 5 * NARROW_RATE], NARROW_RATE)
        cold = min(command_seconds(short, output, "wideline", 2) for _ in range(3))
        importing = min(wall_seconds(["-c", "import torch"], 2) for _ in range(3))
        print(f"\nA 5 s file in a new process: {cold:.2f} s, {cold / importing:.2f} of `import torch`", flush=True)

        (folder / "many").mkdir()
        clips = narrow.reshape(-1, 3 * NARROW_RATE)
        for index in range(options.files):
            audio.write(folder / f"many/{index}.wav", clips[index % len(clips)], NARROW_RATE)
        speed = 3 * options.files / command_seconds(folder / "many", folder / "out", "wideline", 2)
        share = speed / two_cores["wideline"]
        print(f"{options.files} files of 3 s on two cores: {speed:.0f}× real time, {share:.2f} of the long file's rate")


if __name__ == "__main__":
    main()
