import numpy as np
import soundfile
from scipy.signal import correlate

from lit_bwe import audio, channels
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
