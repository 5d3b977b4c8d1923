"""The same comparison as a W&B report. Its panels draw on the runs in the project; its tables are text."""

import logging
import os
from collections.abc import Iterator, Sequence
from typing import Any

import wandb
import wandb_workspaces.reports.v2 as wr

from lit_bwe.errors import UserError
from lit_bwe.evaluation.markup import markdown_table
from lit_bwe.evaluation.metrics import METRICS
from lit_bwe.reports.leaderboard import Leaderboard, System, build_leaderboards, leading_metric
from lit_bwe.reports.numbers import costs, decimal, with_rates
from lit_bwe.reports.score_figures import Cell, differences, directed, headline, score_rows
from lit_bwe.reports.sources import Sources
from lit_bwe.reports.trajectories import loss_keys, score_keys, title
from lit_bwe.runs.run import RunRecord
from lit_bwe.runs.study import Study

logger = logging.getLogger(__name__)

# Only a report that carries this is ever replaced, never someone's own of the same title.
DESCRIPTION = "Made by lit-bwe report, which replaces it when run again."
STEP = "trainer/global_step"


def publish(target: str, sources: Sources, name: str, metric: str) -> str:
    """Creates or updates the report called `name` in ENTITY/PROJECT, and returns its address."""
    entity, project = target.split("/")
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    os.environ.setdefault("WANDB_SILENT", "true")
    if os.environ.get("WANDB_MODE", "online") != "online":  # saving a report would ignore it
        raise UserError(f"--wandb uploads a report, which WANDB_MODE={os.environ['WANDB_MODE']} forbids; unset that")
    try:
        if not wandb.login(prompt=False, verify=False):
            raise UserError("--wandb needs an account; run `wandb login` first")
        report = wr.Report(project, entity=entity, title=name[:128], description=DESCRIPTION, width="fluid")
        report.blocks = list(blocks(sources, metric, entity, project))
        for existing in wandb.Api().reports(target):
            if (existing.display_name, existing.description) == (report.title, DESCRIPTION):
                report.id = existing.id
        return report.save().url
    except UserError:
        raise
    except Exception as error:  # W&B raises many kinds, bare Exception among them
        raise UserError(f"W&B did not take the report for {target}: {' '.join(str(error).split())}") from error


def blocks(sources: Sources, metric: str, entity: str, project: str) -> Iterator[Any]:
    def grid(ids: Sequence[str], panels: list[Any]) -> wr.PanelGrid:
        for place, panel in enumerate(panels):
            panel.layout = wr.Layout(x=place % 2 * 12, y=place // 2 * 8, w=12, h=8)
        return wr.PanelGrid(runsets=[wr.Runset(entity, project, filters=f"ID in {list(ids)!r}")], panels=panels)

    for leaderboard in build_leaderboards(sources.evaluations):
        yield wr.H1(f"Scores on {leaderboard.title}")
        yield from map(wr.P, leaderboard.notes)
        for channel in leaderboard.channels:
            yield wr.H2(channel)
            yield from map(wr.MarkdownBlock, tables(leaderboard, channel, metric))
    for run in sources.runs:
        if not run.wandb_id:
            logger.warning("%s did not log to W&B, so the report's panels leave it out", run.name)
    for rates, runs in sources.runs_by_rates().items():
        if tracked := [run for run in runs if run.wandb_id]:
            yield wr.H1(with_rates("Training", rates))
            yield grid([str(run.wandb_id) for run in tracked], list(run_panels(tracked, leading_metric(metric, rates))))
    for study, _ in sources.studies:
        yield wr.H1(f"Study {study.name}")
        yield wr.MarkdownBlock(markdown_table(study.table(), names=None))
        if ids := [trial.wandb_id for trial in study.trials if trial.wandb_id]:
            yield wr.P("These panels show each trial's last validation, where the study ranks by its best.")
            yield grid(ids, list(study_panels(study)))


def run_panels(runs: list[RunRecord], metric: str) -> Iterator[Any]:
    metrics = headline(METRICS, metric)
    for key in (*score_keys(runs, metrics), *loss_keys(runs)):
        yield wr.LinePlot(title=title(key), x=STEP, y=[key], log_y="loss" in key)
    logged = list(dict.fromkeys(key for run in runs for key in run.curves))
    for name in metrics:
        if keys := [key for key in logged if key.startswith((f"val/{name}/", f"val_input/{name}/"))]:
            yield wr.BarPlot(title=f"Last {METRICS[name].title} by channel", metrics=list(keys))
    for channel in (key.removeprefix("val/lsd/") for key in logged if key.startswith("val/lsd/")):
        yield wr.MediaBrowser(title=f"Spectrograms, {channel}", media_keys=[f"spectrograms/{channel}"])
    yield wr.RunComparer(diff_only=True)


def study_panels(study: Study) -> Iterator[Any]:
    key = f"val/{study.leading}"
    yield wr.LinePlot(title=title(key), x=STEP, y=[key], max_runs_to_show=len(study.trials))
    yield wr.ScatterPlot(title="History", x=wr.Metric("CreatedTimestamp"), y=key)
    yield wr.ParameterImportancePlot(with_respect_to=key)


def tables(leaderboard: Leaderboard, channel: str, metric: str) -> Iterator[str]:
    ranked, metrics = leaderboard.ranked(channel, metric), leaderboard.metrics(channel)
    rows = [
        [*texts(system, cells), *(text for _, text in costs(system.summary))]
        for system, cells in score_rows(leaderboard, ranked, channel)
    ]
    yield markdown_table([["Model", *(METRICS[name].title for name in metrics), "Weights", "GMAC/s", "Speed"], *rows])
    for anchor, pairs in differences(ranked, channel, directed(metrics)).items():
        header = [f"minus {anchor}", *(METRICS[name].title for name in directed(metrics))]
        yield markdown_table([header, *(texts(system, cells, "+") for system, cells in pairs)])


def texts(system: System, cells: list[Cell], sign: str = "") -> list[str]:
    def text(cell: Cell) -> str:
        if not (value := cell.value):
            return ""
        bounds = f"{decimal(value.low, cell.digits)}, {decimal(value.high, cell.digits)}"
        return f"{decimal(value.mean, cell.digits, sign)} ({bounds})" + f", {value.failed} failed" * bool(value.failed)

    return [system.label, *map(text, cells)]
