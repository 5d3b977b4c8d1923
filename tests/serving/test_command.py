import os
import socket
import subprocess
import sys

import pytest
import soundfile
from websockets.exceptions import InvalidStatus

from lit_bwe.cli.main import main


def test_sigterm_finishes_every_recording_and_no_token_is_logged(ports_type, voices, tmp_path):
    folder = tmp_path / "calls"
    command = [sys.executable, *"-m lit_bwe serve --model wideline-live --port 0 --audiosocket-port 0".split()]
    environment = os.environ | {"LIT_BWE_TOKEN": "sesame"}
    with subprocess.Popen([*command, "--record", folder], stderr=subprocess.PIPE, text=True, env=environment) as child:
        try:
            lines = [child.stderr.readline(), child.stderr.readline()]
            served = ports_type(*(int(line.partition("127.0.0.1:")[2].partition("/")[0]) for line in lines[::-1]))
            for query in ("token=sesame!", "token=sesame&sesame"):
                with pytest.raises(InvalidStatus), served.connect(query):
                    pass
            with (
                served.connect("token=sesame") as web,
                socket.create_connection(("127.0.0.1", served.audiosocket_port), 60) as line,
            ):
                line.sendall(b"\x01\x00\x10" + bytes(16) + b"\x10\x1f\x40" + voices[0].s16le)
                line.recv(1)
                web.send(voices[0].s16le)
                child.terminate()
                assert served.rest(web)[:2] == (voices[0].wide, 1001)
            log = child.communicate(timeout=60)[1]
        finally:
            child.kill()
    assert child.returncode == 0 and "credentials" in log and "sesame" not in log and "Traceback" not in log
    assert [soundfile.read(path)[0] for path in folder.glob("2*.wav")] == [voices[0].wide] * 2
    assert len(list(folder.iterdir())) == 4 and folder.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--host 0.0.0.0 --model upsample", "LIT_BWE_TOKEN"),
        ("--forward https://127.0.0.1", "ws:// or wss://"),
        ("--twilio-url wss://calls.example/stream", "TWILIO_AUTH_TOKEN"),
        ("--audiosocket-answer none", "--record"),
        ("--max-calls 0", "above zero"),
        ("--port 70000", "invalid port"),
        ("--model upsample", "cannot stream"),
    ],
)
def test_a_mistake_gets_one_line(arguments, message, capsys, monkeypatch):
    for name in ("LIT_BWE_TOKEN", "TWILIO_AUTH_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    assert main(["serve", "--port", "0", *arguments.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_a_port_in_use_gets_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        arguments = f"-m lit_bwe serve --model wideline-live --port 0 --audiosocket-port {taken.getsockname()[1]}"
        result = subprocess.run([sys.executable, *arguments.split()], capture_output=True, text=True, timeout=60)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1 and "in use" in line
