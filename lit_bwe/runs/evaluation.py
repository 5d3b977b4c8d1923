"""The folder that stores an evaluation."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from lit_bwe import audio
from lit_bwe.errors import UserError
from lit_bwe.evaluation.metrics import METRICS
from lit_bwe.evaluation.results import Evaluation, Example, ModelSummary, Score
from lit_bwe.evaluation.statistics import Interval
from lit_bwe.evaluation.table import latex, table
from lit_bwe.files import atomic, read_csv, read_json, safe_name, write_csv, write_json

FORMAT = 2
INDEX = "evaluation.json"
KEYS = ("model", "channel", "speaker", "utterance")


def save_evaluation(evaluation: Evaluation, folder: Path) -> None:
    rows = [{key: getattr(score, key) for key in (*KEYS, "seconds")} | score.values for score in evaluation.scores]
    write_csv(folder / "scores.csv", rows)
    _write_views(evaluation, folder)
    rate = evaluation.rates.output
    index = {
        "format": FORMAT,
        "data": evaluation.data,
        "rates": evaluation.rates._asdict(),
        "baseline": evaluation.baseline,
        "notes": evaluation.notes,
        "models": {label: asdict(model) for label, model in evaluation.models.items()},
        "examples": [_save_example(folder, number, each, rate) for number, each in enumerate(evaluation.examples, 1)],
    }
    write_json(folder / INDEX, index)


def load_evaluation(folder: Path) -> Evaluation:
    if not (folder / INDEX).is_file():
        raise UserError(f"{folder} is not an evaluation: it has no {INDEX}")
    index = read_json(folder / INDEX, FORMAT)
    models = {label: ModelSummary(**model) for label, model in index["models"].items()}
    rows = read_csv(path := folder / "scores.csv", [*KEYS, "seconds"])
    scores = [_parse_score(row, f"row {number} of {path}") for number, row in enumerate(rows, 2)]
    if not scores:
        raise UserError(f"{path} holds no scores")
    examples = [_load_example(folder, entry) for entry in index["examples"]]
    rates = audio.Rates(**index["rates"]) if "rates" in index else audio.NARROW_TO_WIDE
    return Evaluation(
        index["data"], models, scores, examples, rates, index.get("baseline"), notes=index.get("notes", [])
    )


def _write_views(evaluation: Evaluation, folder: Path) -> None:
    """The files that are for people, and are never read back."""
    views = {
        "summary.csv": _interval_rows(evaluation.summary()),
        "differences.csv": _interval_rows(evaluation.differences()),
        "alignment.csv": [
            {"model": label, "utterance": utterance} | alignment._asdict()
            for label, alignments in evaluation.alignments.items()
            for utterance, alignment in alignments.items()
        ],
    }
    for name, rows in views.items():
        if rows:
            write_csv(folder / name, rows)
        else:  # an earlier evaluation's would pass for this one's
            (folder / name).unlink(missing_ok=True)
    for name, render in (("table.md", table), ("table.tex", latex)):
        with atomic(folder / name) as partial:
            partial.write_text(render(evaluation) + "\n", encoding="utf-8")


def _interval_rows(groups: dict[tuple[str, str], dict[str, Interval]]) -> list[dict[str, Any]]:
    return [
        {"channel": channel, "model": model, "metric": name} | asdict(mean)
        for (channel, model), means in groups.items()
        for name, mean in means.items()
    ]


def _parse_score(row: dict[str, str], where: str) -> Score:
    model, channel, speaker, utterance = (row.pop(key) for key in KEYS)
    if not (model and channel and utterance):  # such as a spreadsheet's totals
        raise UserError(f"{where} is no utterance's score; delete it")
    if foreign := row.keys() - {"seconds", *METRICS}:  # a renamed metric would drop out of reports unnoticed
        raise UserError(f"{where} has the column {min(foreign)!r}, which is no metric; rename or delete it")
    try:
        values = {name: float(cell or "nan") for name, cell in row.items()}
    except ValueError as error:
        raise UserError(f"{where} has a score that is not a number ({error})") from error
    return Score(model, channel, speaker, utterance, values.pop("seconds"), values)


def _save_example(folder: Path, number: int, example: Example, rate: int) -> dict[str, Any]:
    name = f"examples/{number}-{safe_name(example.channel)}-{safe_name(Path(example.utterance).stem)}"
    files = {label: f"{name}/{place}-{safe_name(label)}.wav" for place, label in enumerate(example.signals)}
    for label, file in files.items():
        with atomic(folder / file) as partial:
            audio.write(partial, np.nan_to_num(example.signals[label]), rate)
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
