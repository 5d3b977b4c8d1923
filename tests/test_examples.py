import runpy
import sys
from pathlib import Path

import pytest
import soundfile
import torch

from lit_bwe.cli.main import main
from lit_bwe.files import read_csv
from lit_bwe.runs.evaluation import load_evaluation

EXAMPLES = Path(__file__).parents[1] / "examples"
QUICK = "--trainer.max_steps=3 --data.valid_utterances=1 --wandb.mode=disabled".split()


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_plugin_works_in_every_command(plugin, demo):
    best, speech = "run/checkpoints/best.ckpt", str(demo / "test")
    for command in (
        ["fit", "--config", str(EXAMPLES / "plugin/tiny.yaml"), "--run.dir", "run", *QUICK],
        ["sweep", str(EXAMPLES / "plugin/search.yaml"), "-o", "study", *QUICK],
        ["evaluate", "--data", speech, "--model", best, "--channel", "overload+hiss50", "--metric=lsd", "-o", "scores"],
        ["degrade", f"{speech}/cards/01.flac", "-o", "call.wav", "--channel", "overload"],
        ["enhance", "call.wav", "-o", "wide.wav", "--model", best],
        ["export", best, "-o", "tiny.onnx"],
        ["report", "run", "study", "scores"],
    ):
        assert main(command) == 0, command
    assert soundfile.read("call.wav", dtype="int16")[0].max() == 3000
    assert soundfile.info("wide.wav").frames == 2 * soundfile.info("call.wav").frames
    assert set(load_evaluation(Path("run/validation")).groups()) == {("overload", "upsample"), ("overload", "tiny")}
    assert [row["outcome"] for row in read_csv(Path("study/trials.csv"))] == ["complete"] * 2
    assert "overload+hiss50" in Path("report.html").read_text(encoding="utf-8")


def test_the_plugin_is_short():
    files = [*EXAMPLES.glob("plugin/**/*.py"), *EXAMPLES.glob("plugin/*.*")]
    assert sum(len(path.read_text().splitlines()) for path in files) < 60


def test_our_parts_serve_a_plain_lightning_module(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["own_trainer.py"])
    names = runpy.run_path(str(EXAMPLES / "own_trainer.py"), run_name="__main__")
    assert torch.load("mine/checkpoints/last.ckpt")["global_step"] == 40
    assert 0 < names["best"].best_model_score < 3 and Path("mine/checkpoints/best.ckpt").exists()
