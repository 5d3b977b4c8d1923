"""The search against real SQLite, with workers that follow a formula. test_sweep.py trains for real."""

import math
import sqlite3
from multiprocessing import Pipe
from pathlib import Path

import optuna
import pytest
import yaml

from lit_bwe.errors import UserError
from lit_bwe.files import read_csv, read_yaml, write_json
from lit_bwe.runs.study import Study
from lit_bwe.search import search
from lit_bwe.search.definition import load_sweep
from lit_bwe.search.storage import Database

SPACE = {"model.x": {"low": 0.0, "high": 1.0}, "model.idle": {"low": 0.0, "high": 1.0}}
SWEEP = {"preset": "amrconvnet", "objective": "pesq_nb", "trials": 4, "space": SPACE}


def grid(*values):
    return {"sampler": "grid", "space": {"model.x": {"choices": list(values)}}, "trials": len(values)}


def formula(settings):
    """PESQ is best at the second of three validations, and it, the cost and the level all rise with x."""
    x = float(settings["model.x"])
    if "model.typo" in settings:
        yield "failed", "unknown key model.typo", False
    if not (yield "built", {"gmacs": 10 * abs(x)}):
        yield "failed", "the model's cost is out of bounds", False
    for step, pesq in enumerate((2 + x, 3 + x, 2.5 + x), 1):
        measures = {"pesq_nb": pesq if x >= 0 else math.nan, "level": x * step / 2}
        if not (yield "validated", measures, settings.get("data.root"), step == 3):
            break
    folder = Path(settings["run.dir"])
    write_json(folder / "run.json", {"format": 1, "wandb": None})
    (folder / "config.yaml").write_text(f"{{x: {x}, wandb: {{}}, trainer: {{}}, run: {{}}}}")
    yield ("finished",)


class FormulaWorker:
    def __init__(self, index, count):
        self.pipe, self.far_end = Pipe()
        self.far_end.send("always ready")

    def start(self, arguments, log):
        self.messages, self.reply = formula(dict(word[2:].split("=", 1) for word in arguments[1:])), None

    def send(self, reply):
        self.reply = reply

    def receive(self):
        return self.messages.send(self.reply)

    def close(self):
        pass


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    monkeypatch.setattr(search, "Worker", FormulaWorker)

    def run(workers=1, folder="study", **changes):
        (tmp_path / "s.yaml").write_text(yaml.safe_dump(SWEEP | changes))
        return search.run_sweep(load_sweep(str(tmp_path / "s.yaml")), tmp_path / folder, workers=workers)

    return run


def outcomes(study):
    return [trial.outcome for trial in study.trials]


def test_poor_trials_are_pruned_and_the_setting_that_matters_is_found(sweep, tmp_path):
    study = sweep(trials=14, workers=2)
    pruned = [trial for trial in study.trials if trial.outcome == "pruned"]
    assert len(study.trials) == 14 and pruned and all(len(trial.history) < 3 for trial in pruned)
    x = max(trial.settings["model.x"] for trial in study.trials)
    assert study.best.measures["pesq_nb"] == 3 + x
    assert list(study.importances) == ["model.x", "model.idle"]
    assert read_yaml(tmp_path / "study/best.yaml")["x"] == x
    assert read_csv(tmp_path / "study/trials.csv")[0]["trial"] == str(study.best.number)
    assert Study.load(tmp_path / "study") == study


def test_constraints_hold_at_the_best_validation_and_a_divergence_fails_alone(sweep):
    study = sweep(**grid(0.2, -0.1, 0.5, 0.7, 0.9), constraints={"gmacs": {"max": 8}, "level": {"max": 0.6}})
    assert outcomes(study) == ["complete", "failed", "complete", "complete", "rejected"]
    assert [trial.broken for trial in study.trials] == [[], [], [], ["level"], ["gmacs"]]
    assert study.best.number == 2 and study.trials[4].history == []


def test_a_trial_over_the_cost_cap_does_not_use_up_the_budget(sweep):
    study = sweep(constraints={"gmacs": {"max": 4}}, pruner="none")
    assert outcomes(study).count("complete") == 4 and "rejected" in outcomes(study)


def test_the_pareto_front_leaves_out_beaten_trials(sweep):
    space = {"model.x": {"choices": [0.1, 0.5]}}
    study = sweep(sampler="grid", space=space, objective=["pesq_nb", "gmacs"])
    assert [trial.number for trial in study.front()] == [1, 0]
    study.trials[0].measures["gmacs"] = 6
    assert [trial.number for trial in study.front()] == [1]


