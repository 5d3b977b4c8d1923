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


def put(folder, samples, rate=16000, name="=anna/good.wav"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(folder / name, samples, rate)
    return folder


def results(tmp_path, *arguments, metrics=("si_sdr", "lsd", "level"), status=0):
    options = [*arguments, *(f"--metric={name}" for name in metrics), "-o", tmp_path / "out", "--overwrite"]
    assert evaluate(*options) == status
    return load_evaluation(tmp_path / "out")


def values(evaluation):
    return {score.model: score.values for score in evaluation.scores}


@pytest.fixture
def full_band(speech):
    """Speech at 48 kHz with hiss in its upper bands that follows its loudness."""
    wide = audio.resample(speech, 16000, 48000)
    return wide + (0.3 * abs(wide) * np.random.default_rng(0).standard_normal(len(wide))).astype(np.float32)


def test_several_estimates_share_a_table_with_paired_differences(data, tmp_path, speech, capsys):
    for folder, gain in ((data, 1), (tmp_path / "a=1", 0.5), (tmp_path / "b", 0.25)):
        for name, samples in (("=anna/good.wav", speech), ("=anna/2.wav", speech[:30000]), ("bo/3.wav", speech)):
            put(folder, gain * samples, name=name)
    estimates = ["--estimate", tmp_path / "a=1", "--estimate", f"soft={tmp_path / 'b'}"]
    result = results(tmp_path, "--data", data, *estimates, "--baseline", "a=1", "--speaker", "=anna")
    assert list(result.models) == ["a=1", "soft"] and {score.speaker for score in result.scores} == {"=anna"}
    level = result.differences()["unknown", "soft"]["level"]
    assert (level.low, level.high, level.count) == (pytest.approx(-6.02, abs=0.01), pytest.approx(-6.02, abs=0.01), 2)
    printed = capsys.readouterr().out
    assert "-6.0 ±0.0 " in printed and printed == (tmp_path / "out/table.md").read_text("utf-8")
    assert (tmp_path / "out/differences.csv").exists()
    results(tmp_path, "--data", data, *estimates[:2], "--speaker", "bo")
    assert not (tmp_path / "out/differences.csv").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--estimate x=data --estimate x=data/=anna", "'x' is taken"),
        ("--estimate data --estimate data", "'data' is taken"),
        ("--estimate upsample=data --channel gsm", "'upsample' is taken"),
        ("--estimate x=", "names no path"),
        ("--estimate x=nowhere", "nowhere does not exist"),
        ("--estimate data/=anna", "has the name and subfolder"),
        ("--estimate data --reference data", "only once"),
        ("--estimate data --baseline estimat", "did you mean 'estimate'"),
        ("--estimate data --speaker anna", "did you mean '=anna'"),
        ("--estimate data --rates 16 48", "from 2000 to 192000"),
        ("--inputs data --channel gsm", "leave out --channel"),
        ("--channel gsm --model wideline --rates 16000 48000", "wideline works from 8 to 16 kHz"),
    ],
)
def test_a_mistake_gets_one_line(data, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(data.parent)
    assert evaluate("--data", "data", *arguments.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_a_lag_is_reported_and_removed_and_a_codec_is_no_lag(data, tmp_path, speech, capsys):
    coded = audio.resample(channels.parse("amr-4.75")(speech), 8000, 16000)
    estimates = {"timely": coded, "late": np.pad(coded, (321, 0)), "slight": np.pad(coded, (1, 0)), "early": coded[80:]}
    options = [f"--estimate={put(tmp_path / name, samples)}" for name, samples in estimates.items()]
    result = results(tmp_path, "--data", data, *options)
    scores, printed = values(result), capsys.readouterr()
    assert scores["timely"] == pytest.approx(score(speech, coded, scores["timely"]), abs=0.02)
    assert scores["late"] == scores["slight"] == pytest.approx(scores["timely"], abs=1e-4)
    assert scores["early"] == pytest.approx(scores["timely"], abs=0.02)
    for note in ("late had a lag of 20.06 ms", "slight had a lag of 0.06 ms", "early had a lag of -5.00 ms"):
        assert note in printed.err and note in printed.out and note in (tmp_path / "out/table.tex").read_text()
    assert len(result.notes) == 3


def test_a_poor_estimate_is_scored_whole_and_only_an_unusable_file_fails(data, tmp_path, speech, capsys):
    cut = np.pad(speech[:-12000], (0, 12000))
    estimates = {"garbled": speech[::-1], "mute": 0 * speech, "cut": speech[:-12000], "other": speech[:9000:-1]}
    options = [f"--estimate={put(tmp_path / name, samples)}" for name, samples in estimates.items()]
    (tmp_path / "unscaled/=anna").mkdir(parents=True)
    soundfile.write(tmp_path / "unscaled/=anna/good.wav", 32768 * speech, 16000, "FLOAT")
    result = results(tmp_path, "--data", data, *options, "--estimate", tmp_path / "unscaled", status=1)
    assert [score.model for score in result.scores if score.failed] == ["mute", "other", "unscaled"]
    scores, printed = values(result), capsys.readouterr()
    for label, samples in (("cut", cut), ("garbled", speech[::-1])):
        assert scores[label] == pytest.approx(score(speech, samples, scores[label]), abs=1e-3)
    assert all(note in printed.out for note in ("garbled could not be aligned", "mute could not", "cut lacked over"))
    assert "not the same speech" in printed.err and "full scale for floats is 1" in printed.err


def test_a_wideband_line_is_its_own_baseline(data, tmp_path, speech):
    line = channels.parse("g722")(speech)
    for given in (["--channel", "g722"], ["--inputs", put(tmp_path / "phone", line)]):
        result = results(tmp_path, "--data", data, *given, "--model", "wideline", metrics=["lsd", "high"])
        assert values(result)["upsample"] == pytest.approx(score(speech, line, ["lsd", "high"]), abs=0.1)
        assert f"wideline got {result.channels[0]} at only 8 kHz" in result.notes[-1]


@pytest.mark.parametrize(("source", "rates"), [(8000, (8000, 16000)), (16000, (16000, 48000)), (16000, (8000, 48000))])
def test_an_upsampled_reference_is_refused(tmp_path, speech, capsys, source, rates):
    data = put(tmp_path / "data", audio.resample(audio.resample(speech, 16000, source), source, 48000), 48000)
    assert evaluate("--data", data, "--channel", "clean", "--rates", *rates) == 1
    assert f"no sound of its own above {source // 2000} kHz" in capsys.readouterr().err


def test_files_at_48_khz_are_scored_there_or_the_table_says_otherwise(tmp_path, full_band, capsys):
    data = put(tmp_path / "data", full_band, 48000)
    dull = put(tmp_path / "dull", audio.resample(audio.resample(full_band, 48000, 20000), 20000, 48000), 48000)
    result = results(tmp_path, "--data", data, "--estimate", dull)
    assert result.rates == (8000, 48000) and values(result)["estimate"]["lsd"] > 2
    assert len(result.examples[0].signals["reference"]) == len(full_band)
    result = results(tmp_path, "--data", data, "--estimate", dull, "--model", "wideline", "--channel", "clean")
    assert result.rates == (8000, 16000) and values(result)["estimate"]["lsd"] < 0.1
    assert "2 files at up to 48 kHz were scored at 16 kHz" in capsys.readouterr().out


def test_a_real_recording_scores_like_the_same_line_simulated(data, tmp_path, speech):
    coded = channels.parse("amr-12.2")(speech)
    recorded = audio.resample(np.pad(-0.5 * coded, (12345, 4000)), 8000, 8000 / 1.0002)
    phone = put(tmp_path / "phone", recorded, 8000, "=anna/good.flac")
    theirs = put(tmp_path / "theirs", audio.resample(recorded, 8000, 16000))
    options = ["--data", data, "--model", "wideline"]
    simulated = values(results(tmp_path, *options, "--channel", "amr-12.2", metrics=["pesq_nb", "stoi", "level"]))
    result = results(tmp_path, *options, "--inputs", phone, "--estimate", theirs, metrics=simulated["upsample"])
    assert result.channels == ["recorded"]
    for label, like in (("upsample", "upsample"), ("wideline", "wideline"), ("estimate", "upsample")):
        real = values(result)[label]
        assert real["pesq_nb"] == pytest.approx(simulated[like]["pesq_nb"], abs=0.1)
        assert real["level"] == pytest.approx(simulated[like]["level"], abs=0.4)
        assert real["stoi"] == pytest.approx(simulated[like]["stoi"], abs=0.005)
