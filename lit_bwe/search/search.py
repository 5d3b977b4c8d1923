"""The supervisor's loop: hand out trials, follow them, and keep the study's folder up to date."""

import itertools
import logging
import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import optuna
from optuna.storages import RDBStorage, RetryHeartbeatStaleTrialCallback
from optuna.trial import FrozenTrial, TrialState

from lit_bwe.errors import UserError
from lit_bwe.runs.study import Study, Trial
from lit_bwe.search.attempt import Attempt
from lit_bwe.search.definition import Sweep
from lit_bwe.search.record import outcome, save_record
from lit_bwe.search.worker import Job, Worker

log = logging.getLogger(__name__)

SAME_MISTAKE_LIMIT = 3
REJECTION_LIMIT = 100


class Search:
    def __init__(self, sweep: Sweep, study: optuna.Study, storage: RDBStorage, folder: Path) -> None:
        self.sweep, self.study, self.storage, self.folder = sweep, study, storage, folder
        self.study.pruner = sweep.pruner()
        self.active: dict[Worker, Attempt] = {}
        self.started: list[int] = []
        self.rejections: list[str] = []
        self.anything_trained = False

    def run(self, workers: Sequence[Worker], on_trial: Callable[[Study, Trial], None]) -> Study:
        deadline = time.monotonic() + 3600 * (self.sweep.hours or math.inf)
        next_heartbeat = 0.0
        try:
            while True:
                if time.monotonic() >= next_heartbeat:
                    next_heartbeat = time.monotonic() + self.sweep.heartbeat_seconds
                    for attempt in self.active.values():
                        self._heartbeat(attempt.trial)
                    optuna.storages.fail_stale_trials(self.study)
                in_time = time.monotonic() < deadline
                for worker in workers:
                    if in_time and worker not in self.active and (trial := self._ask()):
                        self._start(worker, trial)
                # Trials of other machines are waited for, so that someone is left to retry them if they die.
                if not self.active and not (in_time and self._trials(TrialState.RUNNING, TrialState.WAITING)):
                    break
                Worker.wait(list(self.active), 0.5)
                for worker in list(self.active):
                    self._follow(worker, on_trial)
        finally:
            self._shut_down(workers)
        return save_record(self.sweep, self.study, self.folder)

    def _trials(self, *states: TrialState) -> list[FrozenTrial]:
        return self.study.get_trials(deepcopy=False, states=states or None)

    def _heartbeat(self, trial: optuna.Trial) -> None:
        study_id = self.storage.get_study_id_from_name(self.study.study_name)
        self.storage.record_heartbeat(self.storage.get_trial_id_from_study_id_trial_number(study_id, trial.number))

    def _ask(self) -> optuna.Trial | None:
        if not self._trials(TrialState.WAITING):
            spent = [trial for trial in self._trials() if outcome(trial) not in ("rejected", "interrupted")]
            if len(spent) >= self.sweep.trials:
                return None
            if self.sweep.sampler_name == "grid":
                tried = spent + [trial for trial in self._trials() if trial.number in self.started]
                taken = [trial.params for trial in tried]
                if not (left := [point for point in self.sweep.space.grid() if point not in taken]):
                    return None
                self.study.enqueue_trial(left[0])
        trial = self.study.ask()
        self._heartbeat(trial)
        # Seeded by the trial's number, machines never draw the same settings and a resumed study goes on as it would.
        self.study.sampler = self.sweep.sampler(trial.number)
        return trial

    def _start(self, worker: Worker, trial: optuna.Trial) -> None:
        self.active[worker] = Attempt(self.sweep, trial, worker.send)
        self.started.append(trial.number)
        drawn, settings = self.sweep.space.draw(trial)
        names = (f"trial-{trial.number:03d}" + (f"-{n}" if n > 1 else "") for n in itertools.count(1))
        name = next(name for name in names if not (self.folder / name).exists())
        # A retry inherits the attributes of the trial that it repeats.
        fresh: dict[str, object] = {"settings": drawn, "folder": name, "history": [], "outcome": None}
        for key, value in fresh.items():
            trial.set_user_attr(key, value)
        arguments = [*self.sweep.fit, *settings.items()]
        worker.start(Job(self.sweep.preset, arguments, self.folder / name, self.sweep.name, self.sweep.leading))

    def _follow(self, worker: Worker, on_trial: Callable[[Study, Trial], None]) -> None:
        attempt = self.active[worker]
        try:
            if not (event := worker.poll()) or not attempt.handle(event):
                return
        except optuna.exceptions.UpdateFinishedTrialError:
            log.warning("Trial %d missed its heartbeats and was handed to another worker", attempt.trial.number)
            worker.close()
        del self.active[worker]
        record = save_record(self.sweep, self.study, self.folder)
        trial = record.trials[attempt.trial.number]
        on_trial(record, trial)
        self.anything_trained |= trial.outcome != "rejected"
        self.rejections = [*self.rejections, trial.note] if trial.outcome == "rejected" else []
        if not (self.anything_trained or trial.broken) and self.rejections.count(trial.note) >= SAME_MISTAKE_LIMIT:
            raise UserError(f"no trial can start: {trial.note}")
        if len(self.rejections) >= REJECTION_LIMIT:
            raise UserError(f"{REJECTION_LIMIT} trials in a row were rejected, so narrow the space: {trial.note}")

    def _shut_down(self, workers: Sequence[Worker]) -> None:
        """Whatever is still running is queued for the next command to repeat."""
        for worker in workers:
            worker.close()
        running = {trial.number for trial in self._trials(TrialState.RUNNING)}
        for attempt in self.active.values():
            if attempt.trial.number in running:
                attempt.finish("interrupted")
                RetryHeartbeatStaleTrialCallback()(self.study, self.study.trials[attempt.trial.number])
        if self.active:
            save_record(self.sweep, self.study, self.folder)
