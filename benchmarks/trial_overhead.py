"""What a sweep's trial costs beyond its training, against starting `lit-bwe fit` for each one.

Each trial takes one step and scores one utterance, so its whole time is an upper bound on the overhead.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import optuna

from lit_bwe.search.definition import load_sweep
from lit_bwe.search.search import run_sweep

TRIALS = 12


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, type=Path, help="a speech corpus")
    data = parser.parse_args().data
    os.environ["WANDB_MODE"] = "offline"
    fit = {"data.root": str(data), "data.batch_size": 1, "data.valid_utterances": 1, "data.valid_channels": "amr-4.75"}
    fit |= {"trainer.max_steps": 1, "model.filters": [16, 16], "model.kernels": [9, 9]}
    space = {"model.stft_weight": {"low": 0.1, "high": 10.0}}
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "overhead.yaml")
        file.write_text(json.dumps({"preset": "amrconvnet-small", "objective": "pesq_nb", "fit": fit, "space": space}))
        ends = [datetime.now()]
        study = run_sweep(load_sweep(str(file), trials=TRIALS), Path(scratch, "study"))
        assert all(trial.outcome == "complete" for trial in study.trials), study.trials
        stored = optuna.load_study(study_name=study.name, storage=f"sqlite:///{scratch}/study/study.db")
        ends += [trial.datetime_complete for trial in stored.trials]
        first, *later = ((end - start).total_seconds() for start, end in pairwise(ends))

        start = time.perf_counter()
        command = [sys.executable, "-m", "lit_bwe", "fit", "--config", "study/best.yaml"]
        subprocess.run(command, cwd=scratch, check=True, capture_output=True)
        alone = time.perf_counter() - start

    rows = {
        "a `lit-bwe fit` process": alone,
        "the sweep's first trial": first,
        f"median of the next {len(later)}": statistics.median(later),
        "slowest of those": max(later),
    }
    print("| One step and one validation | Seconds | Times as fast |\n|---|---|---|")
    print(*(f"| {name} | {seconds:.2f} | {alone / seconds:.1f} |" for name, seconds in rows.items()), sep="\n")


if __name__ == "__main__":
    main()
