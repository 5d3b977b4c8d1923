"""What the page shows of training runs: losses and scores over time, and the settings that differ."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from lit_bwe.evaluation.metrics import METRICS
from lit_bwe.evaluation.results import BASELINE
from lit_bwe.reports.charts import Chart, Series, chart
from lit_bwe.runs.run import RunRecord

POINTS = 150


def loss_keys(runs: Iterable[RunRecord]) -> list[str]:
    keys = {key for run in runs for key in run.curves if key.startswith(("train/loss", "val/loss"))}
    return sorted(keys)


def score_keys(runs: Sequence[RunRecord], metrics: Iterable[str]) -> list[str]:
    """Means over channels, unless the runs validated on different ones, when only single channels compare."""
    keys = []
    for metric in metrics:
        logged = {tuple(key for key in run.curves if key.startswith(f"val/{metric}/")) for run in runs} - {()}
        keys += [f"val/{metric}"] if len(logged) == 1 else sorted(set().union(*logged))
    return [key for key in keys if any(key in run.curves for run in runs)]


def title(key: str) -> str:
    stage, name, *channel = key.split("/", 2)
    if name in METRICS:
        return ", ".join([f"Validation {METRICS[name].title}", *channel])
    return ("Training " if stage == "train" else "Validation ") + name.replace("loss_", "loss: ")


def trajectories(runs: Sequence[RunRecord], metrics: Iterable[str], colours: Mapping[str, str]) -> list[Chart]:
    charts = []
    for key in (*score_keys(runs, metrics), *loss_keys(runs)):
        having = sorted((run for run in runs if key in run.curves), key=lambda run: colours[run.name] == "other")
        series = [curve(*run.curves[key], run.name, colours[run.name]) for run in reversed(having)]
        last = max(run.curves[key][0][-1] for run in having)
        for level in {round(level, 3) for run in having if (level := input_score(run, key)) is not None}:
            series.insert(0, Series([0, last], [level, level], BASELINE, colours[BASELINE], "dashed"))
        charts.append(chart(title(key), series, "step", log="y" if "loss" in key else ""))
    return charts


def curve(steps: np.ndarray, values: np.ndarray, label: str, colour: str) -> Series:
    """A long curve becomes the means of equal stretches, which also takes out the noise of single batches."""
    stretch = np.arange(len(steps)) * min(POINTS, len(steps)) // len(steps)
    x, y = ((np.bincount(stretch, axis) / np.bincount(stretch)).tolist() for axis in (steps, values))
    return Series(x, y, label, colour, "joined" if len(x) <= 12 else "line")


def input_score(run: RunRecord, key: str) -> float | None:
    prefix = key.replace("val/", "val_input/", 1) + "/"
    levels = [values[-1] for name, (_, values) in run.curves.items() if f"{name}/".startswith(prefix)]
    return float(np.mean(levels)) if levels and key.startswith("val/") else None


def differing_settings(runs: Sequence[RunRecord]) -> dict[str, list[Any]]:
    """Each run's value of the settings that differ, the most varied first. A run without one has an empty text."""
    keys = dict.fromkeys(key for run in runs for key in run.settings)
    table = {key: [run.settings.get(key, "") for run in runs] for key in keys}
    variety = {key: len(set(map(repr, values))) for key, values in table.items()}
    return {key: table[key] for key in sorted(table, key=lambda key: -variety[key]) if variety[key] > 1}
