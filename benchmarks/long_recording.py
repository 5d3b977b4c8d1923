"""The peak memory of `lit-bwe enhance` on a recording of some hours, and on one a tenth as long."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import soundfile
from enhance import coded_speech

from lit_bwe import audio

# The command reports its own high-water mark, as the one that `wait4` gives starts from the parent's.
MEASURED = """
import pathlib, re, sys
from lit_bwe.cli.main import main
assert main() == 0
print(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, type=Path, help="a folder of wideband speech")
    parser.add_argument("--model", default="wideline")
    parser.add_argument("--hours", type=float, default=1)
    options = parser.parse_args()
    minute = coded_speech(options.data, 60)
    print("| Model | Minutes | Peak memory | Speed |\n|---|---|---|---|")
    for minutes in (round(6 * options.hours), round(60 * options.hours)):
        with tempfile.TemporaryDirectory() as folder:
            source, target = Path(folder, "in.wav"), Path(folder, "out.wav")
            with audio.Writer(source, audio.NARROW_RATE, 1) as writer:
                for _ in range(minutes):
                    writer.write(minute)
            start = time.perf_counter()
            command = [sys.executable, "-c", MEASURED, "enhance", source, "-o", target, "--model", options.model]
            megabytes = int(subprocess.check_output(command)) * 1024 / 1e6
            speed = 60 * minutes / (time.perf_counter() - start)
            assert soundfile.info(target).frames == 2 * minutes * len(minute)
            print(f"| {options.model} | {minutes} | {megabytes:.0f} MB | {speed:.0f}× real time |", flush=True)


if __name__ == "__main__":
    main()
