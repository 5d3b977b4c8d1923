import shutil

import numpy as np
import pytest
import soundfile

from lit_bwe import audio, channels
from lit_bwe.cli.main import main
from lit_bwe.evaluation.metrics import score
from lit_bwe.models.amrconvnet import AMRConvNetModel
from lit_bwe.models.checkpoint import save_model
from lit_bwe.runs.evaluation import load_evaluation


def evaluate(*arguments):
    return main(["evaluate", *map(str, arguments)])


@pytest.fixture
def data(tmp_path, speech):
    (tmp_path / "data" / "=anna").mkdir(parents=True)
    soundfile.write(tmp_path / "data" / "=anna" / "good.wav", speech, 16000)
    return tmp_path / "data"


def test_a_checkpoint_is_scored_at_all_eight_rates_beside_upsampling(data, tmp_path, speech, capsys):
    save_model(AMRConvNetModel([4], [9]), tmp_path / "net.ckpt")
    assert evaluate("--model", tmp_path / "net.ckpt", "--data", data, "--channel", "amr", "-o", tmp_path / "out") == 0
    result = load_evaluation(tmp_path / "out")
    assert len(result.channels) == 8 and list(result.models) == ["upsample", "net"] and len(result.scores) == 16
    expected = score(speech, audio.resample(channels.parse("amr-4.75")(speech), 8000, 16000))
    assert result.scores[0].values == pytest.approx(expected, abs=1e-3) and result.scores[0].speaker == "=anna"
    assert f"{result.scores[0].values['pesq_nb']:.3f}" in capsys.readouterr().out
    assert list(result.examples[0].signals) == ["reference", "upsample", "net"]

    assert evaluate("--data", data, "--channel", "clean", "-o", tmp_path / "out") == 1
    assert len(load_evaluation(tmp_path / "out").scores) == 16


def test_bad_files_are_named_and_counted_and_leave_the_mean_alone(data, tmp_path, speech, capsys):
    soundfile.write(data / "silent.wav", np.zeros(16000), 16000)
    soundfile.write(data / "short.wav", speech[16000:16010], 16000)
    soundfile.write(data / "narrow.wav", speech[::2], 8000)
    (data / "text.wav").write_text("not audio")
    assert evaluate("--data", data, "--channel", "clean", "-o", tmp_path / "out") == 0
    summary = load_evaluation(tmp_path / "out").summary()["clean", "upsample"]
    assert (summary["pesq_nb"].count, summary["pesq_nb"].failed) == (1, 4) and summary["pesq_nb"].mean > 4.5
    assert {name: mean.count for name, mean in summary.items()} == dict.fromkeys(summary, 1)
    printed = capsys.readouterr()
    assert "4/5" in printed.out and all(name in printed.err for name in ("narrow.wav", "text.wav", "silent.wav"))


def test_anyones_files_are_matched_by_name_in_any_format(data, tmp_path, speech, capsys):
    shutil.copy(data / "=anna" / "good.wav", data / "unanswered.wav")
    (tmp_path / "theirs" / "=anna").mkdir(parents=True)
    soundfile.write(tmp_path / "theirs/=anna/good.flac", audio.resample(speech / 2, 16000, 48000), 48000)
    assert evaluate("--reference", data, "--estimate", tmp_path / "theirs", "-o", tmp_path / "out") == 0
    level = load_evaluation(tmp_path / "out").summary()["unknown", "estimate"]["level"]
    assert (level.mean, level.failed) == (pytest.approx(-6.02, abs=0.02), 1)
    assert "unanswered.wav" in capsys.readouterr().err
