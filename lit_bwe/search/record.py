"""Reads what a study found from its database."""

import warnings
from collections import Counter
from pathlib import Path

import optuna
from optuna.importance import PedAnovaImportanceEvaluator, get_param_importances
from optuna.trial import FrozenTrial, TrialState

from lit_bwe.runs.study import Outcome, Study, Trial
from lit_bwe.search.definition import Sweep

TRIALS_FOR_IMPORTANCES = 8


def outcome(trial: FrozenTrial) -> Outcome:
    if not trial.state.is_finished():
        return "running" if trial.state == TrialState.RUNNING else "waiting"
    return trial.user_attrs.get("outcome") or "interrupted"


def describe(trial: FrozenTrial) -> Trial:
    state = outcome(trial)
    kept = ["settings"] if state == "waiting" else ["settings", "history", "folder"]
    if state not in ("waiting", "running", "interrupted"):
        kept += ["measures", "broken", "note", "wandb_id"]
    stored = {key: trial.user_attrs[key] for key in kept if key in trial.user_attrs}
    return Trial(trial.number, state, seconds=trial.duration.total_seconds() if trial.duration else None, **stored)


def importances(record: Study, trials: list[FrozenTrial]) -> dict[str, float]:
    """PED-ANOVA of the best quarter, summed over a list's layers. Pruned trials count: they show what is poor."""
    scored = record.scored()
    if len(scored) < TRIALS_FOR_IMPORTANCES:
        return {}
    study = optuna.create_study(direction="maximize")
    for trial in scored:
        drawn, merit = trials[trial.number], record.merit(trial, record.leading)
        study.add_trial(optuna.create_trial(params=drawn.params, distributions=drawn.distributions, value=merit))
    with warnings.catch_warnings(action="ignore"):  # about layers that few trials have
        shares = get_param_importances(study, evaluator=PedAnovaImportanceEvaluator(target_quantile=0.25))
    total: Counter[str] = Counter()
    for name, share in shares.items():
        total.update({name.partition("[")[0]: float(share)})
    return dict(total.most_common())


def save_record(sweep: Sweep, study: optuna.Study, folder: Path) -> Study:
    trials = study.get_trials(deepcopy=False)
    record = Study(sweep.name, study.user_attrs["id"], sweep.objective, [describe(trial) for trial in trials], {})
    record.importances.update(importances(record, trials))
    # The config comes from the database, since the best trial may have run on another machine.
    best_config = trials[record.best.number].user_attrs["config"] if record.best else None
    record.save(folder, sweep.constraints, best_config)
    return record
