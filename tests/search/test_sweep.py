"""Sweeps that train for real, in real worker processes."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import optuna
import pytest
import yaml

from lit_bwe import audio, plugins
from lit_bwe.cli.main import main
from lit_bwe.files import read_csv, read_json, read_yaml
from lit_bwe.runs.evaluation import load_evaluation
from lit_bwe.runs.study import Study
from lit_bwe.search import worker
from lit_bwe.search.attempt import fit_arguments
from lit_bwe.search.definition import load_sweep
from lit_bwe.training import cli

PASSWORD = "s3cret-of-the-database"
UNTRACKED = {"wandb.mode": "disabled"}
TINY = {
    "data.valid_channels": "clean",
    "data.valid_utterances": 1,
    "data.batch_size": 1,
    "data.batches_per_epoch": 2,
    "model.kernels": [5],
    "model.warmup_steps": 0,
    "model.perceptual_weight": 0,
    "trainer.max_steps": 4,
}


def write_sweep(path, **keys):
    path.write_text(
        yaml.safe_dump({"preset": "amrconvnet-small", "objective": "lsd", "sampler": "grid"} | keys, sort_keys=False)
    )
    return str(path)


def test_each_trial_is_a_run_and_best_yaml_repeats_the_best(demo_study, tmp_path, monkeypatch):
    study = Study.load(demo_study)
    assert [trial.outcome for trial in study.trials] == ["complete"] * 3
    runs = [demo_study / trial.folder for trial in study.trials]
    assert len({read_json(run / "run.json", 1)["wandb"]["id"] for run in runs}) == 3
    for run, trial in zip(runs, study.trials, strict=True):
        config = read_yaml(run / "config.yaml")
        assert config["wandb"]["group"] == "demo" and (run / "checkpoints/best.ckpt").is_file()
        assert config["model"]["init_args"]["filters"] == trial.settings["model.filters"]

    monkeypatch.chdir(tmp_path)
    assert main(["fit", "--config", str(demo_study / "best.yaml")]) == 0
    (metrics,) = tmp_path.glob("runs/demo-best-*/metrics.csv")
    scores = [float(row["val/pesq_nb"]) for row in read_csv(metrics) if row["val/pesq_nb"]]
    assert scores == pytest.approx(study.best.history, abs=0.01)


@pytest.mark.parametrize("name", ["amrconvnet", "amrconvnet-short", "cqt-abe", "wideline", "loss-ablation"])
def test_fit_accepts_what_a_shipped_sweep_draws(name, tmp_path):
    class Built(Exception):
        pass

    def stop(module, data):
        raise Built

    sweep = load_sweep(name)
    settings = sweep.space.draw(optuna.create_study(sampler=sweep.make_sampler(0)).ask())[1]
    with pytest.raises(Built):
        cli.run(fit_arguments(sweep, settings, tmp_path / "run"), before_fit=stop)


def test_trials_that_are_killed_diverge_or_cost_too_much_fail_alone(tmp_path, monkeypatch):
    kinds = {
        "killed": {"model.filters": [4]},
        "diverges": {"model.filters": [4], "model.lr": 1e30},
        "costly": {"model.filters": [512]},
        "invalid": {"model.filters": [4, 4]},
        "fine": {"model.filters": [4]},
    }
    write_sweep(tmp_path / "s.yaml", fit=TINY, space={"kind": {"choices": kinds}}, constraints={"gmacs": {"max": 1}})
    send = worker.Worker.send

    def kill_once(self, message):
        """As the kernel does when memory runs out."""
        send(self, message)
        if message is True:
            monkeypatch.setattr(worker.Worker, "send", send)
            self.process.kill()

    monkeypatch.setattr(worker.Worker, "send", kill_once)
    assert main(["sweep", str(tmp_path / "s.yaml"), "-o", str(tmp_path / "study")]) == 0
    trials = Study.load(tmp_path / "study").trials
    assert [trial.outcome for trial in trials] == ["failed", "failed", "rejected", "rejected", "complete"]
    for trial, cause in zip(trials, ["SIGKILL", "the loss is", "out of bounds", "each layer", ""], strict=True):
        assert cause in trial.note
    assert not (tmp_path / "study/trial-002").exists()


PLUGIN = """
from fullband import FullbandModel
from lit_bwe import GradientModule
from lit_bwe.losses import Loss

