import json
import os
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import soundfile
import torch
import wandb
import yaml
from lightning.pytorch import Callback, Trainer

import lit_bwe
from lit_bwe.cli.main import main
from lit_bwe.errors import UserError
from lit_bwe.files import read_csv
from lit_bwe.models.checkpoint import load_model
from lit_bwe.runs.evaluation import load_evaluation
from lit_bwe.runs.run import read_wandb
from lit_bwe.training.cli import run

QUICK = "--data.batch_size 2 --data.valid_utterances 1 --trainer.enable_progress_bar false".split()
TINY = [
    *"fit --config amrconvnet-small --model.filters [4,4] --model.kernels [9,9] --model.dropout 0.2".split(),
    *"--data.batches_per_epoch 4 --trainer.max_steps 10 --trainer.log_every_n_steps 1".split(),
    *QUICK,
]
UNTRACKED = ["--wandb.mode", "disabled"]


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return run([*TINY, "--run.dir", str(tmp_path_factory.mktemp("finished"))])


def weights(folder):
    return load_model(folder / "checkpoints" / "last.ckpt").state_dict()


def wandb_summary(folder):
    (offline,) = (folder / "wandb").glob("offline-run-*")
    command = [sys.executable, "-m", "wandb", "leet", "summary", offline]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_a_run_folder_holds_config_metrics_checkpoints_and_audio(finished):
    assert yaml.safe_load((finished / "config.yaml").read_text())["model"]["init_args"]["filters"] == [4, 4]
    rows = read_csv(finished / "metrics.csv")
    curve = {row["step"]: float(row["val/pesq_nb"]) for row in rows if row["val/pesq_nb"]}
    assert list(curve) == ["3", "7", "9"]
    assert torch.load(finished / "checkpoints" / "last.ckpt")["global_step"] == 10
    assert torch.load(finished / "checkpoints" / "best.ckpt")["global_step"] == int(max(curve, key=curve.get)) + 1
    best = load_evaluation(finished / "validation")
    scores = [score.values["pesq_nb"] for score in best.scores if score.model == "amrconvnet"]
    assert sum(scores) / 2 == pytest.approx(max(curve.values())) and len(best.examples) == 2


def test_wandb_runs_offline_with_losses_pesq_and_pictures_but_no_audio(finished):
    summary = wandb_summary(finished)
    for key in ("train/loss", "train/loss_time", "train/loss_stft", "spectrograms/amr-4.75"):
        assert json.dumps(key) in summary
    for key in (f"{side}/pesq_{band}/amr-12.2" for side in ("val", "val_input") for band in ("nb", "wb")):
        assert json.dumps(key) in summary
    assert "audio/" not in summary and not list((finished / "wandb").rglob("*.wav"))


def test_audio_goes_to_wandb_on_request_and_the_user_is_told_what_happens(capsys):
    assert main([*TINY, "--trainer.max_steps", "1", "--wandb.audio", "true", "--run.dir", "run"]) == 0
    told = capsys.readouterr().err
    assert "demo corpus" in told and "wandb sync" in told
    assert "audio/amr-4.75" in wandb_summary(Path("run"))


class PressCtrlC(Callback):
    def __init__(self, step):
        self.step = step

    def on_train_batch_start(self, trainer, *_):
        if trainer.global_step + 1 == self.step:
            os.kill(os.getpid(), signal.SIGINT)


@pytest.mark.parametrize("step", [4, 6], ids=["end of an epoch", "within an epoch"])
def test_an_interrupted_run_resumes_to_the_very_same_weights_and_curves(finished, tmp_path, step):
    with pytest.raises(UserError, match=f"interrupted at step {step}; to resume: lightning fit") as stop:
        run([*TINY, *UNTRACKED, "--run.dir", "run", "--run.patience", "9"], [PressCtrlC(step)])
    assert run(str(stop.value).partition("lightning ")[2].split()) == tmp_path / "run"
    torch.testing.assert_close(weights(tmp_path / "run"), weights(finished), atol=0, rtol=0)
    resumed, whole = (read_csv(folder / "metrics.csv") for folder in (tmp_path / "run", finished))
    for key in ("train/loss", "val/loss"):
        assert [(r["step"], r[key]) for r in resumed if r[key]] == [(r["step"], r[key]) for r in whole if r[key]]


