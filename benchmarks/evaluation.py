"""The whole `lit-bwe evaluate` command against a script that loops over the same files and metrics."""

import argparse
import subprocess
import sys
import time
from pathlib import Path

from lit_bwe.progress import cores

CHANNELS = ["amr-4.75", "amr-12.2"]
LOOP = """
import sys
from pathlib import Path
from lit_bwe import audio, channels
from lit_bwe.evaluation.metrics import score

for channel in channels.expand(sys.argv[2:]):
    for path in audio.find_audio(Path(sys.argv[1])):
        wide = audio.read_mono(path, 16000)
        score(wide, audio.resample(channel(wide), 8000, 16000))
"""


def seconds(*arguments: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, type=Path, help="a folder of wideband speech")
    data = str(parser.parse_args().data)
    loop = seconds("-c", LOOP, data, *CHANNELS)
    ours = seconds("-m", "lit_bwe", "evaluate", "--data", data, *(f"--channel={label}" for label in CHANNELS))
    print(f"plain loop {loop:.1f} s; evaluate on {cores()} cores {ours:.1f} s; {loop / ours:.2f}×")


if __name__ == "__main__":
    main()
