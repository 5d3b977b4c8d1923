"""The search's loop: hand out trials, follow them, and keep the study's folder up to date."""

import logging
import time
import warnings
from contextlib import suppress
from multiprocessing.connection import wait
from pathlib import Path

import optuna
from optuna.exceptions import ExperimentalWarning, UpdateFinishedTrialError
from optuna.storages import RetryHeartbeatStaleTrialCallback
from optuna.trial import FrozenTrial, TrialState

from lit_bwe.errors import UserError
from lit_bwe.runs.study import FILE, LOGS, Study
from lit_bwe.search.attempt import Attempt
from lit_bwe.search.definition import Sweep
from lit_bwe.search.record import outcome, save_record
from lit_bwe.search.storage import Database, database_url, open_study
from lit_bwe.search.worker import Worker

log = logging.getLogger(__name__)

SAME_MISTAKE_LIMIT = 3
REJECTION_LIMIT = 100


def run_sweep(sweep: Sweep, folder: Path, storage: str | None = None, workers: int = 1) -> Study:
    url = database_url(storage, folder)
    folder.mkdir(parents=True, exist_ok=True)
    earlier = Study.load(folder) if (folder / FILE).exists() else None
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=ExperimentalWarning), open_study(sweep, url) as opened:
        warnings.filterwarnings("ignore", "Heartbeat of storage")  # `Search` sends the heartbeats itself
        if earlier and earlier.scored() and earlier.id != opened[0].user_attrs["id"]:
            raise UserError(f"{folder} holds another study ({earlier.name}): give its --storage, or another -o")
        return Search(sweep, *opened, folder).run([Worker(index, workers) for index in range(workers)])


class Search:
    def __init__(self, sweep: Sweep, study: optuna.Study, database: Database, folder: Path) -> None:
        self.sweep, self.study, self.database, self.folder = sweep, study, database, folder
        self.study.pruner, self.budget = sweep.make_pruner(), sweep.trials or len(sweep.grid)
        log.info("study %s: %d trials, in %s (each trial's output is in %s/)", sweep.name, self.budget, folder, LOGS)
        self.active: dict[Worker, Attempt] = {}
        self.seen: set[int] = set()
        self.ended: dict[int, str | None] = {}  # for each trial of this command, why it was rejected

    def run(self, workers: list[Worker]) -> Study:
        deadline = time.monotonic() + 3600 * self.sweep.hours
        try:
            while True:
                self._check_heartbeats()
                in_time = time.monotonic() < deadline
                for worker in workers:
                    if in_time and worker not in self.active and (trial := self._ask()):
                        self.active[worker] = Attempt(self.sweep, trial, worker, self.folder)
                        self.active[worker].start()
                if self.active:
                    ready = wait([worker.pipe for worker in self.active], self.sweep.heartbeat_seconds)
                    for worker in [worker for worker in self.active if worker.pipe in ready]:
                        self._follow(worker)
                elif in_time and self._trials(TrialState.RUNNING, TrialState.WAITING):
                    time.sleep(1)  # so that someone is left to repeat another machine's trial if it dies
                else:
                    break
        finally:
            for worker in workers:
                worker.close()
            self._queue_unfinished()
        return save_record(self.sweep, self.study, self.folder)

    def _trials(self, *states: TrialState) -> list[FrozenTrial]:
        return self.study.get_trials(deepcopy=False, states=states or None)

    def _check_heartbeats(self) -> None:
        for attempt in self.active.values():
            self.database.record_heartbeat(attempt.trial._trial_id)
        optuna.storages.fail_stale_trials(self.study)
        for trial in self._trials(TrialState.RUNNING):
            if trial.number not in self.seen:  # one that was lost before its first heartbeat would never count as dead
                self.seen.add(trial.number)
                self.database.record_heartbeat(trial._trial_id)

    def _ask(self) -> optuna.Trial | None:
        if not self._trials(TrialState.WAITING):
            spent = [trial for trial in self._trials() if outcome(trial) not in ("rejected", "interrupted")]
            if len(spent) >= self.budget:
                return None
            if grid := self.sweep.grid:
                taken = [trial.params for trial in spent + [t for t in self._trials() if t.number in self.ended]]
                if not (left := [point for point in grid if point not in taken]):
                    return None
                self.study.enqueue_trial(left[0])
        return self.study.ask()

    def _follow(self, worker: Worker) -> None:
        number = self.active[worker].trial.number
        try:
            if not self.active[worker].step():
                return
        except UpdateFinishedTrialError:
            log.warning("trial %d missed its heartbeats and was handed to another worker", number)
            worker.close()
        del self.active[worker]
        record = save_record(self.sweep, self.study, self.folder)
        trial = record.trials[number]
        scores = [f"{name} {trial.measures[name]:.4g}" for name in record.objective if name in trial.measures]
        details = "; ".join(filter(None, [*scores, trial.remark, "best so far" if trial == record.best else ""]))
        log.info("trial %d %s in %.0f s: %s", number, trial.outcome, trial.seconds or 0, details)

        self.ended[number] = trial.note if trial.outcome == "rejected" else None
        reasons = list(self.ended.values())
        if None not in reasons and not trial.broken and reasons.count(trial.note) >= SAME_MISTAKE_LIMIT:
            raise UserError(f"no trial can start: {trial.note}")
        if len(reasons) >= REJECTION_LIMIT and None not in reasons[-REJECTION_LIMIT:]:
            raise UserError(f"{REJECTION_LIMIT} trials in a row were rejected, so narrow the space: {trial.note}")

    def _queue_unfinished(self) -> None:
        """For the next command to repeat. If the database is away, their heartbeats will show that they died."""
        self.database.patience_seconds = 0
        for attempt in self.active.values():
            with suppress(UpdateFinishedTrialError):
                attempt.finish("interrupted")
                RetryHeartbeatStaleTrialCallback()(self.study, self.study.trials[attempt.trial.number])
            save_record(self.sweep, self.study, self.folder)
