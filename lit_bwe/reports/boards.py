"""Merges evaluations into boards. Only scores of the very same speech are ever ranked or subtracted."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from lit_bwe.evaluation.metrics import METRICS
from lit_bwe.evaluation.results import BASELINE, REFERENCE, Evaluation, ModelSummary, Score
from lit_bwe.evaluation.statistics import Interval, interval, mean

GUARDS_DB = {"level": 0.6, "high": 3.0}


@dataclass
class System:
    label: str
    facts: ModelSummary
    scores: dict[str, dict[str, Score]] = field(default_factory=lambda: defaultdict(dict))
    """By channel, then by utterance."""
    examples: dict[tuple[str, str], np.ndarray] = field(default_factory=dict)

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
class Board:
    data: str
    speakers: dict[str, str]
    """The speaker of each utterance."""
    systems: dict[str, System] = field(default_factory=dict)
    references: dict[tuple[str, str], np.ndarray] = field(default_factory=dict)

    @property
    def channels(self) -> list[str]:
        return list(dict.fromkeys(channel for system in self.systems.values() for channel in system.scores))

    def metrics(self, channel: str) -> list[str]:
        return [name for name in METRICS if any(system.values(channel, name) for system in self.systems.values())]

    def ranking_metric(self, channel: str, wanted: str) -> str:
        scored = self.metrics(channel)
        return next(name for name in (wanted, "pesq_wb", *scored) if name in scored)

    def ranked(self, channel: str, wanted: str) -> list[System]:
        metric = self.ranking_metric(channel, wanted)

        def badness(system: System) -> float:
            value = mean(system.values(channel, metric).values())
            return (
                math.inf
                if math.isnan(value)
                else {"max": -value, "min": value, "zero": abs(value)}[METRICS[metric].best]
            )

        return sorted((system for system in self.systems.values() if channel in system.scores), key=badness)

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
        elif known.facts.source == system.facts.source and known.agrees(system):
            known.absorb(system)
        else:
            self.add(replace(system, label=f"{system.label} ({origin})"), origin)


def systems_of(evaluation: Evaluation) -> dict[str, System]:
    systems = {label: System(label, facts) for label, facts in evaluation.models.items()}
    for score in evaluation.scores:
        system = systems.setdefault(score.model, System(score.model, ModelSummary(score.model)))
        system.scores[score.channel][score.utterance] = score
    for example in evaluation.examples:
        for label in example.signals.keys() & systems.keys():
            systems[label].examples[example.channel, example.utterance] = example.signals[label]
    return systems


def build_boards(evaluations: Iterable[tuple[str, Evaluation]]) -> list[Board]:
    """Each evaluation comes with a name for its folder, which tells apart two models of one label."""
    boards: list[Board] = []
    for origin, evaluation in evaluations:
        systems = systems_of(evaluation)
        speakers = {score.utterance: score.speaker for score in evaluation.scores}
        board = next((board for board in boards if board.speakers == speakers and same_input(board, systems)), None)
        if board is None:
            boards.append(board := Board(evaluation.data, speakers))
        for system in systems.values():
            board.add(system, origin)
        for example in evaluation.examples:
            if REFERENCE in example.signals:
                board.references.setdefault((example.channel, example.utterance), example.signals[REFERENCE])
    return boards


def same_input(board: Board, systems: dict[str, System]) -> bool:
    """Two corpora may use the same file names, but plain upsampling will not score the same on both."""
    return BASELINE not in board.systems or BASELINE not in systems or systems[BASELINE].agrees(board.systems[BASELINE])
