import resource
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import soundfile

import lit_bwe
from lit_bwe import audio
from lit_bwe.cli.main import main

COMMAND = [sys.executable, "-m", "lit_bwe", "enhance"]


@pytest.fixture
def calls(tmp_path, speech, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "calls/may").mkdir(parents=True)
    for name in ("a.wav", "may/b é.FLAC"):
        audio.write(tmp_path / "calls" / name, audio.resample(speech, 16000, 8000)[4000:12000], 8000)
    return tmp_path / "calls"


def enhance(*arguments):
    return main(["enhance", "--model", "wideline-live", *arguments])


def listing(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_a_file_gives_the_python_result_without_torch(calls):
    check = "import sys; from lit_bwe.cli.main import main; main(); assert not {'torch', 'scipy'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", check, "enhance", "calls/a.wav", "-o", "b.wav"], check=True)
    written, rate = soundfile.read("b.wav", dtype="int16")
    assert (rate, soundfile.info("b.wav").subtype) == (16000, "PCM_16")
    assert np.array_equal(written, audio.to_pcm16(lit_bwe.enhance(*soundfile.read("calls/a.wav"))))


def test_a_folder_is_mirrored_and_bad_files_do_not_stop_it(calls, tmp_path, capsys):
    (calls / "text.wav").write_text("not audio\n" * 50)
    audio.write(calls / "nothing.wav", np.zeros(0), 8000)
    assert enhance("calls", "-o", "out", "--format", "flac", "--sample-type", "int24") == 1
    assert listing(tmp_path / "out") == ["a.flac", "may/b é.flac"]
    assert soundfile.info("out/a.flac").subtype == "PCM_24"
    errors = sorted(capsys.readouterr().err.splitlines())
    assert len(errors) == 2 and "nothing.wav holds no samples" in errors[0] and "text.wav" in errors[1]


def test_outputs_are_replaced_only_when_asked_and_inputs_never(calls, tmp_path, capsys):
    kept, original = tmp_path / "out/a.wav", (calls / "a.wav").read_bytes()
    kept.parent.mkdir()
    kept.write_bytes(b"mine")
    assert enhance("calls", "-o", "out") == 1
    assert "--overwrite" in capsys.readouterr().err
    assert enhance("calls", "-o", "out", "--skip-existing") == 0
    assert kept.read_bytes() == b"mine" and len(listing(kept.parent)) == 2
    assert enhance("calls", "-o", "out", "--overwrite") == 0
    assert soundfile.info(kept).frames == 16000

    (tmp_path / "link.wav").symlink_to(calls / "a.wav")
    for source, output in [("calls", "calls"), ("calls/a.wav", "calls/a.wav"), ("link.wav", "calls/a.wav")]:
        assert enhance(source, "-o", output, "--overwrite") == 1
    assert (calls / "a.wav").read_bytes() == original


def test_two_inputs_never_share_an_output(calls, tmp_path, capsys):
    (calls / "a.ulaw").write_bytes(b"\xff" * 800)
    assert enhance("calls", "-o", "out") == 0
    assert listing(tmp_path / "out") == ["a.ulaw.wav", "a.wav.wav", "may/b é.wav"]
    assert "shares its stem" in capsys.readouterr().err

    audio.write(calls / "may/a.wav", np.zeros(10), 8000)
    assert enhance("calls/a.wav", "calls/may/a.wav", "-o", "flat") == 1
    assert "would both become" in capsys.readouterr().err and not (tmp_path / "flat").exists()


def test_wideband_audio_is_written_through_with_a_notice(calls, speech, capsys):
    audio.write(calls / "studio.wav", speech, 16000)
    assert enhance("calls/studio.wav", "-o", "kept.wav") == 0
    assert "--force" in capsys.readouterr().err
    assert np.array_equal(soundfile.read("kept.wav")[0], speech)
    assert enhance("calls/studio.wav", "-o", "forced.wav", "--force") == 0
    assert not np.array_equal(soundfile.read("forced.wav")[0], speech)


@pytest.mark.parametrize("size", [0x7FFF0000, 0xF0000000, 0xFFFFFFFF])
def test_a_header_that_claims_days_still_gives_a_plain_wav(calls, size):
    data, claim = (calls / "a.wav").read_bytes(), size.to_bytes(4, "little")
    (calls / "a.wav").write_bytes(data[:4] + claim + data[8:40] + claim + data[44:])
    assert enhance("calls/a.wav", "-o", "b.wav") == 0
    assert (soundfile.info("b.wav").format, soundfile.info("b.wav").frames) == ("WAV", 16000)


def test_running_out_of_room_leaves_one_line_and_no_file(calls, tmp_path):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    result = subprocess.run(
        [*COMMAND, "calls/a.wav", "-o", "out/a.wav"], capture_output=True, text=True, preexec_fn=little_room
    )
    assert result.returncode == 1 and "disk is full" in result.stderr and result.stderr.count("\n") == 1
    assert not listing(tmp_path / "out")


def test_ctrl_c_stops_a_long_file_and_leaves_nothing(calls, tmp_path):
    with (calls / "long.sln").open("wb") as file:
        file.truncate(2 * 8000 * 3600 * 100)  # sparse
    command = [*COMMAND, "calls/long.sln", "-o", "out/long.flac", "--model", "upsample"]
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        while not listing(tmp_path / "out") and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130 and not listing(tmp_path / "out")
