"""The folder that stores a training run."""

import csv
import logging
import math
import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from lit_bwe.audio import NARROW_TO_WIDE, Rates
from lit_bwe.errors import UserError
from lit_bwe.files import atomic, read_csv, read_json, read_yaml, safe_name, write_csv, write_json

logger = logging.getLogger(__name__)

RUN_FORMAT = 1
RUN_FILE, CONFIG, METRICS = "run.json", "config.yaml", "metrics.csv"
BEST, LAST = Path("checkpoints/best.ckpt"), Path("checkpoints/last.ckpt")
VALIDATION, TEST = "validation", "test"  # evaluations
RENAMED_TERMS = {"narrow": "disturbance_nb", "wide": "disturbance_wb", "tone": "long_term_spectrum"}


@dataclass(frozen=True)
class RunRecord:
    name: str
    settings: dict[str, Any]
    """Its config by dotted key, without the options that only name it."""
    curves: dict[str, tuple[np.ndarray, np.ndarray]]
    """Steps and values of each logged key."""
    wandb_id: str | None
    rates: Rates = NARROW_TO_WIDE


def is_run(folder: Path) -> bool:
    return (folder / RUN_FILE).exists()


def write_run(folder: Path, config: dict, model: str, rates: Rates, monitor: str, wandb: dict | None) -> None:
    """`wandb` has the `id`, `project`, `entity` and `mode` of its W&B run."""
    about = {"name": folder.name, "model": model, "rates": list(rates), "monitor": monitor, "wandb": wandb}
    write_json(folder / RUN_FILE, {"format": RUN_FORMAT, **about})
    with atomic(folder / CONFIG) as partial:
        partial.write_text(yaml.safe_dump(config, sort_keys=False))


def read_run(folder: Path, name: str) -> RunRecord:
    about = read_json(folder / RUN_FILE, RUN_FORMAT)
    config = dict(dotted(read_config(folder)))
    settings = {key: value for key, value in config.items() if not key.startswith(("wandb.", "run.dir", "run.name"))}
    wandb_id, rates = about["wandb"] and about["wandb"]["id"], Rates(*about.get("rates", NARROW_TO_WIDE))
    return RunRecord(name, settings, read_curves(folder / METRICS), wandb_id, rates)


def read_wandb(folder: Path) -> dict[str, Any] | None:
    return read_json(folder / RUN_FILE, RUN_FORMAT)["wandb"] if is_run(folder) else None


def read_config(folder: Path) -> dict[str, Any]:
    return upgraded(read_yaml(folder / CONFIG), quiet=True)


def upgraded(config: dict[str, Any], quiet: bool = False) -> dict[str, Any]:
    """A config that any release wrote, as this one reads it."""
    printed_only = ("weights_only", "verbose", "return_predictions")  # by `--print_config`, and never obeyed
    config = {key: value for key, value in config.items() if key not in printed_only}
    model, run = config.get("model"), config.get("run")
    if not isinstance(model, dict) or not isinstance(arguments := model.get("init_args"), dict):
        return config
    if str(model.get("class_path")).rpartition(".")[2] == "Wideline":
        drop_teacher(arguments, quiet)
        if isinstance(weights := arguments.get("loss_weights"), dict):
            arguments["loss_weights"] = {RENAMED_TERMS.get(name, name): weight for name, weight in weights.items()}
        if isinstance(run, dict) and run.get("monitor"):
            run["monitor"] = renamed_monitor(run["monitor"])
    return config


def drop_teacher(arguments: dict[str, Any], quiet: bool = False) -> None:
    arguments.pop("drift_weight", None)
    if arguments.pop("teacher", None) and not quiet:
        logger.warning("Wideline has no teacher any more, so it trains on the true target")


def renamed_monitor(key: str) -> str:
    return {f"val/loss_{old}": f"val/loss_{new}" for old, new in RENAMED_TERMS.items()}.get(key, key)


def prediction_path(folder: Path, channel: str, utterance: str) -> Path:
    return folder / "predictions" / safe_name(channel) / f"{utterance.removesuffix('.wav')}.wav"


class CurveWriter:
    """Adds rows to a folder's metrics.csv, which goes on when its run resumes."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / METRICS
        self.columns: list[str] = []

    def add(self, step: int | None, values: dict[str, float]) -> None:
        row = {"step": step} | {key: float(value) for key, value in values.items()}
        if row.keys() <= set(self.columns):
            size = self.path.stat().st_size
            try:
                with self.path.open("a", newline="", encoding="utf-8") as file:
                    csv.DictWriter(file, self.columns).writerow(row)
            except OSError:  # half a row on a full disk would keep the run from resuming
                os.truncate(self.path, size)
                raise
        else:
            rows = [*self._rows(), row]
            write_csv(self.path, rows)
            self.columns = list(dict.fromkeys(key for row in rows for key in row))

    def rewind(self, steps_done: int) -> None:
        """Drops the rows of steps that are about to be taken again."""
        if rows := self._rows():
            write_csv(self.path, [row for row in rows if row["step"] < steps_done])

    def _rows(self) -> list[dict[str, Any]]:
        rows = read_csv(self.path, ["step"]) if self.path.exists() and self.path.stat().st_size else []
        return [{key: float(cell) for key, cell in row.items() if cell} | {"step": int(row["step"])} for row in rows]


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
