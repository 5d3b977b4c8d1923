"""Merges evaluations. Only scores of the very same speech, at the same rates, are ever ranked or subtracted."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from operator import neg, pos
from typing import Any

import numpy as np

from lit_bwe.audio import Rates
from lit_bwe.evaluation.metrics import METRICS, PESQ_RATE
from lit_bwe.evaluation.results import BASELINE, REFERENCE, ModelSummary, Score
from lit_bwe.evaluation.statistics import Interval, interval, mean
from lit_bwe.reports.numbers import with_rates
from lit_bwe.reports.sources import Examples, NamedEvaluation

GUARDS_DB = {"level": 0.6, "high": 3.0}


def leading_metric(wanted: str, rates: Rates) -> str:
    """PESQ hears nothing above 8 kHz, so it cannot rank what is restored there."""
    return wanted or ("pesq_wb" if rates.output <= PESQ_RATE else "lsd")


@dataclass
class System:
    label: str
    summary: ModelSummary
    scores: dict[str, dict[str, Score]] = field(default_factory=lambda: defaultdict(dict))
    """By channel, then by utterance."""
    examples: Examples = field(default_factory=dict)

    def values(self, channel: str, metric: str) -> dict[str, float]:
        scores = self.scores.get(channel, {})
        return {name: score.values[metric] for name, score in scores.items() if metric in score.values}

    def interval(self, channel: str, metric: str) -> Interval | None:
        values = self.values(channel, metric)
        return interval(values.values()) if values else None

    def minus(self, other: "System", channel: str, metric: str) -> Interval | None:
        """Paired by utterance, which removes the spread between utterances from the interval."""
        ours, theirs = self.values(channel, metric), other.values(channel, metric)
        differences = [value - theirs[name] for name, value in ours.items() if name in theirs]
        return interval(differences) if differences else None

    def agrees(self, other: "System") -> bool:
        """Whether the two have the same scores wherever both have one."""
        return all(
            abs(value - theirs[name]) <= 0.01 or (math.isnan(value) and math.isnan(theirs[name]))
            for channel in self.scores
            for metric in METRICS
            if (theirs := other.values(channel, metric))
            for name, value in self.values(channel, metric).items()
            if name in theirs
        )

    def absorb(self, other: "System") -> None:
        for channel, scores in other.scores.items():
            for name, score in scores.items():
                known = self.scores[channel].get(name, score)
                self.scores[channel][name] = replace(score, values=score.values | known.values)
        self.examples = other.examples | self.examples


@dataclass
class Leaderboard:
    data: str
    rates: Rates
    speakers: dict[str, str]
    """The speaker of each utterance."""
    systems: dict[str, System] = field(default_factory=dict)
    references: Examples = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def title(self) -> str:
        return with_rates(self.data, self.rates)

    @property
    def channels(self) -> list[str]:
        return list(dict.fromkeys(channel for system in self.systems.values() for channel in system.scores))

    def metrics(self, channel: str) -> list[str]:
        return [name for name in METRICS if any(system.values(channel, name) for system in self.systems.values())]

    def ranking_metric(self, channel: str, wanted: str) -> str:
        scored = self.metrics(channel)
        return next(name for name in (wanted, leading_metric("", self.rates), *scored) if name in scored)

    def ranked(self, channel: str, wanted: str) -> list[System]:
        """A failure counts as the worst score in the table, so that failing never raises a rank."""
        metric = self.ranking_metric(channel, wanted)
        badness: Any = {"max": neg, "min": pos, "zero": abs}[METRICS[metric].best]
        systems = [system for system in self.systems.values() if channel in system.scores]
        values = {system.label: np.array([*system.values(channel, metric).values()]) for system in systems}
        worst = max(filter(math.isfinite, np.concatenate([*values.values()])), key=badness, default=0)

        def place(system: System) -> float:
            own = values[system.label]
            return badness(np.nan_to_num(own, nan=worst).mean()) if np.isfinite(own).any() else math.inf

        return sorted(systems, key=place)

    def breaks_guard(self, system: System, channel: str, metric: str) -> bool:
        """A gain in PESQ counts only with the right level, a high band of the right strength, and no loss in STOI."""
        if system.label == BASELINE:
            return False
        value = mean(system.values(channel, metric).values())
        if metric == "stoi" and BASELINE in self.systems and channel not in ("clean", "telephone"):
            return value < mean(self.systems[BASELINE].values(channel, metric).values())
        return abs(value) > GUARDS_DB.get(metric, math.inf)

    def add(self, system: System, origin: str) -> None:
        known = self.systems.get(system.label)
        if known is None:
            self.systems[system.label] = system
        elif known.summary.source == system.summary.source and known.agrees(system):
            known.absorb(system)
        else:
            self.add(replace(system, label=f"{system.label} ({origin})"), origin)


def systems_of(source: NamedEvaluation) -> dict[str, System]:
    systems = {label: System(label, summary) for label, summary in source.evaluation.models.items()}
    for score in source.evaluation.scores:
        system = systems.setdefault(score.model, System(score.model, ModelSummary(score.model)))
        system.scores[score.channel][score.utterance] = score
    return {label: replace(system, examples=source.examples.get(label, {})) for label, system in systems.items()}


def build_leaderboards(sources: Iterable[NamedEvaluation]) -> list[Leaderboard]:
    leaderboards: list[Leaderboard] = []
    for source in sources:
        evaluation, systems = source.evaluation, systems_of(source)
        speakers = {score.utterance: score.speaker for score in evaluation.scores}
        alike = (each for each in leaderboards if (each.rates, each.speakers) == (evaluation.rates, speakers))
        leaderboard = next((each for each in alike if same_input(each, systems)), None)
        if leaderboard is None:
            leaderboards.append(leaderboard := Leaderboard(evaluation.data, evaluation.rates, speakers))
        for system in systems.values():
            leaderboard.add(system, source.name)
        leaderboard.notes += [f"{source.name}: {note}." for note in evaluation.notes]
        for key, read in source.examples.get(REFERENCE, {}).items():
            leaderboard.references.setdefault(key, read)
    return leaderboards


def same_input(leaderboard: Leaderboard, systems: dict[str, System]) -> bool:
    """Two corpora may use the same file names, but plain upsampling will not score the same on both."""
    ours, theirs = leaderboard.systems.get(BASELINE), systems.get(BASELINE)
    return ours is None or theirs is None or theirs.agrees(ours)
