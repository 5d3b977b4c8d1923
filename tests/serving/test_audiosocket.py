import json
import socket
import uuid

import numpy as np
import pytest
import soundfile

ID = uuid.UUID("40325ec2-5efd-4bd3-805f-53576e581d13")
GREETING, HANGUP = b"\x01\x00\x10" + ID.bytes, b"\x00\x00\x00"


def frames(data, kind=0x10, size=320):
    return b"".join(bytes([kind, *size.to_bytes(2)]) + data[at : at + size] for at in range(0, len(data), size))


def messages(file):
    while header := file.read(3):
        yield header[0], file.read(int.from_bytes(header[1:]))


def exchange(served, data):
    with socket.create_connection(("127.0.0.1", served.audiosocket_port), 60) as line, line.makefile("rb") as file:
        for start in range(0, len(data), 211):
            line.sendall(data[start : start + 211])
        return list(messages(file))


def test_a_call_comes_back_wide_in_frames_of_20_ms(serve, voices):
    *sound, last = exchange(serve(), GREETING + b"\x03\x00\x015" + frames(voices[0].s16le) + HANGUP)
    assert {(kind, len(payload)) for kind, payload in sound} == {(0x12, 640)} and last == (0, b"")
    assert np.frombuffer(b"".join(payload for _, payload in sound), "<i2") / 32768 == voices[0].wide


@pytest.mark.parametrize(("answer", "kind", "size"), [("narrow", 0x10, 320), ("wide", 0x12, 640), ("wide", 0x16, 1920)])
def test_each_frame_in_brings_one_frame_out(serve, answer, kind, size):
    port = serve(answer=answer).audiosocket_port
    with socket.create_connection(("127.0.0.1", port), 60) as line, line.makefile("rb") as file:
        line.sendall(GREETING + frames(bytes(2 * size), kind, size))
        for _ in range(5):
            line.sendall(frames(bytes(size), kind, size))
            answered, payload = next(messages(file))
            assert (answered, len(payload)) == (kind, size)


def test_a_call_can_be_recorded_without_an_answer(serve, voices, tmp_path):
    assert exchange(serve(answer="none", record=tmp_path), GREETING + frames(voices[0].s16le) + HANGUP) == [(0, b"")]
    (path,) = tmp_path.glob("*.wav")
    assert soundfile.read(path) == (voices[0].wide, 16000)
    assert json.loads(path.with_suffix(".json").read_text())["id"] == str(ID)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"POST / HTTP/1.1\r\n\r\n", b"UUID"),
        (GREETING + b"\x42\xff\xff", b"type 0x42"),
        (GREETING + frames(bytes(320)) + frames(bytes(320), 0x12), b"changed its sample rate"),
    ],
)
def test_a_bad_message_gets_an_error(serve, data, reason):
    kind, payload = exchange(serve(), data)[-1]
    assert kind == 0xFF and reason in payload


def test_the_limits_are_shared_with_websocket(serve):
    served = serve(max_calls=1)
    with served.connect() as first:
        first.send(bytes(800))
        first.recv(60)
        assert exchange(served, GREETING) == [(0xFF, b"the server is at its limit of 1 calls")]
    assert b"silent" in exchange(serve(idle_seconds=0.05), GREETING + b"\x10\x01")[-1][1]
