"""Times each command and each Python entry point at one size and at ten times that, with peak memory.

Every figure is of a whole new process, so it includes starting up. Growth above 10 means worse than linear.
"""

import argparse
import math
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from interface_inputs import QUIET, Inputs

from lit_bwe.cli.main import COMMANDS

# A child's peak memory starts from its parent's, so a small process stands between.
METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1], shell=True, check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6)
"""
FIT = f"fit --config amrconvnet-small {QUIET}"


class Case(NamedTuple):
    name: str
    unit: str
    size: int
    command: Callable[[int], str]  # it makes the input, and returns Python's arguments


def cases(make: Inputs) -> list[Case]:
    def cli(name: str, unit: str, size: int, arguments: Callable[[int], str]) -> Case:
        return Case(name, unit, size, lambda n: f"-m lit_bwe {arguments(n)}")

    def python(name: str, unit: str, size: int, code: Callable[[int], str]) -> Case:
        return Case(name, unit, size, lambda n: f"-c {shlex.quote(f'import lit_bwe, soundfile; {code(n)}')}")

    def scored(command: str) -> Case:
        model = "--model lit_bwe.Pretrained --model.source wideline --data.channels amr-4.75"
        held_out = f"{model} {QUIET} --data.valid_utterances null"  # a tenth of the corpus
        return cli(f"`{command}`", "files", 10, lambda n: f"{command} {held_out} --data.root {make.corpus(10 * n)}")

    def call(seconds: int) -> str:
        return f"x = soundfile.read('{make.recording(seconds)}', dtype='float32')[0]"

    def index(files: int) -> str:
        return f"lit_bwe.SpeechDataModule('{make.corpus(files)}').train_dataloader()"

    plain = "--model upsample"
    return [
        cli("`enhance`, one file", "s", 5, lambda n: f"enhance {make.recording(n)} -o out.wav"),
        cli("`enhance`, short files", "files", 200, lambda n: f"enhance {make.calls(n)} -o out"),
        cli("Short files, `--model upsample`", "files", 2000, lambda n: f"enhance {make.calls(n)} -o out {plain}"),
        cli("`enhance`, stereo", "min", 18, lambda n: f"enhance {make.recording(60 * n, 2)} -o out.wav"),
        cli(
            "Stereo, `--model upsample`", "min", 180, lambda n: f"enhance {make.recording(60 * n, 2)} -o a.wav {plain}"
        ),
        cli("`stream`", "s", 30, lambda n: f"stream < {make.raw(n)}"),
        cli("`degrade`, short files", "files", 200, lambda n: f"degrade {make.corpus(n)} -o out"),
        cli("`degrade`, stereo", "min", 3, lambda n: f"degrade {make.wide_recording(60 * n)} -o out.wav"),
        cli("`evaluate`", "files", 10, lambda n: f"evaluate --data {make.corpus(n)} --model wideline --channel gsm"),
        cli("`fit`", "steps", 10, lambda n: f"{FIT} --data.root {make.corpus(100)} --trainer.max_steps {n}"),
        *map(scored, ("validate", "test", "predict")),
        cli("`export`", "frame blocks", 2, lambda n: f"export {make.wideline(n)} -o out.onnx"),
        cli("`sweep`", "one-step trials", 2, lambda n: f"sweep demo --trials {n} --trainer.max_steps 1"),
        cli("`report`", "runs", 50, lambda n: f"report {make.runs(n)}/*"),
        cli(
            "`listen`", "utterances", 10, lambda n: f"listen --data {make.corpus(n)} --model wideline --utterances {n}"
        ),
        cli("`listen score`", "listeners", 100, lambda n: f"listen score {make.sittings(n)}/*"),
        python("`lit_bwe.enhance`", "s", 30, lambda n: f"{call(n)}; lit_bwe.enhance(x, 8000)"),
        python("`lit_bwe.load`", "s", 30, lambda n: f"{call(n)}; lit_bwe.load('wideline-live')(x)"),
        python(
            "`Stream`, 20 ms packets",
            "s",
            10,
            lambda n: f"{call(n)}; list(map(lit_bwe.Stream().process, x.reshape(-1, 160)))",
        ),
        python("`SpeechDataModule`, a new index", "files", 4000, index),
        python("The same index again", "files", 4000, index),
    ]


def measure(arguments: str, folder: Path) -> tuple[float, float]:
    """Seconds, and the megabytes of the largest process. A failure gives NaN, so that the other cases still run."""
    command = [sys.executable, "-S", "-c", METER, f"{shlex.quote(sys.executable)} {arguments}"]
    environment = os.environ | {"XDG_CACHE_HOME": str(folder / "cache"), "WANDB_MODE": "offline"}
    result = subprocess.run(command, cwd=folder / "scratch", env=environment, capture_output=True, text=True)
    if result.returncode:
        print(result.stderr, file=sys.stderr)
        return math.nan, math.nan
    seconds, megabytes = map(float, result.stdout.split())
    return seconds, megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, type=Path, help="a folder of wideband speech")
    parser.add_argument("--scale", type=float, default=1, help="a factor on every size")
    parser.add_argument("--only", default="", help="run the cases whose name holds this text")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "scratch").mkdir()
        make = Inputs(options.data, folder, lambda arguments: measure(f"-m lit_bwe {arguments}", folder))
        slowest = max(measure(f"-m lit_bwe {command} --help", folder)[0] for command in COMMANDS)
        print(f"The slowest `--help` takes {slowest:.2f} s.\n")
        print(
            "| Interface | Size | Time | Memory | Time at 10× | Memory at 10× | Growth |\n|---|---|---|---|---|---|---|"
        )
        for case in (case for case in cases(make) if options.only in case.name):
            size, results = max(1, round(case.size * options.scale)), []
            for count in (size, 10 * size):
                results.append(measure(case.command(count), folder))
                shutil.rmtree(folder / "scratch")
                (folder / "scratch").mkdir()
            cells = " | ".join(f"{seconds:.1f} s | {megabytes:,.0f} MB" for seconds, megabytes in results)
            print(f"| {case.name} | {size:,} {case.unit} | {cells} | {results[1][0] / results[0][0]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
