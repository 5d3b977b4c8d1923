"""The comparison report as one page that needs no network."""

from datetime import date
from importlib.metadata import version
from pathlib import Path

from lit_bwe.evaluation.metrics import METRICS
from lit_bwe.evaluation.results import BASELINE, REFERENCE
from lit_bwe.reports.leaderboard import Leaderboard, build_leaderboards, leading_metric
from lit_bwe.reports.numbers import costs, decimal, rounded, with_rates
from lit_bwe.reports.page import write_page
from lit_bwe.reports.score_figures import headline, scores_view
from lit_bwe.reports.search_figures import measure_title, study_view
from lit_bwe.reports.sources import Sources
from lit_bwe.reports.trajectories import differing_settings, trajectories
from lit_bwe.runs.study import format_setting

COLOURS = 10


def write_report(path: Path, sources: Sources, title: str, metric: str, examples: int) -> None:
    leaderboards = build_leaderboards(sources.evaluations)
    colours = choose_colours(leaderboards, sources, metric)
    write_page(
        path,
        "report.html",
        title=title,
        made=f"{date.today():%d %B %Y}, lit_bwe {version('lit-bwe')}".lstrip("0"),
        leaderboards=[scores_view(leaderboard, metric, colours, examples) for leaderboard in leaderboards],
        runs=sources.runs,
        trajectories={
            with_rates("Trajectories", rates): trajectories(
                runs, headline(METRICS, leading_metric(metric, rates)), colours
            )
            for rates, runs in sources.runs_by_rates().items()
        },
        settings=differing_settings(sources.runs),
        studies=[study_view(study, names, colours) for study, names in sources.studies],
        colours=colours,
        METRICS=METRICS,
        BASELINE=BASELINE,
        costs=costs,
        decimal=decimal,
        rounded=rounded,
        setting=format_setting,
        measure_title=measure_title,
    )


def choose_colours(leaderboards: list[Leaderboard], sources: Sources, metric: str) -> dict[str, str]:
    """Each study's best trial gets a colour, and then the best models do. The rest are grey."""
    labels = [names[study.best.number] for study, names in sources.studies if study.best]
    for leaderboard in leaderboards:
        labels += [system.label for channel in leaderboard.channels for system in leaderboard.ranked(channel, metric)]
    labels += [run.name for run in sources.runs]
    models = dict.fromkeys(label for label in labels if label != BASELINE)
    colours = {label: f"colour{place}" if place < COLOURS else "other" for place, label in enumerate(models)}
    return colours | {BASELINE: "input", REFERENCE: "reference"}
