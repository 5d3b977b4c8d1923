"""The comparison report as one page that needs no network."""

from datetime import date
from importlib.metadata import version
from pathlib import Path

from lit_bwe.evaluation.metrics import METRICS
from lit_bwe.evaluation.results import BASELINE, REFERENCE
from lit_bwe.reports.boards import Board, build_boards
from lit_bwe.reports.numbers import costs, decimal, rounded
from lit_bwe.reports.page import write_page
from lit_bwe.reports.scoreboard import board_view, headline
from lit_bwe.reports.search_figures import measure_title, study_view
from lit_bwe.reports.sources import Sources
from lit_bwe.reports.trajectories import differing_settings, trajectories
from lit_bwe.runs.run import RunRecord
from lit_bwe.runs.study import format_setting

PENS = 10


def write_report(path: Path, sources: Sources, title: str, metric: str, examples: int) -> None:
    boards = build_boards(sources.evaluations)
    pens = choose_pens(boards, sources.runs, metric)
    write_page(
        path,
        "report.html",
        title=title,
        made=f"{date.today():%d %B %Y}, lit_bwe {version('lit-bwe')}".lstrip("0"),
        boards=[board_view(board, metric, pens, examples) for board in boards],
        runs=sources.runs,
        trajectories=trajectories(sources.runs, headline(METRICS, metric), pens),
        settings=differing_settings(sources.runs),
        studies=[study_view(study) for study in sources.studies],
        pens=pens,
        METRICS=METRICS,
        BASELINE=BASELINE,
        costs=costs,
        decimal=decimal,
        rounded=rounded,
        setting=format_setting,
        measure_title=measure_title,
    )


def choose_pens(boards: list[Board], runs: list[RunRecord], metric: str) -> dict[str, str]:
    """The colours go to the best models, and a run shares one with its best checkpoint. The rest are grey."""
    labels = [system.label for board in boards for c in board.channels for system in board.ranked(c, metric)]
    labels += [run.name for run in runs]
    checkpoints = {f"{Path(run.name).name}/best": run.name for run in runs}
    owners = {label: checkpoints.get(label, label) for label in labels if label != BASELINE}
    colours = {owner: f"pen{index}" for index, owner in enumerate(dict.fromkeys(owners.values())) if index < PENS}
    pens = {label: colours.get(owner, "other") for label, owner in owners.items()}
    return pens | {BASELINE: "input", REFERENCE: "reference"}
