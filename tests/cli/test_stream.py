import io
import subprocess
import sys

import numpy as np
import pytest
import soundfile

import lit_bwe
from lit_bwe import audio
from lit_bwe.cli.main import main


class Trickle(io.BytesIO):
    def read1(self, size):
        return super().read1(333)  # ends in the middle of a 16-bit sample


@pytest.mark.parametrize(("encoding", "subtype"), [("s16le", "PCM_16"), ("ulaw", "ULAW"), ("alaw", "ALAW")])
def test_a_pipe_gives_the_file_result(encoding, subtype, speech, tmp_path, monkeypatch, capsysbinary):
    path = tmp_path / f"a.{encoding.replace('s16le', 'sln')}"
    soundfile.write(path, audio.resample(speech, 16000, 8000)[4000:9001], 8000, subtype, "LITTLE", "RAW")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(Trickle(path.read_bytes())))
    assert main(["stream", "--model", "wideline-live", "--encoding", encoding]) == 0
    wide = audio.from_pcm16(np.frombuffer(capsysbinary.readouterr().out, "<i2"))
    np.testing.assert_allclose(wide, lit_bwe.enhance(audio.read_mono(path, 8000), 8000, "wideline-live"), atol=1e-4)


def test_each_packet_is_answered_at_once_and_hanging_up_is_no_error():
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-m", "lit_bwe", "stream"], bufsize=0, **pipes) as process:
        process.stdin.write(bytes(2 * 480))
        assert len(process.stdout.read(4096)) == 4 * (480 - 336)
        process.stdin.write(bytes(2 * 160))
        assert len(process.stdout.read(4096)) == 4 * 160
        process.stdout.close()
        process.stdin.close()
        assert process.stderr.read() == b""
    assert process.returncode == 0


def test_a_file_with_a_header_is_refused(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"#!AMR\n" + bytes(100))))
    assert main(["stream"]) == 1
    assert "file header" in capsys.readouterr().err


def test_the_rates_can_be_chosen(monkeypatch, capsysbinary):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(Trickle(bytes(2 * 1600 + 1))))
    assert main("stream --model wideline-live --input-rate 16000 --rate 48000".split()) == 0
    wide, notices = capsysbinary.readouterr()
    assert len(wide) == 2 * 4800 and b"middle of a sample" in notices
