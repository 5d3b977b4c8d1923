"""A full disk and Ctrl-C, through real processes."""

import resource
import signal
import subprocess
import sys
import time

import pytest

from lit_bwe.files import ASSETS, read_csv
from lit_bwe.runs.run import CurveWriter

COMMAND = [sys.executable, "-m", "lit_bwe"]
SPEECH = ASSETS / "demo/test"
FIT = "fit --config amrconvnet-small --trainer.max_steps 1 --data.valid_utterances 1 --wandb.mode disabled"


def files(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    "arguments",
    [
        FIT,
        f"degrade {SPEECH}/cards/05.flac -o call.wav",
        f"evaluate --data {SPEECH} --channel gsm --metric lsd -o scores",
        "export wideline-live -o live.onnx",
        f"listen --data {SPEECH} --model wideline-live --utterances 1",
    ],
    ids=lambda arguments: arguments.split()[0],
)
def test_a_full_disk_gets_one_line_and_leaves_no_part_of_a_file(arguments, tmp_path):
    room = 12_000

    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    command = [sys.executable, "-B", *COMMAND[1:], *arguments.split()]  # a cached module would be cut short too
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, preexec_fn=little_room)
    assert result.returncode == 1 and "disk is full" in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr
    assert not [path for path in files(tmp_path) if "partial" in path.name or path.stat().st_size >= room]


def test_a_full_disk_leaves_only_whole_rows_of_metrics(tmp_path):
    metrics, usual = CurveWriter(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    metrics.add(0, {"loss": 0.123456})
    resource.setrlimit(resource.RLIMIT_FSIZE, (metrics.path.stat().st_size + 5, usual[1]))
    try:
        with pytest.raises(OSError):
            metrics.add(1, {"loss": 0.123456})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert read_csv(metrics.path) == [{"step": "0", "loss": "0.123456"}]


@pytest.mark.parametrize(
    "arguments",
    ["fit --config cqt-abe-small", "test --model lit_bwe.Pretrained --model.source wideline --data.test_channels amr"],
    ids=lambda arguments: arguments.split()[0],
)
def test_ctrl_c_in_lightning_gets_one_line(arguments, tmp_path):
    with subprocess.Popen(
        [*COMMAND, *arguments.split(), "--wandb.mode=disabled"],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not list(tmp_path.glob("runs/*/config.yaml")) and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        told = process.stderr.read()
    assert process.returncode == 130 and told.splitlines()[-1] == "lit-bwe: error: interrupted"
    assert "Traceback" not in told and not [path for path in files(tmp_path) if "partial" in path.name]
