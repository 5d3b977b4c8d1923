"""What the page shows of one leaderboard: tables, per-speaker bars, quality against bitrate, and examples."""

import math
from collections import defaultdict
from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import Any

from lit_bwe.channels import RATES
from lit_bwe.evaluation.metrics import METRICS
from lit_bwe.evaluation.results import BASELINE
from lit_bwe.evaluation.statistics import Interval, mean
from lit_bwe.reports.charts import Chart, Series, chart
from lit_bwe.reports.leaderboard import Leaderboard, System, leading_metric
from lit_bwe.reports.players import example_players

SYSTEMS_IN_FIGURES = 8
PESQ_RANGE = (1.0, 4.65)


@dataclass(frozen=True)
class Cell:
    value: Interval | None
    digits: int
    mark: str = ""
    """A CSS class: best, guard, better or worse."""


def scores_view(leaderboard: Leaderboard, wanted: str, colours: Mapping[str, str], examples: int) -> dict[str, Any]:
    channels = []
    for channel in leaderboard.channels:
        ranked, metrics = leaderboard.ranked(channel, wanted), leaderboard.metrics(channel)
        metric = leaderboard.ranking_metric(channel, wanted)
        models = [system for system in ranked if system.label != BASELINE][:SYSTEMS_IN_FIGURES]
        shown = [system for system in ranked if system.label == BASELINE] + models
        channels.append(
            {
                "label": channel,
                "metric": metric,
                "metrics": metrics,
                "rows": score_rows(leaderboard, ranked, channel),
                "directed": directed(metrics),
                "differences": differences(ranked, channel, directed(metrics)),
                "legend": {system.label: colours[system.label] for system in shown},
                "cut": len(shown) < len(ranked),
                "speakers": {
                    name: speaker_bars(leaderboard, shown, channel, name) for name in headline(metrics, metric)
                },
                "examples": example_players(leaderboard, shown, channel, examples),
            }
        )
    charts = [
        made
        for name in headline(METRICS, leading_metric(wanted, leaderboard.rates))
        if (made := against_bitrate(leaderboard, name, colours))
    ]
    return {"leaderboard": leaderboard, "channels": channels, "bitrates": charts}


def directed(metrics: list[str]) -> list[str]:
    return [name for name in metrics if METRICS[name].best != "zero"]


def headline(available: Container[str], metric: str) -> list[str]:
    return [name for name in dict.fromkeys(("pesq_nb", "pesq_wb", metric)) if name in available]


def score_rows(leaderboard: Leaderboard, ranked: list[System], channel: str) -> list[tuple[System, list[Cell]]]:
    rows: list[tuple[System, list[Cell]]] = [(system, []) for system in ranked]
    for name in leaderboard.metrics(channel):
        best = leaderboard.ranked(channel, name)[0] if METRICS[name].best != "zero" and len(ranked) > 1 else None
        for system, cells in rows:
            mark = "guard" if leaderboard.breaks_guard(system, channel, name) else "best" if system is best else ""
            cells.append(Cell(system.interval(channel, name), METRICS[name].digits, mark))
    return rows


def differences(ranked: list[System], channel: str, metrics: list[str]) -> dict[str, list[tuple[System, list[Cell]]]]:
    """Every model minus the input, and every other model minus the leading one."""
    models = [system for system in ranked if system.label != BASELINE]
    anchors = [system for system in ranked if system.label == BASELINE] + models[:1]
    return {
        anchor.label: rows
        for anchor in anchors
        if (rows := [(s, [difference(s, anchor, channel, m) for m in metrics]) for s in models if s is not anchor])
    }


def difference(system: System, anchor: System, channel: str, metric: str) -> Cell:
    value, mark = system.minus(anchor, channel, metric), ""
    if value and value.excludes_zero and round(value.mean, METRICS[metric].digits):
        mark = "better" if (value.mean > 0) == (METRICS[metric].best == "max") else "worse"
    return Cell(value, METRICS[metric].digits, mark)


def speaker_bars(leaderboard: Leaderboard, systems: list[System], channel: str, metric: str) -> dict[str, list[tuple]]:
    """(label, mean, share of the bar's full length) for each system, by speaker."""
    values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for system in systems:
        for utterance, value in system.values(channel, metric).items():
            if math.isfinite(value):
                values[leaderboard.speakers[utterance]][system.label].append(value)
    means = {speaker: {label: mean(v) for label, v in values[speaker].items()} for speaker in sorted(values)}
    every = [0, *(value for by_label in means.values() for value in by_label.values())]
    low, high = PESQ_RANGE if metric.startswith("pesq") else (min(every), max(every))
    return {
        speaker: [(label, value, (value - low) / (high - low or 1)) for label, value in by_label.items()]
        for speaker, by_label in means.items()
    }


def against_bitrate(leaderboard: Leaderboard, metric: str, colours: Mapping[str, str]) -> Chart | None:
    series = []
    for system in leaderboard.systems.values():
        means = {rate / 1000: found for channel, rate in RATES.items() if (found := system.interval(channel, metric))}
        if len(means) > 2:  # two rates alone would draw a straight line where there is a curve
            middle, low, high = zip(*((each.mean, each.low, each.high) for each in means.values()), strict=True)
            series.append(Series(list(means), middle, system.label, colours[system.label], "joined", (low, high)))
    return chart(METRICS[metric].title, series, "AMR bitrate (kbit/s)") if series else None