def test_a_resumed_study_goes_on_as_an_unbroken_one(sweep):
    assert len(sweep(trials=2).trials) == 2
    resumed, unbroken = sweep(), sweep(folder="other")
    assert [trial.settings for trial in resumed.trials] == [trial.settings for trial in unbroken.trials]
    assert len({trial.settings["model.x"] for trial in resumed.trials}) == 4
    assert sweep() == resumed


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"space": SPACE | {"model.x": {"low": 0.0, "high": 2.0}}}, "space.model.x.high was 1.0 and is now 2.0"),
        ({"objective": "lsd"}, "objective was maximize pesq_nb and is now minimize lsd"),
        ({"fit": {"trainer.max_steps": 9}}, "fit.trainer.max_steps was unset and is now 9"),
        ({"fit": {"data.root": "other"}}, "validated on other speech"),
    ],
)
def test_resuming_with_a_change_is_refused_and_loses_nothing(sweep, changes, message):
    before = sweep(trials=1)
    with pytest.raises(UserError, match=message):
        sweep(**changes)
    assert sweep(trials=1).trials[0] == before.trials[0]


def test_ctrl_c_queues_the_running_trial_for_the_next_command(sweep, monkeypatch):
    def press_ctrl_c(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(FormulaWorker, "send", press_ctrl_c)
        sweep(**grid(0.1, 0.2))
    study = sweep(**grid(0.1, 0.2))
    assert outcomes(study) == ["interrupted", "complete", "complete"]
    assert [trial.settings["model.x"] for trial in study.trials] == [0.1, 0.1, 0.2]


def test_a_mistake_stops_the_sweep_early_and_can_be_corrected(sweep):
    with pytest.raises(UserError, match="no trial can start: unknown key model.typo"):
        sweep(trials=50, fit={"model.typo": 1})
    assert outcomes(sweep(trials=2)) == ["complete", "complete"]


def test_a_misspelt_channel_in_the_objective_can_be_corrected(sweep):
    with pytest.raises(UserError, match="unknown validation measure"):
        sweep(objective="pesq_nb/amr-475")
    assert outcomes(sweep(trials=1)) == ["complete"]


def test_another_studys_folder_is_not_written_over(sweep, tmp_path):
    sweep(trials=1)
    (tmp_path / "study/study.db").unlink()
    with pytest.raises(UserError, match="holds another study"):
        sweep()


@pytest.fixture
def lock_database(tmp_path, monkeypatch):
    """Another program takes the database in the first trial, and the search does not wait for SQLite's own timeout."""
    monkeypatch.setattr(sqlite3.dbapi2, "connect", lambda path, **options: sqlite3.connect(path, 0, **options))
    send, others = FormulaWorker.send, []

    def lock(self, reply):
        if not others:
            others.append(sqlite3.connect(tmp_path / "study/study.db", check_same_thread=False))
            others[0].execute("BEGIN EXCLUSIVE")
        send(self, reply)

    monkeypatch.setattr(FormulaWorker, "send", lock)
    return others


def test_a_locked_database_is_waited_for(sweep, lock_database, monkeypatch, caplog):
    monkeypatch.setattr("time.sleep", lambda seconds: lock_database[0].close())
    assert outcomes(sweep(trials=2)) == ["complete"] * 2
    assert "waiting for the study's database: database is locked" in caplog.text


def test_a_database_that_stays_away_stops_the_sweep_and_the_trial_is_repeated(sweep, lock_database, monkeypatch):
    monkeypatch.setattr(Database, "patience_seconds", 0)
    with pytest.raises(UserError, match="database failed: database is locked"):
        sweep(trials=1)
    lock_database[0].close()
    study = sweep(trials=1, heartbeat_seconds=1)
    assert outcomes(study) == ["interrupted", "complete"] and study.trials[0].settings == study.trials[1].settings


def test_a_trial_that_was_lost_before_its_first_heartbeat_does_not_hold_the_sweep_up(sweep, tmp_path):
    sweep(trials=1)
    optuna.load_study(study_name="s", storage=f"sqlite:///{tmp_path}/study/study.db").ask()
    assert outcomes(sweep(trials=2, heartbeat_seconds=1)) == ["complete", "interrupted", "complete"]
