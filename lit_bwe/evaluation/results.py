"""An evaluation's results, and the folder that stores them."""

import math
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import soundfile

from lit_bwe import audio
from lit_bwe.errors import UserError
from lit_bwe.evaluation.statistics import Interval, interval
from lit_bwe.files import atomic, read_csv, read_json, safe_name, write_csv, write_json

FORMAT = 1
INDEX = "evaluation.json"
BASELINE = "upsample"  # the model whose output is the input at 16 kHz
REFERENCE = "reference"
KEYS = ("model", "channel", "speaker", "utterance")


@dataclass(frozen=True)
class Score:
    """One utterance through one channel and one model. `values` has NaN where a metric failed."""

    model: str
    channel: str
    speaker: str
    utterance: str
    seconds: float
    values: dict[str, float]

    @property
    def failed(self) -> bool:
        return any(map(math.isnan, self.values.values()))


@dataclass(frozen=True)
class ModelFacts:
    """`speed` is in seconds of audio per second of one core, measured while scoring. None means unknown."""

    source: str
    parameters: int | None = None
    macs_per_second: float | None = None
    speed: float | None = None


@dataclass(frozen=True)
class Example:
    """16 kHz audio of one utterance, under `REFERENCE` and under each model's label."""

    channel: str
    utterance: str
    signals: dict[str, np.ndarray]


@dataclass
class Evaluation:
    data: str
    models: dict[str, ModelFacts]
    scores: list[Score]
    examples: list[Example] = field(default_factory=list)

    @property
    def channels(self) -> list[str]:
        return list(dict.fromkeys(score.channel for score in self.scores))

    @property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys(name for score in self.scores for name in score.values))

    def groups(self) -> dict[tuple[str, str], list[Score]]:
        """The scores of each (channel, model)."""
        groups = defaultdict(list)
        for score in self.scores:
            groups[score.channel, score.model].append(score)
        return dict(groups)

    def summary(self) -> dict[tuple[str, str], dict[str, Interval]]:
        """Each metric's mean over utterances, for each (channel, model)."""
        return {
            key: {name: interval(score.values[name] for score in scores) for name in scores[0].values}
            for key, scores in self.groups().items()
        }

    def save(self, folder: Path) -> None:
        rows = [{key: getattr(score, key) for key in (*KEYS, "seconds")} | score.values for score in self.scores]
        write_csv(folder / "scores.csv", rows)
        summary = [
            {"channel": channel, "model": model, "metric": name} | asdict(mean)
            for (channel, model), means in self.summary().items()
            for name, mean in means.items()
        ]
        write_csv(folder / "summary.csv", summary)
        examples = [_save_example(folder, number, example) for number, example in enumerate(self.examples, 1)]
        models = {label: asdict(facts) for label, facts in self.models.items()}
        write_json(folder / INDEX, {"format": FORMAT, "data": self.data, "models": models, "examples": examples})

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not (folder / INDEX).is_file():
            raise UserError(f"{folder} is not an evaluation: it has no {INDEX}")
        index = read_json(folder / INDEX, FORMAT)
        models = {label: ModelFacts(**facts) for label, facts in index["models"].items()}
        rows = read_csv(folder / "scores.csv", [*KEYS, "seconds"])
        for number, row in enumerate(rows, 2):
            if not (row["model"] and row["channel"] and row["utterance"]):  # such as a spreadsheet's totals
                raise UserError(f"row {number} of {folder / 'scores.csv'} is no utterance's score; delete it")
        try:
            scores = [_parse_score(row) for row in rows]
        except ValueError as error:
            raise UserError(f"{folder / 'scores.csv'} has a score that is not a number ({error})") from error
        return cls(index["data"], models, scores, [_load_example(folder, entry) for entry in index["examples"]])


def _parse_score(row: dict[str, str]) -> Score:
    model, channel, speaker, utterance = (row.pop(key) for key in KEYS)
    values = {name: float(cell) if cell else math.nan for name, cell in row.items()}
    return Score(model, channel, speaker, utterance, values.pop("seconds"), values)


def _save_example(folder: Path, number: int, example: Example) -> dict[str, Any]:
    name = f"examples/{number}-{safe_name(example.channel)}-{safe_name(Path(example.utterance).stem)}"
    files = {label: f"{name}/{place}-{safe_name(label)}.wav" for place, label in enumerate(example.signals)}
    for label, file in files.items():
        with atomic(folder / file) as partial:
            audio.write(partial, np.nan_to_num(example.signals[label]), audio.WIDE_RATE)
    return {"channel": example.channel, "utterance": example.utterance, "files": files}


def _load_example(folder: Path, entry: dict[str, Any]) -> Example:
    paths = {label: folder / file for label, file in entry["files"].items()}
    if not all(path.resolve().is_relative_to(folder.resolve()) for path in paths.values()):
        raise UserError(f"{folder / INDEX} names audio outside its own folder")  # a report would embed it
    try:
        signals = {label: soundfile.read(path, dtype="float32")[0] for label, path in paths.items()}
    except soundfile.LibsndfileError as error:
        raise UserError(f"an audio example of {folder} is missing or damaged ({error})") from error
    return Example(entry["channel"], entry["utterance"], signals)
