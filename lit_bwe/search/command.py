"""Runs a sweep from its definition to its closing table."""

import logging
import sys
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import optuna
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from lit_bwe.errors import UserError
from lit_bwe.progress import cores
from lit_bwe.runs.study import FILE, Study, Trial
from lit_bwe.search.definition import Sweep
from lit_bwe.search.search import Search
from lit_bwe.search.storage import database_errors, database_url, open_study
from lit_bwe.search.worker import Worker

log = logging.getLogger(__name__)

TABLE_ROWS = 20


def announce(study: Study, trial: Trial) -> None:
    scores = [f"{name} {trial.measures[name]:.4g}" for name in study.objective if name in trial.measures]
    remarks = [*scores, trial.remark, "best so far" if trial == study.best else ""]
    details = "; ".join(filter(None, remarks))
    log.info("trial %d %s in %.0f s: %s", trial.number, trial.outcome, trial.seconds or 0, details)


def run_sweep(
    sweep: Sweep,
    folder: Path,
    storage: str | None = None,
    workers: int = 1,
    on_trial: Callable[[Study, Trial], None] = announce,
) -> Study:
    url = database_url(storage, folder)
    folder.mkdir(parents=True, exist_ok=True)
    earlier = Study.load(folder) if (folder / FILE).exists() else None
    with ExitStack() as stack:
        stack.callback(optuna.logging.set_verbosity, optuna.logging.get_verbosity())
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        stack.enter_context(warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning))
        warnings.filterwarnings("ignore", "Heartbeat of storage")  # `Search` sends the heartbeats itself
        stack.enter_context(database_errors())
        study, database = open_study(sweep, url)
        stack.callback(database.engine.dispose)
        if earlier and earlier.scored() and earlier.id != study.user_attrs["id"]:
            raise UserError(f"{folder} holds another study ({earlier.name}): give its --storage, or another -o")
        log.info("study %s: %d trials, in %s (each trial's output is in logs/)", sweep.name, sweep.trials, folder)
        pool = [Worker(index, max(1, cores() // workers)) for index in range(workers)]
        return Search(sweep, study, database, folder).run(pool, on_trial)


def print_summary(study: Study) -> None:
    header, *rows = study.table()
    numbers = (Column(Text(title), justify="right", no_wrap=True) for title in header[:-2])
    table = Table(*numbers, *(Column(title, overflow="fold") for title in header[-2:]), box=None, pad_edge=False)
    for row in rows[:TABLE_ROWS]:
        table.add_row(*map(Text, row))
    Console(width=None if sys.stdout.isatty() else 240).print(table)
    if len(rows) > TABLE_ROWS:
        print(f"and {len(rows) - TABLE_ROWS} more in trials.csv")
