import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from lightning.pytorch import Callback

from lit_bwe import audio, channels, inference
from lit_bwe.cli.main import main
from lit_bwe.errors import UserError
from lit_bwe.evaluation.metrics import score
from lit_bwe.files import read_csv
from lit_bwe.models.checkpoint import load_model
from lit_bwe.models.cqt_abe import CQTABEModel
from lit_bwe.training.cli import run
from lit_bwe.training.frame_sample import FrameSample

QUICK = "--data.valid_utterances 1 --trainer.enable_progress_bar false --wandb.mode disabled --trainer.accelerator cpu"


@pytest.fixture(scope="module")
def corpus(demo, tmp_path_factory):
    """Five training files, so that two processes get unequal shares."""
    root = tmp_path_factory.mktemp("corpus")
    for number, path in enumerate(sorted(demo.glob("valid/librivox/*"))):
        for split in ("train", "valid")[: 1 + (number == 0)]:
            (root / split / split).mkdir(parents=True, exist_ok=True)
            soundfile.write(root / split / split / path.name, audio.read_mono(path, 16000)[:64000], 16000)
    return root


@pytest.fixture(scope="module")
def fit(corpus):
    return [
        *f"fit --config cqt-abe-small --model.components 4 --trainer.max_epochs 4 {QUICK}".split(),
        f"--data.root={corpus}",
    ]


@pytest.fixture(scope="module")
def finished(fit, tmp_path_factory):
    return run([*fit, "--run.dir", str(tmp_path_factory.mktemp("finished"))])


@pytest.fixture(scope="module")
def model(finished):
    return last(finished)


@pytest.fixture(scope="module")
def pair(speech):
    return tuple(torch.tensor(each)[None] for each in channels.parse("telephone").pair(speech[:46000]))


def last(folder):
    return load_model(folder / "checkpoints" / "last.ckpt")


def distance(reference, estimate, name="rms_lsd"):
    return score(np.ravel(reference), np.ravel(estimate), [name])[name]


def test_each_iteration_logs_a_higher_likelihood_and_validates(finished):
    rows = read_csv(finished / "metrics.csv")
    curve = [float(row["train/log_likelihood"]) for row in rows if row["train/log_likelihood"]]
    assert len(curve) == 3 and curve[0] < curve[1] < curve[2]
    assert len({row["val/rms_lsd"] for row in rows if row["val/rms_lsd"]}) == 4


def test_validation_scores_the_model_that_is_saved(finished, model, corpus):
    narrow, wide = channels.parse("telephone").pair(audio.read_mono(corpus / "valid/valid/01.flac", 16000))
    logged = [float(row["val/rms_lsd"]) for row in read_csv(finished / "metrics.csv") if row["val/rms_lsd"]]
    assert distance(wide, inference.from_model(model)(narrow)) == pytest.approx(logged[-1], abs=1e-3)


class Crash(Callback):
    def on_train_batch_start(self, trainer, *_):
        if trainer.global_step == 12:
            raise MemoryError


def test_a_run_that_died_within_an_iteration_resumes_to_the_same_model(fit, model, tmp_path):
    with pytest.raises(MemoryError):
        run([*fit, "--run.dir", str(tmp_path)], [Crash()])
    run([*fit, "--ckpt_path", str(tmp_path / "checkpoints/last.ckpt")])
    torch.testing.assert_close(last(tmp_path).state_dict(), model.state_dict(), atol=1e-3, rtol=0)


def test_a_run_stopped_within_an_iteration_never_learns_from_part_of_one(fit, finished, tmp_path):
    run([*fit, "--run.dir", str(tmp_path), "--trainer.max_steps", "12"])
    run([*fit, "--ckpt_path", str(tmp_path / "checkpoints/last.ckpt")])
    stopped, whole = (
        [float(row["train/loss"]) for row in read_csv(folder / "metrics.csv") if row["train/loss"]]
        for folder in (tmp_path, finished)
    )
    assert len(stopped) >= 2 and stopped == pytest.approx(whole[: len(stopped)], abs=1e-3)


def test_two_processes_fit_the_same_model_as_one(fit, model, tmp_path):
    ddp = ["--trainer.devices", "2", "--trainer.strategy", "ddp", "--run.dir", tmp_path]
    subprocess.run([Path(sys.executable).with_name("lightning"), *fit, *ddp], check=True, timeout=200)
    torch.testing.assert_close(last(tmp_path).state_dict(), model.state_dict(), atol=1e-3, rtol=0)


