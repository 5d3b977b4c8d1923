"""AMR training clips on one core: the DataModule against one `ffmpeg` round trip for each clip.

It needs an `ffmpeg` with an AMR encoder on the PATH (in Debian: ffmpeg and libavcodec-extra).
"""

import argparse
import subprocess
import time
from itertools import islice
from pathlib import Path

import numpy as np
from timing import timed

from lit_bwe import SpeechDataModule, audio
from lit_bwe.training.data.augmentation import Augmentation
from lit_bwe.training.presets import config_layers

CLIPS = 64
FFMPEG = ["ffmpeg", "-nostdin", "-loglevel", "error"]
ENCODE = "-f s16le -ar 16000 -ac 1 -i - -ar 8000 -c:a libopencore_amrnb -b:a 12200 -f amr -".split()
DECODE = "-f amr -c:a libopencore_amrnb -i - -f s16le -".split()


def round_trip(wide: np.ndarray) -> bytes:
    data = audio.to_pcm16(wide).tobytes()
    for stage in (ENCODE, DECODE):
        data = subprocess.run([*FFMPEG, *stage], input=data, capture_output=True, check=True).stdout
    return data


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, type=Path, help="a speech corpus")
    root = parser.parse_args().data
    print("| Clip | DataModule, clips/s | `ffmpeg`, clips/s | Ratio |\n|---|---|---|---|")
    for seconds in (0.512, 3.0):
        data = SpeechDataModule(root, channels="amr-12.2", clip_seconds=seconds, batch_size=1, num_workers=0)
        loader = data.train_dataloader()
        start = time.perf_counter()
        clips = [batch["wide"][0].numpy() for batch in islice(loader, CLIPS)]  # ours pays for reading them too
        middle = time.perf_counter()
        for clip in clips:
            round_trip(clip)
        ours, theirs = len(clips) / (middle - start), len(clips) / (time.perf_counter() - middle)
        print(f"| {seconds} s | {ours:.0f} | {theirs:.1f} | {ours / theirs:.1f}× |")

    recipe = config_layers("wideline-lines")[-1]["data"]
    recipe["augmentation"] = Augmentation(**recipe["augmentation"])
    batches = islice(SpeechDataModule(root, num_workers=0, **recipe).train_dataloader(), 20)
    seconds, count = timed(lambda: sum(len(batch["wide"]) for batch in batches))
    print(f"\n`wideline-lines`, with all its channels and augmentation: {count / seconds:.0f} clips of 2 s a second")


if __name__ == "__main__":
    main()
