import gc
import socket as sockets
import time
from contextlib import ExitStack, suppress

import pytest
from prometheus_client.parser import text_string_to_metric_families
from websockets.exceptions import ConnectionClosed, InvalidStatus

from lit_bwe.inference import Stream, process_many
from lit_bwe.serving import batcher, call

STOP = '{"event": "stop"}'


def whole_call(served, voice):
    with served.connect() as socket:
        socket.send(voice.ulaw)
        socket.send(STOP)
        return served.rest(socket) == (voice.wide, 1000, "")


def metric(served, name, **labels):
    families = text_string_to_metric_families(served.get("/metrics")[1])
    return next(one.value for family in families for one in family.samples if one[:2] == (name, labels))


def test_calls_that_are_cut_anywhere_each_get_the_file_result(serve, voices):
    served = serve()
    with ExitStack() as stack:
        calls = [(stack.enter_context(served.connect("input_rate=8000&rate=16000")), voice) for voice in voices]
        for start in range(0, 8000, 333):
            for socket, voice in calls:
                socket.send(voice.s16le[start : start + 333])
        for socket, voice in calls:
            socket.send(STOP)
            assert served.rest(socket) == (voice.wide, 1000, "")
    assert served.get("/health") == (200, "ok\n")
    assert metric(served, "lit_bwe_calls_total", protocol="websocket") == 3
    assert metric(served, "lit_bwe_audio_seconds_total") == pytest.approx(1.5)
    assert metric(served, "lit_bwe_delay_seconds_count") >= 3
    assert metric(served, "lit_bwe_active_calls") == 0


def test_a_packet_is_answered_before_the_next_at_the_chosen_rate(serve):
    with serve().connect("encoding=alaw&rate=48000") as socket:
        socket.send(bytes(480))
        socket.recv(60)
        socket.send(bytes(160))
        assert len(socket.recv(60)) == 2 * 960


def test_a_sender_beyond_the_backlog_is_slowed_and_loses_nothing(serve):
    served = serve()
    with served.connect() as socket:
        socket.send(bytes(12 * 8000))
        socket.send(STOP)
        assert len(served.rest(socket)[0]) == 12 * 16000


def test_ended_calls_leave_no_state(serve, voices):
    served = serve()
    gc.collect()
    before = sum(type(thing) is Stream for thing in gc.get_objects())
    assert all(whole_call(served, voice) for voice in voices)
    gc.collect()
    assert sum(type(thing) is Stream for thing in gc.get_objects()) <= before + 1  # the last batch


@pytest.mark.parametrize(
    ("query", "message"),
    [("encoding=mp3", "ulaw"), ("rate=16001", "cannot work at"), ("input_rate=x", "hertz"), ("rat=1", "only")],
)
def test_a_bad_query_is_refused_in_the_handshake(serve, query, message):
    with pytest.raises(InvalidStatus) as refusal, serve().connect(query):
        pass
    assert refusal.value.response.status_code == 400 and message in refusal.value.response.body.decode()


@pytest.mark.parametrize(
    ("message", "code"),
    [("hello", 1008), ("[" * 50000, 1008), ('{"event": []}', 1008), (" " * 70000, 1009), (bytes(2**20 + 1), 1009)],
    ids=["text", "nested", "event", "long text", "long audio"],
)
def test_a_bad_message_ends_only_its_own_call(serve, voices, message, code):
    served = serve()
    with served.connect() as good, served.connect() as bad:
        good.send(voices[0].ulaw[:999])
        with suppress(ConnectionClosed):
            bad.send(message)
        assert served.rest(bad)[1] == code
        good.send(voices[0].ulaw[999:])
        good.send(STOP)
        assert served.rest(good)[0] == voices[0].wide


def test_a_call_beyond_the_limit_is_refused_until_there_is_room(serve, voices):
    served = serve(max_calls=1)
    with served.connect() as first:
        first.send(bytes(800))
        first.recv(60)
        with pytest.raises(InvalidStatus, match="503"), served.connect():
            pass
        first.send(STOP)
        served.rest(first)
    assert whole_call(served, voices[0])
    assert metric(served, "lit_bwe_refusals_total", reason="calls") == 1


def test_a_silent_client_is_dropped(serve):
    served = serve(idle_seconds=0.05)
    with served.connect() as socket:
        assert served.rest(socket)[1:] == (1008, "the client was silent for too long")


def test_a_flood_of_pongs_is_cut_off(serve):
    with serve().connect() as socket, pytest.raises(ConnectionClosed):
        for _ in range(100_000):
            socket.pong()


def test_a_call_that_falls_behind_is_told_so(serve, monkeypatch):
    monkeypatch.setattr(call, "BACKLOG_SECONDS", 1e-9)
    served = serve()
    with served.connect() as socket:
        socket.send(bytes(800))
        _, code, reason = served.rest(socket)
    assert code == 1013 and "behind" in reason


def test_a_client_that_reads_nothing_is_dropped_and_holds_up_nobody(serve, voices, monkeypatch):
    monkeypatch.setattr(call, "SEND_SECONDS", 0.2)
    served = serve()
    with served.connect("encoding=ulaw&rate=192000", max_queue=1, close_timeout=0.1) as deaf:
        deaf.socket.setsockopt(sockets.SOL_SOCKET, sockets.SO_RCVBUF, 4096)
        deaf.send(bytes(100 * 8000))
        assert whole_call(served, voices[0])
        for _ in range(600):
            if metric(served, "lit_bwe_refusals_total", reason="backlog"):
                break
            time.sleep(0.1)
        assert served.rest(deaf)[0].size < 100 * 192000
    assert metric(served, "lit_bwe_refusals_total", reason="backlog") == 1


def test_a_failed_recording_is_reported_and_the_call_goes_on(serve, voices, tmp_path, caplog):
    served = serve(record=tmp_path / "removed")
    assert whole_call(served, voices[0])
    assert metric(served, "lit_bwe_output_failures_total") == 1 and "a recording failed" in caplog.text


def test_senders_that_outrun_real_time_take_turns(serve, monkeypatch):
    served, batches = serve(), []
    monkeypatch.setattr(call, "monotonic", lambda: 0.0)  # so that all audio beyond the first second is early
    monkeypatch.setattr(batcher, "process_many", lambda packets: batches.append(len(packets)) or process_many(packets))
    with served.connect() as first, served.connect() as second:
        for socket in (first, second):
            socket.send(bytes(4 * 8000))
            socket.send(STOP)
        assert [len(served.rest(socket)[0]) for socket in (first, second)] == [4 * 16000] * 2
    assert batches.count(2) <= 10  # each has five turns before it is early