class Crash(Callback):
    def on_train_batch_start(self, trainer, *_):
        if trainer.global_step == 7:
            raise MemoryError


def test_a_crashed_run_resumes_from_its_last_validation_with_no_step_logged_twice(finished, tmp_path):
    with pytest.raises(MemoryError):
        run([*TINY, *UNTRACKED, "--run.dir", "run"], [Crash()])
    run([*TINY, *UNTRACKED, "--ckpt_path", "run/checkpoints/last.ckpt"])
    torch.testing.assert_close(weights(tmp_path / "run"), weights(finished), atol=0, rtol=0)
    assert read_csv(tmp_path / "run/metrics.csv") == read_csv(finished / "metrics.csv")


def test_a_saved_config_repeats_the_run_in_a_new_folder(finished):
    again = run(["fit", "--config", str(finished / "config.yaml"), *UNTRACKED])
    assert again != finished
    torch.testing.assert_close(weights(again), weights(finished), atol=0, rtol=0)


def test_early_stopping_ends_a_run_that_does_not_improve():
    still = "--model.lr 1e-30 --run.patience 1 --trainer.max_steps 100".split()
    assert torch.load(run([*TINY, *UNTRACKED, *still]) / "checkpoints" / "last.ckpt")["global_step"] == 8


def test_a_checkpoint_alone_is_enough_to_test_predict_and_enhance(finished, demo, tmp_path):
    best = str(finished / "checkpoints" / "best.ckpt")
    options = ["--ckpt_path", best, "--data.test_channels", "gsm", *QUICK, *UNTRACKED]
    assert len(load_evaluation(run(["test", *options]) / "test").scores) == 10
    assert main(["degrade", str(demo / "test/cards/01.flac"), "-o", "call.wav", "--channel", "gsm"]) == 0
    assert main(["enhance", "call.wav", "-o", "wide.wav", "--model", best]) == 0
    predicted = run(["predict", *options]) / "predictions/gsm/test/cards/01.flac.wav"
    assert soundfile.read(predicted)[0] == pytest.approx(soundfile.read("wide.wav")[0], abs=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--config amrconvnet-smal", "did you mean 'amrconvnet-small'"),
        ("--data.channels amr-13", "unknown channel 'amr-13'"),
        ("--data.rot here", "did you mean 'data.root'"),
        ("--model.filtres [2]", "did you mean 'filters'"),
        ("--data.augmentation.sped 1", "did you mean 'speed'"),
        ("--model.loss tme", "did you mean 'time'"),
        ("--model lit_bwe.Widelin", "did you mean 'lit_bwe.Wideline'"),
        ("--trainer.strategy dpp", "invalid strategy"),
        ("--model.stft_size 0", "size must be 4"),
        ("--data.root nowhere", "nowhere does not exist"),
        ("--model.kernels [8,8]", "kernels odd"),
        ("--run.monitor val/pesq", "did you mean 'val/pesq_"),
        ("--ckpt_path gone.ckpt", "gone.ckpt is not a file"),
        ("--run.dir {run}", "holds a run"),
        ("--ckpt_path {run}/checkpoints/last.ckpt --model.filters [8,8]", "do not fit"),
        ("--ckpt_path {run}/checkpoints/last.ckpt --data.speakers [synthetic-john]", "other files"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(finished, tmp_path, capsys, arguments, message):
    before = [(finished / name).read_bytes() for name in ("config.yaml", "metrics.csv")]
    assert main([*TINY, *UNTRACKED, *arguments.format(run=finished).split()]) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert before == [(finished / name).read_bytes() for name in ("config.yaml", "metrics.csv")]
    assert not list(tmp_path.glob("runs/*"))


def test_a_misspelt_key_in_a_file_gets_a_suggestion(tmp_path):
    (tmp_path / "mine.yaml").write_text("extends: amrconvnet-small\ndata:\n  bach_size: 2\n")
    with pytest.raises(UserError, match="did you mean 'data.batch_size'"):
        run(["fit", "--config", "mine.yaml"])


def test_a_checkpoint_is_tested_on_what_its_own_split_held_out():
    trained = run([*TINY, *UNTRACKED, "--trainer.max_steps", "1", "--data.test_speakers", "[synthetic-john]"])
    options = ["--ckpt_path", str(trained / "checkpoints/last.ckpt"), "--data.test_channels", "clean"]
    tested = load_evaluation(run(["test", *options, *QUICK, *UNTRACKED]) / "test")
    assert {score.speaker for score in tested.scores} == {"synthetic-john"}


def test_an_override_replaces_the_presets_channel_mix(capsys):
    with pytest.raises(SystemExit):
        run(["fit", "--config", "wideline-live", "--data.channels", "{gsm: 1}", "--print_config"])
    assert yaml.safe_load(capsys.readouterr().out)["data"]["channels"] == {"gsm": 1}


@pytest.mark.parametrize("name", ["wideline", "wideline-live"])
def test_one_option_fine_tunes_the_bundled_weights(name):
    short = f"fit --config {name} --model.init_from {name} --trainer.max_steps 2 --data.clip_seconds 0.5"
    tuned = weights(run([*short.split(), "--data.valid_channels", "gsm", *QUICK, *UNTRACKED]))
    changes = [float((tuned[key] - value).abs().max()) for key, value in load_model(name).state_dict().items()]
    assert 0 < max(changes) < 1e-3


@pytest.mark.parametrize(
    "model",
    [TINY, [*"fit --config wideline-live-lines --data.clip_seconds 0.5".split(), *QUICK]],
    ids=["amrconvnet", "wideline"],
)
def test_two_processes_score_each_utterance_exactly_once(tmp_path, model):
    ddp = "--trainer.devices 2 --trainer.accelerator cpu --trainer.strategy ddp --data.valid_utterances 3"
    options = [*ddp.split(), "--data.valid_channels", "gsm", "--trainer.max_steps", "3", *UNTRACKED]
    lightning = Path(sys.executable).with_name("lightning")
    subprocess.run([lightning, *model, *options], check=True, timeout=200)
    (folder,) = (tmp_path / "runs").iterdir()
    scored = [score.utterance[-7:] for score in load_evaluation(folder / "validation").scores]
    assert scored == ["01.flac"] * 2 + ["03.flac"] * 2 + ["05.flac"] * 2


def test_the_parts_learn_in_a_trainer_of_ones_own(tmp_path):
    module = lit_bwe.AMRConvNet(filters=[8], kernels=[17], dropout=0, input_scale=20, lr=0.01)
    data = lit_bwe.SpeechDataModule(channels="amr-12.2", batch_size=2, valid_utterances=1)
    trainer = Trainer(max_steps=60, logger=False, enable_progress_bar=False, num_sanity_val_steps=0)
    trainer.fit(module, data)
    assert trainer.callback_metrics["val/si_sdr"] > trainer.callback_metrics["val_input/si_sdr"] + 2
    again = lit_bwe.AMRConvNet.load_from_checkpoint(trainer.checkpoint_callback.best_model_path)
    torch.testing.assert_close(again.state_dict(), module.state_dict())


@pytest.fixture
def refusing_wandb(monkeypatch):
    """A key, and a server on this machine that turns it down."""

    class Refuse(BaseHTTPRequestHandler):
        def do_POST(self):
            self.send_error(401)

    with ThreadingHTTPServer(("127.0.0.1", 0), Refuse) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        wandb.teardown()
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        yield
        wandb.teardown()
        server.shutdown()


def test_a_run_goes_on_offline_if_wandb_refuses_it_and_resumes_in_its_project(refusing_wandb, monkeypatch, caplog):
    monkeypatch.setenv("WANDB_PROJECT", "first")
    folder = run([*TINY, "--trainer.max_steps", "1"])
    before = read_wandb(folder)
    assert "W&B could not start" in caplog.text and before["mode"] == "offline"
    monkeypatch.setenv("WANDB_PROJECT", "second")
    run([*TINY, "--trainer.max_steps=2", "--wandb.mode=offline", f"--ckpt_path={folder}/checkpoints/last.ckpt"])
    assert read_wandb(folder)["project"] == "first" and read_wandb(folder)["id"] != before["id"]
