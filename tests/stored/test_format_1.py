"""What the first release stored opens whole, through the commands that users run. Never change a file in format-1/."""

import lzma
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

import lit_bwe
from lit_bwe.cli.main import main
from lit_bwe.files import read_csv, read_yaml
from lit_bwe.runs.evaluation import load_evaluation
from lit_bwe.runs.study import Study

STORED = Path(__file__).with_name("format-1")
RUNS = ["amrconvnet", "wideline", "cqt-abe"]


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))


def command(line):
    assert main(line.split()) == 0


def assert_same_table(now, then, columns=None):
    """Columns may have been added since."""
    rows = read_csv(Path(now))
    for row, earlier in zip(rows, read_csv(STORED / then), strict=True):
        for column in columns or earlier:
            try:
                expected = float(earlier[column])
            except ValueError:
                assert row[column] == earlier[column], column
            else:
                assert float(row[column]) == pytest.approx(expected, rel=2e-3, abs=2e-3), column


def assert_same_speech(now, run):
    then, rate = soundfile.read(STORED / "then" / f"{run}.wav")
    assert rate == 16000 and np.sum((now - then) ** 2) < 1e-4 * np.sum(then**2)


def unpacked(run):
    Path(f"{run}.onnx").write_bytes(lzma.decompress(Path(f"{run}.onnx.xz").read_bytes()))
    return f"{run}.onnx"


@pytest.mark.parametrize(
    ("run", "options", "then"),
    [*((run, "", "resumed") for run in RUNS), ("wideline", "--data.augmentation null", "resumed-plain")],
)
def test_a_run_resumes_to_the_curves_that_it_would_have_had(run, options, then):
    command(f"fit --config {run}/config.yaml --ckpt_path {run}/checkpoints/last.ckpt --data.root speech {options}")
    curves = ["step", "train/loss", "val/pesq_wb", "val/lsd", "val_input/lsd"]
    assert_same_table(f"{run}/metrics.csv", f"then/{run}-{then}.csv", curves)


@pytest.mark.parametrize("run", RUNS)
def test_a_checkpoint_tests_and_enhances_as_it_did(run):
    best = f"{run}/checkpoints/best.ckpt"
    command(f"test --ckpt_path {best} --data.root speech --data.test_channels amr-12.2 --wandb.mode disabled")
    assert_same_table(*Path("runs").glob("*/test/scores.csv"), f"then/{run}-test.csv")
    command(f"enhance call.wav -o wide.wav --model {best}")
    assert_same_speech(soundfile.read("wide.wav")[0], run)


@pytest.mark.parametrize("run", ["amrconvnet", "wideline"])
def test_an_onnx_file_enhances_as_its_checkpoint_did(run):
    command(f"enhance call.wav -o wide.wav --model {unpacked(run)}")
    assert_same_speech(soundfile.read("wide.wav")[0], run)


def test_an_onnx_file_streams():
    call = soundfile.read("call.wav", dtype="float32")[0]
    stream = lit_bwe.Stream(lit_bwe.load(unpacked("wideline")))
    pieces = [stream.process(piece) for piece in np.array_split(call, 30)]
    assert_same_speech(np.concatenate([*pieces, stream.flush()]), "wideline")


def test_an_interrupted_study_goes_on_to_the_trials_that_it_would_have_had():
    first = Study.load(Path("study")).trials[0]
    command("sweep sweep.yaml --name stored --data.root speech -o study")
    now, then = Study.load(Path("study")), Study.load(Path("then"))
    assert now.id == then.id and now.trials[0] == first and now.best.number == then.best.number == 3
    for trial, earlier in zip(now.trials, then.trials, strict=True):
        assert (trial.outcome, trial.settings, trial.folder) == (earlier.outcome, earlier.settings, earlier.folder)
        assert trial.history == pytest.approx(earlier.history, rel=2e-3)
    assert read_yaml(Path("study/best.yaml"))["model"]["init_args"]["filters"] == [6]


def test_a_studys_best_config_trains_the_best_trial_again():
    command("fit --config study/best.yaml --data.root speech --wandb.mode disabled --run.dir again")
    assert_same_table("again/metrics.csv", "study/trial-000/metrics.csv", ["step", "val/lsd", "val/loss"])


@pytest.mark.parametrize("folder", ["evaluation", *(f"{run}/validation" for run in RUNS)])
def test_an_evaluation_keeps_its_scores_and_audio(folder):
    evaluation = load_evaluation(Path(folder))
    for score, row in zip(evaluation.scores, read_csv(Path(folder, "scores.csv")), strict=True):
        assert (score.model, score.channel, score.speaker) == (row["model"], "amr-4.75", "librivox")
        assert score.values == {name: float(row[name]) for name in list(row)[5:]}
    (example,) = evaluation.examples
    assert [len(signal) for signal in example.signals.values()] == [9600] * 3
    assert (evaluation.rates.input, evaluation.rates.output) == (8000, 16000)


def test_one_report_shows_the_runs_the_study_and_the_evaluation():
    command(f"report {' '.join(RUNS)} study evaluation -o report.html")
    page = Path("report.html").read_text(encoding="utf-8")
    for folder in ("evaluation", "study/trial-000/validation", *(f"{run}/validation" for run in RUNS)):
        model = read_csv(Path(folder, "scores.csv"))[-1]
        assert f"{float(model['pesq_wb']):.3f}" in page, folder
    assert "model.stft_weight" in page and "data:audio" in page


def test_listeners_answers_give_the_same_scores():
    command("listen score answers-1.json answers-2.json -o scores.csv")
    assert_same_table("scores.csv", "then/listening.csv", ["system", "against", "cmos", "listeners", "ratings"])
