"""One running trial as the supervisor follows it: its scores so far, and whether it may go on."""

import logging
import math
from collections.abc import Callable
from typing import Any

import optuna
from optuna.trial import TrialState

from lit_bwe.errors import UserError, unknown
from lit_bwe.runs.study import Outcome
from lit_bwe.search.definition import COSTS, Sweep
from lit_bwe.search.worker import Event

log = logging.getLogger(__name__)

STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED}


class Attempt:
    def __init__(self, sweep: Sweep, trial: optuna.Trial, reply: Callable[[bool], None]) -> None:
        self.sweep, self.trial, self.reply = sweep, trial, reply
        self.measures: dict[str, float] = {}
        self.history: list[float] = []
        self.built = False
        self.stopped: tuple[Outcome, str] | None = None

    def handle(self, event: Event) -> Outcome | None:
        """The trial's outcome, once it has one."""
        if event.kind in ("built", "validated"):
            self.stopped = self.stopped or (self._built if event.kind == "built" else self._validated)(event)
            self.reply(self.stopped is None)
            return None
        if event.kind == "failed":
            # A setting that `fit` refuses costs no training, so it does not use up the budget.
            started = event.facts.get("started", self.built)
            self.stopped = self.stopped or ("failed" if started else "rejected", event.facts["note"])
        elif not self.history:
            self.stopped = self.stopped or ("failed", "it ended before its first validation")
        outcome, note = self.stopped or ("complete", "")
        return self.finish(outcome, note=note, config=event.facts.get("config"), wandb_id=event.facts.get("wandb_id"))

    def finish(self, outcome: Outcome, **facts: Any) -> Outcome:
        excess = self.sweep.excess(self.measures)
        broken = [name for name, amount in excess.items() if amount > 0]
        for key, value in (facts | {"outcome": outcome, "measures": self.measures, "broken": broken}).items():
            self.trial.set_user_attr(key, value)
        # The sampler ignores failures, but learns to avoid pruned trials that break a constraint.
        state = TrialState.PRUNED if outcome == "rejected" and broken else STATES.get(outcome, TrialState.FAIL)
        if state != TrialState.FAIL:
            # A pruned trial's guards are those of a half-trained model, which say little about its settings.
            for name, amount in excess.items():
                self.trial.set_constraint(name, amount if outcome == "complete" or name in COSTS else 0.0)
        values = [self.measures[name] for name in self.sweep.objective] if outcome == "complete" else None
        self.trial.study.tell(self.trial, values, state)
        return outcome

    def _built(self, event: Event) -> tuple[Outcome, str] | None:
        self.built, self.measures = True, event.measures
        over = [name for name, amount in self.sweep.excess(self.measures).items() if amount > 0]
        return ("rejected", f"{over[0]} of {self.measures[over[0]]:.3g} is out of bounds") if over else None

    def _validated(self, event: Event) -> tuple[Outcome, str] | None:
        measures = self.measures | event.measures
        for name in (*self.sweep.objective, *self.sweep.constraints):
            if name not in measures:
                raise unknown("validation measure", name, sorted(measures))
            if not math.isfinite(measures[name]):
                return "failed", f"{name} could not be scored: the model diverged or is silent"
        study, speech, leading = self.trial.study, event.facts["validation"], self.sweep.leading
        if study.user_attrs.get("validation", speech) != speech:
            raise UserError(
                f"study {self.sweep.name} was validated on other speech or channels, so its trials would not compare: "
                "give the same --data.root and --data.valid_channels, or start another study with --name"
            )
        study.set_user_attr("validation", speech)
        self.history.append(measures[leading])
        self.trial.set_user_attr("history", self.history)
        log.info("  trial %d, validation %d: %s %.4g", self.trial.number, len(self.history), leading, self.history[-1])
        best = (max if self.sweep.objective[leading] == "max" else min)(self.history)
        if self.history.index(best) == len(self.history) - 1:
            self.measures = {name: value for name, value in measures.items() if math.isfinite(value)}
        if len(self.sweep.objective) == 1:
            self.trial.report(measures[leading], len(self.history))
            if not event.facts["last"] and self.trial.should_prune():
                return "pruned", f"below the median at validation {len(self.history)}"
        return None
