import base64
import json
import socket as sockets

import numpy as np
import pytest
import soundfile

START = {
    "streamSid": "../../MZ1",
    "callSid": "/tmp/CA1",
    "tracks": ["inbound", "outbound"],
    "customParameters": {"caller": "Zoë"},
    "mediaFormat": {"encoding": "audio/x-mulaw", "sampleRate": 8000, "channels": 1},
}


def events(tracks, start=START):
    yield {"event": "connected", "protocol": "Call", "version": "1.0.0"}
    yield {"event": "start", "sequenceNumber": "1", "start": start, "streamSid": start["streamSid"]}
    for first in range(0, 4000, 160):
        for track, voice in tracks.items():
            payload = base64.b64encode(voice.ulaw[first : first + 160]).decode()
            yield {"event": "media", "media": {"track": track, "timestamp": str(first // 8), "payload": payload}}
    yield {"event": "dtmf", "dtmf": {"track": "inbound_track", "digit": "1"}}


def play(served, messages):
    with served.connect("") as socket:
        for message in messages:
            socket.send(json.dumps(message))
        answers, code, reason = served.rest(socket)
    assert not answers.size
    return code, reason


def test_each_track_is_recorded_privately_and_forwarded(serve, voices, listener, tmp_path):
    tracks = {"inbound": voices[0], "outbound": voices[1]}
    served = serve(record=tmp_path, forward=listener.url)
    assert play(served, [*events(tracks), {"event": "stop", "stop": {}}]) == (1000, "")
    assert [path.stat().st_mode & 0o777 for path in tmp_path.iterdir()] == [0o600] * 4
    recorded = {json.loads(path.read_text())["track"]: path for path in tmp_path.glob("2*Z-*.json")}
    for track, voice in tracks.items():
        assert json.loads(recorded[track].read_text())["start"] == START
        assert soundfile.read(recorded[track].with_suffix(".wav")) == (voice.wide, 16000)
    for _ in range(2):
        first, *sound, last = listener.heard.get(timeout=60)
        first = json.loads(first)
        assert np.frombuffer(b"".join(sound), "<i2") / 32768 == tracks.pop(first.pop("track")).wide
        assert first == {"event": "start", "encoding": "s16le", "rate": 16000, "protocol": "twilio", "start": START}
        assert json.loads(last) == {"event": "stop"}


@pytest.mark.parametrize("media", [{"payload": "é"}, {"payload": "", "track": []}, {}, 3])
def test_a_bad_event_ends_the_call_and_keeps_what_came(serve, voices, tmp_path, media):
    code, _ = play(serve(record=tmp_path), [*events({"inbound": voices[0]}), {"event": "media", "media": media}])
    (path,) = tmp_path.glob("*.wav")
    assert code == 1008 and soundfile.read(path)[0] == voices[0].wide


def test_a_stream_that_cannot_be_served_is_told_why(serve, tmp_path):
    assert "--forward or --record" in play(serve(), list(events({}))[:2])[1]
    linear = START | {"mediaFormat": {"encoding": "audio/x-l16"}}
    assert "audio/x-mulaw" in play(serve(record=tmp_path), list(events({}, linear))[:2])[1]


def test_a_dead_forward_costs_no_recording_and_leaks_no_password(serve, voices, tmp_path, caplog):
    messages = [*events({"inbound": voices[0]}), {"event": "stop"}]
    with sockets.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"ws://user:sesame@127.0.0.1:{closed.getsockname()[1]}/"
        assert play(serve(record=tmp_path, forward=url), messages)[0] == 1000
        assert play(serve(forward=url), messages[:10])[0] == 1011
    (path,) = tmp_path.glob("*.wav")
    assert soundfile.read(path)[0] == voices[0].wide
    assert "could not be forwarded" in caplog.text and "sesame" not in caplog.text
