import io
import os
import resource
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import av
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
    *errors, first, _, totals = capsys.readouterr().err.splitlines()
    errors.sort()
    assert len(errors) == 2 and "nothing.wav holds no samples" in errors[0] and "text.wav" in errors[1]
    assert (first, totals) == (
        "lit-bwe: calls/a.wav: enhanced all 1.0 s",
        "lit-bwe: 4 files: 2 enhanced in full, 2 failed",
    )


def test_whatever_a_folder_holds_is_enhanced_or_named(calls, tmp_path, monkeypatch):
    def scandir(path, usual=os.scandir):  # permissions would not stop root
        if str(path).endswith("may"):
            raise PermissionError(13, "Permission denied", path)
        return usual(path)

    for name in ("notes.txt", ".hidden.wav", "c.pcm", "d.siren7", os.fsdecode(b"caf\xe9.PCMA")):
        (calls / name).write_bytes(b"\xd5" * 800)
    (calls / "call-17").write_bytes((calls / "a.wav").read_bytes())
    os.mkfifo(calls / "live.wav")
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scandir)
        patch.setattr(sys, "stderr", io.StringIO())
        assert enhance("calls", "-o", "out") == 1
        told = sys.stderr.getvalue()
    assert listing(tmp_path / "out") == ["a.wav", os.fsdecode(b"caf\xe9.wav"), "call-17.wav"]
    for words in ("notes.txt", ".hidden.wav", "c.pcm: it has no header", "d.siren7", "live.wav", "may: Permission"):
        assert words in told
    assert told.endswith("9 files: 3 enhanced in full, 3 failed, 3 left out\n")


def test_an_encoding_serves_a_folders_unlabelled_files_and_spoils_no_others(calls):
    (calls / "b.raw").write_bytes(bytes(16000))
    (calls / "c.ulaw").write_bytes(b"\xff" * 16000)
    options = ["--encoding", "s16le", "--input-rate", "16000", "--threads", "2"]
    assert enhance("calls", "-o", "out", *options) == 0
    assert [soundfile.info(f"out/{stem}.wav").duration for stem in "abc"] == [1, 0.5, 2]
    assert enhance("calls/c.ulaw", "-o", "named.wav", *options) == 0
    assert soundfile.info("named.wav").duration == 0.5


@pytest.mark.parametrize(
    ("output", "suffix"),
    [("calls/out", "wav"), *(("calls", suffix) for suffix in "wav flac aiff mp3 opus ogg".split())],
)
def test_a_second_run_does_not_enhance_its_own_outputs(output, suffix, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "calls").mkdir()
    (tmp_path / "calls/a.ulaw").write_bytes(b"\xff" * 8000)
    for again in ("--overwrite", "--overwrite", "--skip-existing"):
        assert enhance("calls", "-o", output, "--format", suffix, again) == 0
        assert len(listing(tmp_path / "calls")) == 2
    assert soundfile.info(f"{output}/a.{suffix}").duration == 1


def test_a_wildcard_that_takes_in_the_output_folder_enhances_nothing_twice(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.ulaw").write_bytes(b"\xff" * 8000)
    for _ in range(2):
        assert enhance(*map(str, tmp_path.iterdir()), "-o", "out", "--overwrite") == 0
        assert listing(tmp_path / "out") == ["a.wav"]


def test_a_transport_stream_is_told_from_typescript_and_every_extension_left_out_is_named(tmp_path, capsys):
    with av.open(tmp_path / "a.ts", "w") as file:
        stream = file.add_stream("aac", 8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), "flt", "mono")
        frame.rate, frame.pts = 8000, 0
        file.mux([*stream.encode(frame), *stream.encode(None)])
    others = [f"b.{suffix}" for suffix in "ts c d e f g h i j k l m".split()]
    for name in others:
        (tmp_path / name).write_text("Good morning")
    assert enhance(str(tmp_path), "-o", str(tmp_path / "out"), "--model", "upsample") == 0
    told = capsys.readouterr().err
    assert listing(tmp_path / "out") == ["a.wav"] and all(name in told for name in others)


def test_an_output_is_as_private_as_its_input(calls, tmp_path):
    (calls / "a.wav").chmod(0o600)
    assert enhance("calls", "-o", "out") == 0
    assert (tmp_path / "out/a.wav").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("source", "target"), [("-", "-"), ("/dev/stdin", "/dev/stdout")])
def test_pipes_give_what_files_give(source, target, calls, tmp_path):
    audio.write(calls / "saved.flac", audio.resample(audio.read_mono(calls / "a.wav", 8000), 8000, 44100), 44100)
    assert enhance("calls/saved.flac", "-o", "b.wav") == 0
    (tmp_path / "spool").mkdir()
    result = subprocess.run(
        [*COMMAND, source, "-o", target, "--model", "wideline-live"],
        input=(calls / "saved.flac").read_bytes(),
        stdout=subprocess.PIPE,
        env={**os.environ, "TMPDIR": str(tmp_path / "spool")},
    )
    assert result.stdout == (tmp_path / "b.wav").read_bytes()
    assert not list((tmp_path / "spool").iterdir())


def test_named_pipes_are_read_and_written_whole(calls, tmp_path):
    os.mkfifo("in.ulaw")
    os.mkfifo("out.flac")
    with ThreadPoolExecutor() as pool:
        pool.submit((tmp_path / "in.ulaw").write_bytes, b"\xff" * 12000)
        result = pool.submit((tmp_path / "out.flac").read_bytes)
        assert enhance("in.ulaw", "-o", "out.flac") == 0
    assert soundfile.info(io.BytesIO(result.result())).duration == 1.5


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


@pytest.mark.parametrize(("number", "name"), [(signal.SIGINT, "long.sln"), (signal.SIGTERM, "long.sln16")])
def test_a_signal_stops_a_long_file_and_leaves_nothing(number, name, calls, tmp_path):
    with (calls / name).open("wb") as file:
        file.truncate(2 * 8000 * 3600 * 100)  # sparse
    command = [*COMMAND, f"calls/{name}", "-o", "out/long.flac", "--model", "upsample"]
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        while not listing(tmp_path / "out") and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(number)
    assert process.returncode == 128 + number and not listing(tmp_path / "out")
