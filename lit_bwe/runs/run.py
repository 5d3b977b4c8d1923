"""The folder that stores a training run."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lit_bwe.errors import UserError
from lit_bwe.files import read_csv, read_json, read_yaml

RUN_FILE = "run.json"
RUN_FORMAT = 1


@dataclass(frozen=True)
class RunRecord:
    name: str
    settings: dict[str, Any]
    """Its config by dotted key, without the options that only name it."""
    curves: dict[str, tuple[np.ndarray, np.ndarray]]
    """Steps and values of each logged key."""
    wandb_id: str | None


def read_run(folder: Path, name: str) -> RunRecord:
    tracked = read_json(folder / RUN_FILE, RUN_FORMAT)["wandb"]
    config = dict(dotted(read_yaml(folder / "config.yaml")))
    settings = {key: value for key, value in config.items() if not key.startswith(("wandb.", "run.dir", "run.name"))}
    return RunRecord(name, settings, read_curves(folder / "metrics.csv"), tracked and tracked["id"])


def read_curves(path: Path) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    points = defaultdict(list)
    for row in read_csv(path, ["step"]) if path.is_file() else []:
        try:
            step = float(row.pop("step")) + 1  # Lightning numbers the first step 0
            values = {key: float(cell) for key, cell in row.items() if cell}
        except ValueError as error:
            raise UserError(f"{path} has a value that is not a number ({error})") from error
        for key, value in values.items():
            if math.isfinite(value):
                points[key].append((step, value))
    return {key: tuple(np.array(pairs).T) for key, pairs in points.items()}


def dotted(config: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    if not isinstance(config, dict):
        yield prefix.rstrip("."), config
        return
    for key, value in config.items():
        yield from dotted(value, prefix if key == "init_args" else f"{prefix}{key}.")
