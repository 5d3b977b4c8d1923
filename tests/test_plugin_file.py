"""The example of a plugin in a plain file, through the commands, at rates other than 8 to 16 kHz."""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from lit_bwe import audio, plugins
from lit_bwe.cli.main import main
from lit_bwe.runs.evaluation import load_evaluation

EXAMPLE = Path(__file__).parents[1] / "examples/plugin_file"
PLUGIN = ["--plugin", str(EXAMPLE / "fullband.py")]
BEST = "run/checkpoints/best.ckpt"


@pytest.fixture(autouse=True)
def fullband_speech(tmp_path, monkeypatch, demo):
    """Noise that follows the demo's speech gives it a band above 8 kHz."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv(plugins.VARIABLE, "[]")
    for path in demo.glob("*/*/02.flac"):
        speech = audio.read_mono(path, 48000)
        target = "speech" / path.relative_to(demo)
        target.parent.mkdir(parents=True)
        audio.write(target, speech * np.random.default_rng(0).uniform(0.2, 0.8, len(speech)), 48000)


@pytest.mark.parametrize("rate", [16000, 8000])
def test_it_trains_scores_enhances_exports_and_streams_at_its_own_rates(rate, monkeypatch, capsysbinary):
    narrow = audio.to_pcm16(audio.read_mono(Path("speech/test/cards/02.flac"), rate))
    soundfile.write("narrow.wav", narrow, rate)
    for command in (
        f"fit --model.input_rate {rate} --data.root speech --run.dir run --trainer.max_steps 3 --wandb.mode disabled",
        f"evaluate --data speech/test --model {BEST} --channel clean --metric lsd -o scores",
        f"enhance narrow.wav -o wide.wav --model {BEST}",
        f"export {BEST} -o model.onnx",
    ):
        config = ["--config", str(EXAMPLE / "fullband.yaml")] if command.startswith("fit") else []
        assert main([*command.split(), *config, *PLUGIN]) == 0, command
    for folder in ("run/validation", "scores"):
        assert load_evaluation(Path(folder)).rates == (rate, 48000)
    wide, wide_rate = soundfile.read("wide.wav")
    assert (wide_rate, len(wide)) == (48000, len(narrow) * 48000 // rate)

    stream = [sys.executable, "-m", "lit_bwe", "stream", "--model", "model.onnx"]
    monkeypatch.delenv(plugins.VARIABLE)
    live = subprocess.run(stream, input=narrow.astype("<i2").tobytes(), capture_output=True, check=True)
    assert f"reading {rate} Hz and writing 48000 Hz".encode() in live.stderr
    np.testing.assert_allclose(audio.from_pcm16(np.frombuffer(live.stdout, "<i2")), wide, atol=1e-4)

    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(bytes(160))))
    assert main(["stream", "--model", "model.onnx", "--encoding", "ulaw"]) == (0 if rate == 8000 else 1)