def test_the_sample_is_bounded_and_does_not_depend_on_order():
    frames, samples = torch.arange(900.0).view(30, 30, 1), [FrameSample(50), FrameSample(50)]
    for sample, order in zip(samples, (range(30), range(29, -1, -1)), strict=True):
        for number in order:
            sample.add(str(number), frames[number])
            assert sum(len(ranks) for ranks, _ in sample.parts) <= 100
    first, second = (sample.gather() for sample in samples)
    assert torch.equal(first, second) and len(first) == 50 and len((first // 30).unique()) > 15


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--model.components 0", "1 to 4096 components"),
        ("--model.regularisation -1", "zero or more"),
        ("--model.smoothing 36", "in seconds"),
        ("--trainer.max_steps 2", "whole epochs"),
        ("--model.components 4096 --model.bins_per_octave 6 --data.root {short}", "cannot fit 4096"),
    ],
)
def test_a_mistake_gets_one_line(fit, speech, tmp_path, capsys, arguments, message):
    for split in ("train", "valid"):
        (tmp_path / "short" / split / split).mkdir(parents=True)
        soundfile.write(tmp_path / "short" / split / split / "a.wav", speech[:16000], 16000)
    arguments = arguments.format(short=tmp_path / "short").split()
    assert main([*fit, "--run.dir", str(tmp_path), *arguments]) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]


def test_the_high_band_is_restored_and_the_oracles_do_better(model, pair):
    narrow, wide = pair
    practical, gain, both = (
        distance(wide, model.extend(narrow, wide, *condition))
        for condition in (("estimated", "estimated"), ("oracle", "estimated"), ("oracle", "oracle"))
    )
    assert both < gain < practical < distance(wide, audio.resample(narrow[0].numpy(), 8000, 16000)) / 2
    plain = distance(wide, model.extend(narrow, gain="none"), "high")
    assert abs(distance(wide, model(narrow), "high")) < min(2, abs(plain))
    with pytest.raises(UserError, match="needs the wideband reference"):
        model.extend(narrow, gain="oracle")


def test_smoothing_steadies_the_estimate_and_zero_gives_the_papers_system(model, pair):
    plain, analysis = CQTABEModel(4, smoothing=0), model.analyse(pair[0])
    plain.load_state_dict(model.state_dict())
    torch.testing.assert_close(plain(pair[0]), model.resynthesise(analysis, None, "estimated", "estimated"))
    assert model.smooth(analysis).high.log().diff().std() < 0.7 * analysis.high.log().diff().std()


def test_the_low_band_passes_unchanged(model, pair):
    narrow = pair[0]
    spectra = (torch.fft.rfft(signal, norm="forward")[0, : 3500 * 23000 // 8000] for signal in (narrow, model(narrow)))
    before, after = spectra
    assert (after - before).norm() < 1e-3 * before.norm()


@pytest.mark.parametrize("factor", [1e-3, 8])
def test_any_level_gives_the_same_sound(model, pair, factor):
    expected = model(pair[0])
    assert (model(factor * pair[0]) / factor - expected).norm() < 1e-3 * expected.norm()


@pytest.mark.parametrize("length", [1, 10, 33, 8000])
def test_any_length_works_and_silence_stays_silent(model, pair, length):
    silent, spoken = model(torch.cat([torch.zeros(1, length), pair[0][:, 8000 : 8000 + length]]))
    assert len(spoken) == 2 * length and spoken.isfinite().all() and spoken.any() and not silent.any()


def test_digital_silence_after_speech_stays_under_one_bit(model, pair):
    assert model(torch.nn.functional.pad(pair[0], (0, 40000)))[0, 46000 + 4000 :].abs().max() < 0.5 / 32768


@pytest.mark.parametrize("hertz", [100, 1000, 3600])
def test_a_tone_gains_no_loud_high_band(model, hertz):
    tone = 0.1 * torch.sin(2 * torch.pi * hertz * torch.arange(16000) / 8000)[None]
    assert model(tone).square().mean() < 1.26 * tone.square().mean()


def test_blocks_have_no_seams(model, demo):
    wide = np.concatenate([audio.read_mono(path, 16000) for path in sorted(demo.glob("valid/librivox/*"))])
    narrow, wide = channels.parse("telephone").pair(wide)
    whole, blocks = model(torch.tensor(narrow)[None])[0].numpy(), inference.from_model(model)(narrow)
    assert len(narrow) > 20 * 8000 and distance(wide, blocks) == pytest.approx(distance(wide, whole), abs=0.01)
    assert np.abs(whole - blocks).max() < 0.003 * np.abs(whole).max()


def test_new_weights_replace_the_cached_factors(model, pair):
    other = CQTABEModel(4)
    other(pair[0])
    other.load_state_dict(model.state_dict())
    assert torch.equal(other(pair[0]), model(pair[0]))


def test_a_checkpoint_enhances_and_is_evaluated_like_any_other(finished, corpus, pair, tmp_path, capsys):
    best = str(finished / "checkpoints/best.ckpt")
    soundfile.write(tmp_path / "call.wav", pair[0][0].numpy(), 8000)
    assert main(["enhance", str(tmp_path / "call.wav"), "-o", str(tmp_path / "wide.wav"), "--model", best]) == 0
    assert distance(pair[1], soundfile.read(tmp_path / "wide.wav")[0]) < 10
    assert main(["evaluate", "--model", best, "--data", str(corpus / "valid"), "--channel", "telephone"]) == 0
    assert "best" in capsys.readouterr().out
