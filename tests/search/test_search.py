"""The supervisor against real SQLite, with workers that follow a formula. test_sweep.py trains for real."""

import math
from multiprocessing import Pipe

import pytest
import yaml

from lit_bwe.errors import UserError
from lit_bwe.files import read_csv
from lit_bwe.runs.study import Study
from lit_bwe.search import command
from lit_bwe.search.definition import load_sweep
from lit_bwe.search.worker import Event

SPACE = {"model.x": {"low": 0.0, "high": 1.0}, "model.idle": {"low": 0.0, "high": 1.0}}
SWEEP = {"preset": "amrconvnet", "objective": "pesq_nb", "trials": 4, "space": SPACE}


def grid(*values):
    return {"sampler": "grid", "space": {"model.x": {"choices": list(values)}}, "trials": len(values)}


def formula(settings):
    """PESQ is best at the second of three validations, and it, the cost and the level all rise with x."""
    x = settings["model.x"]
    if "model.typo" in settings:
        yield Event("failed", facts={"note": "unknown key model.typo"})
    go_on = yield Event("built", {"gmacs": 10 * abs(x)})
    for step, pesq in enumerate((2 + x, 3 + x, 2.5 + x), 1):
        if go_on:
            measures = {"pesq_nb": pesq if x >= 0 else math.nan, "level": x * step / 2}
            go_on = yield Event("validated", measures, {"last": step == 3, "validation": settings.get("data.root")})
    yield Event("finished", facts={"config": f"x: {x}\n"})


class FormulaWorker:
    def __init__(self, index, threads):
        self.pipe, self.far_end = Pipe()
        self.far_end.send("always ready")

    def start(self, job):
        self.events, self.reply = formula(dict(job.settings)), None

    def send(self, reply):
        self.reply = reply

    def poll(self):
        return self.events.send(self.reply)

    def close(self):
        pass


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    monkeypatch.setattr(command, "Worker", FormulaWorker)

    def run(workers=1, folder="study", **changes):
        (tmp_path / "s.yaml").write_text(yaml.safe_dump(SWEEP | changes))
        return command.run_sweep(load_sweep(str(tmp_path / "s.yaml")), tmp_path / folder, workers=workers)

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
    assert (tmp_path / "study/best.yaml").read_text() == f"x: {x}\n"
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
        ({"space": SPACE | {"model.x": {"low": 0.0, "high": 2.0}}}, "space model.x high was 1.0 and is now 2.0"),
        ({"objective": "lsd"}, "objective was maximize pesq_nb and is now minimize lsd"),
        ({"fit": {"trainer.max_steps": 9}}, "fit trainer.max_steps was unset and is now 9"),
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
