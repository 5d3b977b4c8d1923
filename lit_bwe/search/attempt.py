"""One trial as the search follows it: its scores so far, and whether it may go on."""

import json
import logging
import math
from pathlib import Path
from typing import Any

import optuna
import yaml
from optuna.trial import TrialState

from lit_bwe.errors import UserError, unknown
from lit_bwe.runs.run import read_config, read_wandb
from lit_bwe.runs.study import Outcome, log_file, new_trial_folder
from lit_bwe.search.definition import COSTS, Sweep
from lit_bwe.search.worker import Worker

log = logging.getLogger(__name__)

Ending = tuple[Outcome, str]  # with its reason
STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED}


def fit_arguments(sweep: Sweep, settings: dict[str, Any], folder: Path) -> list[str]:
    first = {"config": sweep.preset, "wandb.group": sweep.name}
    last = {"run.dir": str(folder), "run.monitor": f"val/{sweep.leading}"}
    last |= {"trainer.devices": "1", "trainer.enable_progress_bar": "false"}
    options = [*first.items(), *sweep.fit, *settings.items(), *last.items()]
    return ["fit", *(f"--{key}={value if isinstance(value, str) else json.dumps(value)}" for key, value in options)]


class Attempt:
    def __init__(self, sweep: Sweep, trial: optuna.Trial, worker: Worker, study_folder: Path) -> None:
        self.sweep, self.trial, self.worker = sweep, trial, worker
        self.folder = new_trial_folder(study_folder, trial.number)
        self.measures: dict[str, float] = {}
        self.history: list[float] = []
        self.ending: Ending | None = None

    def start(self) -> None:
        self.trial.study.sampler = self.sweep.make_sampler(self.trial.number)
        drawn, settings = self.sweep.space.draw(self.trial)
        self._store(settings=drawn, folder=self.folder.name, history=[], outcome=None)  # a retry inherits old ones
        self.worker.start(fit_arguments(self.sweep, settings, self.folder), log_file(self.folder))

    def step(self) -> bool:
        """Handles the worker's next message, and returns whether that was its last."""
        kind, *content = self.worker.receive()
        if kind in ("built", "validated"):
            self.ending = self.ending or (self._built(*content) if kind == "built" else self._validated(*content))
            self.worker.send(not self.ending)
            return False
        if kind == "finished":
            self._store(config=self._config_to_repeat(), wandb_id=(read_wandb(self.folder) or {}).get("id"))
            ending: Ending = ("complete", "") if self.history else ("failed", "it ended before its first validation")
        else:
            trained = content[1] if kind == "failed" else bool(self.measures)
            ending = "failed" if trained else "rejected", content[0]
            if trained:
                self.worker.close()  # after a CUDA error or a failed allocation, only a new process is sound
        self.finish(*self.ending or ending)
        return True

    def finish(self, outcome: Outcome, note: str = "") -> None:
        excess = self.sweep.excess(self.measures)
        broken = [name for name, amount in excess.items() if amount > 0]
        self._store(outcome=outcome, note=note, measures=self.measures, broken=broken)
        # The sampler ignores failures, but learns to avoid pruned trials that break a constraint.
        state = TrialState.PRUNED if outcome == "rejected" and broken else STATES.get(outcome, TrialState.FAIL)
        if state != TrialState.FAIL:
            # A pruned trial's guards are those of a half-trained model, which say little about its settings.
            for name, amount in excess.items():
                self.trial.set_constraint(name, amount if outcome == "complete" or name in COSTS else 0.0)
        values = [self.measures[name] for name in self.sweep.objective] if outcome == "complete" else None
        self.trial.study.tell(self.trial, values, state, skip_if_finished=True)

    def _store(self, **attributes: Any) -> None:
        for key, value in attributes.items():
            self.trial.set_user_attr(key, value)

    def _config_to_repeat(self) -> str:
        config = read_config(self.folder)
        config["wandb"]["group"] = config["trainer"]["enable_progress_bar"] = None
        config["run"]["name"] = f"{self.sweep.name}-best"
        return yaml.safe_dump(config, sort_keys=False)

    def _built(self, costs: dict[str, float]) -> Ending | None:
        self.measures = costs
        over = [name for name, amount in self.sweep.excess(costs).items() if amount > 0]
        return ("rejected", f"{over[0]} of {costs[over[0]]:.3g} is out of bounds") if over else None

    def _validated(self, scores: dict[str, float], speech: str, last: bool) -> Ending | None:
        measures, study, leading = self.measures | scores, self.trial.study, self.sweep.leading
        for name in (*self.sweep.objective, *self.sweep.constraints):
            if name not in measures:
                raise unknown("validation measure", name, sorted(measures))
            if not math.isfinite(measures[name]):
                return "failed", f"{name} could not be scored: the model diverged or is silent"
        if study.user_attrs.get("validation", speech) != speech:
            raise UserError(
                f"study {self.sweep.name} was validated on other speech or channels, so its trials would not compare: "
                "give the same --data.root and --data.valid_channels, or start another study with --name"
            )
        study.set_user_attr("validation", speech)
        self.history.append(measures[leading])
        self._store(history=self.history)
        log.info("  trial %d, validation %d: %s %.4g", self.trial.number, len(self.history), leading, self.history[-1])
        best = (max if self.sweep.objective[leading] == "max" else min)(self.history)
        if self.history.index(best) == len(self.history) - 1:
            self.measures = {name: value for name, value in measures.items() if math.isfinite(value)}
        if len(self.sweep.objective) == 1:
            self.trial.report(measures[leading], len(self.history))
            if not last and self.trial.should_prune():
                return "pruned", f"below the median at validation {len(self.history)}"
        return None