class Composed(GradientModule):
    def __init__(self, losses: dict[str, Loss]):
        super().__init__(FullbandModel(16000, 48000, 4), 0.03, losses=losses)
"""


def test_a_plugin_file_at_other_rates_is_searched_over_its_losses(demo, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples/plugin_file")
    monkeypatch.setenv(plugins.VARIABLE, "[]")
    for path in demo.glob("*/*/02.flac"):  # noise that follows the speech gives it a band above 8 kHz
        speech, target = audio.read_mono(path, 48000)[:48000], "speech" / path.relative_to(demo)
        target.parent.mkdir(parents=True)
        audio.write(target, speech * np.random.default_rng(0).uniform(0.2, 0.8, len(speech)), 48000)
    Path("composed.py").write_text(PLUGIN)
    losses = {"time": {"class_path": "lit_bwe.losses.Waveform"}, "mel": {"class_path": "lit_bwe.losses.Mel"}}
    model = {"class_path": "composed.Composed", "init_args": {"losses": losses}}
    Path("c.yaml").write_text(yaml.safe_dump({"model": model, "data": {"root": "speech", "channels": "clean"}}))
    fit = {key: value for key, value in TINY.items() if not key.startswith("model.")} | UNTRACKED
    space = {"model.losses.mel.weight": {"choices": [0, 5]}}
    sweep = write_sweep(Path("s.yaml"), preset="c.yaml", fit=fit, space=space)
    try:
        assert main(["sweep", sweep, "--plugin", "composed.py", "-o", "study"]) == 0
    finally:
        sys.modules.pop("composed", None)

    study = Study.load(Path("study"))
    for trial, weight in zip(study.trials, (0, 5), strict=True):
        scores = trial.measures
        assert scores["loss"] == pytest.approx(scores["loss_time"] + weight * scores["loss_mel"], rel=1e-4)
        assert load_evaluation(Path("study", trial.folder, "validation")).rates == (16000, 48000)
    assert f"--plugin={tmp_path / 'composed.py'}" in capsys.readouterr().out


def test_workers_take_cores_of_their_own(monkeypatch):
    shares = []
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(worker, "cores", lambda: 7)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: set(range(2, 9)), raising=False)
    monkeypatch.setattr(os, "sched_setaffinity", lambda process, cores: shares.append(cores), raising=False)
    for index in range(3):
        worker.take_share(index, 3)
    assert shares == [[2, 5, 8], [3, 6], [4, 7]] and os.environ["OMP_NUM_THREADS"] == "2"


@pytest.fixture
def postgres():
    """A server of its own on loopback, which asks for a password. PostgreSQL refuses to run as root."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not initdb:
        pytest.skip("needs a PostgreSQL server's initdb")
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:

        def run(program, *arguments):
            subprocess.run(
                [Path(initdb).with_name(program), "-D", "data", *arguments], cwd=folder, user=user, check=True
            )

        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
        run("initdb", "--no-sync", "-U", "sweeper", "-A", "scram-sha-256", "--pwfile", "password")
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        server = SimpleNamespace(
            url=f"postgresql://sweeper:{PASSWORD}@127.0.0.1:{port}/postgres",
            start=lambda: run("pg_ctl", "-w", "-l", "log", "-o", f"-p {port} -h 127.0.0.1 -k {folder} -F", "start"),
            stop=lambda: run("pg_ctl", "-m", "immediate", "stop"),
        )
        server.start()
        yield server
        server.stop()


