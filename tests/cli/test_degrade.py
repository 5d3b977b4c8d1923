import tracemalloc

import numpy as np
import pytest
import soundfile
from scipy.signal import correlate

from lit_bwe import audio, channels
from lit_bwe.channels import degrade as degrading
from lit_bwe.cli.main import main


def degrade(*arguments):
    return main(["degrade", *map(str, arguments)])


def test_a_folder_is_mirrored_with_the_channels_own_samples(demo, speech, tmp_path):
    assert degrade(demo / "valid", "-o", tmp_path, "--channel", "amr-4.75") == 0
    narrow, rate = soundfile.read(tmp_path / "librivox" / "02.wav", dtype="float32")
    assert rate == 8000 and np.array_equal(narrow, channels.parse("amr-4.75")(speech))


def test_an_amr_output_is_the_bitstream_and_decodes_in_line(demo, speech, tmp_path):
    assert degrade(demo / "valid/librivox/02.flac", "-o", tmp_path / "a.amr", "--channel", "amr-4.75") == 0
    data = (tmp_path / "a.amr").read_bytes()
    assert data.startswith(b"#!AMR\n") and len(data) == 6 + 13 * -(-len(speech) // 320)
    decoded, clean = audio.read_mono(tmp_path / "a.amr", 8000), channels.parse("clean")(speech)
    assert correlate(np.diff(decoded), np.diff(clean)).argmax() == len(clean) - 2


def test_stereo_sides_stay_apart(speech, tmp_path):
    soundfile.write(tmp_path / "in.wav", np.stack([speech, 0 * speech], 1), 16000)
    assert degrade(tmp_path / "in.wav", "-o", tmp_path / "out.wav", "--channel", "g711-ulaw") == 0
    assert list(soundfile.read(tmp_path / "out.wav")[0].any(0)) == [True, False]


def test_an_amr_file_needs_an_amr_channel(demo, tmp_path, capsys):
    assert degrade(demo / "valid/librivox/02.flac", "-o", tmp_path / "a.amr", "--channel", "gsm") == 1
    assert "needs an AMR channel" in capsys.readouterr().err and not list(tmp_path.iterdir())


@pytest.mark.parametrize(("label", "name"), [("g711-ulaw", "a.wav"), ("level40,g722", "a.wav"), ("amr-12.2", "a.amr")])
def test_a_file_of_many_blocks_comes_out_as_one_of_a_single_block(speech, tmp_path, monkeypatch, label, name):
    soundfile.write(tmp_path / "in.wav", np.concatenate([speech, speech / 5, speech[:7777]]), 16000)
    assert degrade(tmp_path / "in.wav", "-o", tmp_path / "whole" / name, "--channel", label) == 0
    monkeypatch.setattr(degrading, "BLOCK", 32000)
    assert degrade(tmp_path / "in.wav", "-o", tmp_path / "cut" / name, "--channel", label) == 0
    (whole, rate), (cut, _) = (audio.read(tmp_path / folder / name) for folder in ("whole", "cut"))
    assert rate == channels.parse(label).rate and whole.shape == cut.shape
    assert np.square(whole - cut).sum() < (0.3 if name == "a.amr" else 0.01) * np.square(whole).sum()


def test_memory_does_not_grow_with_the_file(speech, tmp_path, monkeypatch):
    monkeypatch.setattr(degrading, "BLOCK", 160000)
    peaks = []
    for minutes in (1, 10):
        soundfile.write(tmp_path / "in.wav", np.resize(speech, minutes * 960000), 16000)
        tracemalloc.start()
        assert degrade(tmp_path / "in.wav", "-o", tmp_path / f"{minutes}.wav", "--channel", "clean") == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


@pytest.mark.parametrize("command", ["degrade", "enhance"])
def test_floats_on_the_scale_of_integers_are_refused(speech, tmp_path, capsys, command):
    soundfile.write(tmp_path / "in.wav", speech * 32768, 16000, "FLOAT")
    assert main([command, str(tmp_path / "in.wav"), "-o", str(tmp_path / "out.wav")]) == 1
    assert "full scale" in capsys.readouterr().err and not (tmp_path / "out.wav").exists()