def test_a_sweep_outlasts_a_restart_of_its_database(postgres, tmp_path, monkeypatch, capsys):
    """The server is away for longer than three heartbeats, and another machine's trial must not count as dead."""
    space = {"model.filters": {"choices": [[2], [4]]}}
    sweep = write_sweep(tmp_path / "s.yaml", fit=TINY | UNTRACKED, space=space, heartbeat_seconds=1)
    send, restart, elsewhere = worker.Worker.send, threading.Timer(5, postgres.start), []

    def stop_the_server_once(self, message):
        send(self, message)
        if message is True and not restart.ident:
            storage = optuna.storages.RDBStorage(postgres.url.replace("://", "+psycopg://"), {"pool_pre_ping": True})
            elsewhere.append(optuna.load_study(study_name="s", storage=storage).ask())
            storage.record_heartbeat(elsewhere[0]._trial_id)
            postgres.stop()
            restart.start()
        elif message is True and elsewhere:
            trial = elsewhere.pop()
            trial.set_user_attr("outcome", "rejected")  # which raises if it was taken for dead
            trial.study.tell(trial, state=optuna.trial.TrialState.FAIL)

    monkeypatch.setattr(worker.Worker, "send", stop_the_server_once)
    assert main(["sweep", sweep, "--storage", postgres.url, "-o", str(tmp_path / "study")]) == 0
    assert [trial.outcome for trial in Study.load(tmp_path / "study").trials] == ["complete", "rejected", "complete"]
    printed = capsys.readouterr().err
    assert "waiting for the study's database" in printed and PASSWORD not in printed


def test_two_machines_share_a_study_and_a_killed_ones_trial_is_retried(postgres, tmp_path, capsys):
    space = {"model.filters": {"length": 1, "low": 2, "high": 30}}
    sweep = write_sweep(
        tmp_path / "s.yaml", fit=TINY, space=space, sampler="random", pruner="none", heartbeat_seconds=2
    )
    # The survivor's first trial waits to open its log, so that it cannot use up the budget before the kill.
    gates = [tmp_path / f"survivor/logs/trial-00{number}.log" for number in range(4)]
    gates[0].parent.mkdir(parents=True)
    for gate in gates:
        os.mkfifo(gate)
    machines, opened = {}, []
    for name in ("victim", "survivor"):
        command = [sys.executable, "-m", "lit_bwe", "sweep", sweep, "--trials", "4", "-o", tmp_path / name]
        with (tmp_path / f"{name}.txt").open("w") as output:
            machines[name] = subprocess.Popen([*command, "--storage", postgres.url], stdout=output, stderr=output)
    try:
        while len(list(tmp_path.glob("victim/trial-*/run.json"))) < 2:
            assert machines["victim"].poll() is None, (tmp_path / "victim.txt").read_text()
            time.sleep(0.01)
        machines["victim"].send_signal(signal.SIGKILL)
        opened += [os.open(gate, os.O_RDWR) for gate in gates]
        (finished,) = [
            t
            for t in Study.load(tmp_path / "victim").trials
            if t.eligible and (tmp_path / "victim" / t.folder).exists()
        ]
        assert machines["survivor"].wait(180) == 0
    finally:
        for machine in machines.values():
            machine.kill()
            machine.wait()
        for gate in opened:
            os.close(gate)

    trials = Study.load(tmp_path / "survivor").trials
    assert sorted(trial.outcome for trial in trials) == ["complete"] * 4 + ["interrupted"]
    assert trials[finished.number] == finished
    (killed,) = [trial for trial in trials if trial.outcome == "interrupted"]
    assert (tmp_path / "victim" / killed.folder).exists()
    assert killed.settings in [trial.settings for trial in trials[killed.number + 1 :]]

    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert any(path.suffix == ".wandb" for path in files)
    assert [path for path in files if PASSWORD.encode() in path.read_bytes()] == []

    assert (
        main(
            ["sweep", sweep, "--trials", "4", "--storage", postgres.url.replace("s3", "x3"), "-o", str(tmp_path / "x")]
        )
        == 1
    )
    printed = capsys.readouterr().err
    assert "password authentication failed" in printed and PASSWORD[2:] not in printed
