import asyncio
import io
import queue
import threading
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPConnection
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from websockets.exceptions import ConnectionClosed
from websockets.sync import client, server

import lit_bwe
from lit_bwe import audio
from lit_bwe.serving import audiosocket, websocket
from lit_bwe.serving.access import Access
from lit_bwe.serving.server import Server

MODEL = "wideline-live"


class Ports:
    """Real clients of a server on loopback."""

    def __init__(self, port, audiosocket_port=None):
        self.port, self.audiosocket_port = port, audiosocket_port

    def connect(self, query="encoding=ulaw", headers=None, **options):
        url = f"ws://127.0.0.1:{self.port}/stream?{query}"
        return client.connect(url, additional_headers=headers, proxy=None, **options)

    def get(self, path, headers=None):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        connection.request("GET", path, headers=headers or {})
        with connection.getresponse() as response:
            return response.status, response.read().decode()

    @staticmethod
    def rest(socket):
        """All the audio that is yet to come, and how the server closed."""
        messages = []
        with suppress(ConnectionClosed):
            while True:
                messages.append(socket.recv(60))
        return np.frombuffer(b"".join(messages), "<i2") / 32768, socket.close_code, socket.close_reason


@contextmanager
def running(answer="wide", access=None, max_calls=8, idle_seconds=60, **outputs):
    started = queue.Queue()

    async def run():
        served = Server(lit_bwe.load(MODEL), access or Access(), max_calls, idle_seconds, **outputs)
        stop = asyncio.Event()
        async with (
            websocket.listen(served, "127.0.0.1", 0) as web,
            await audiosocket.listen(served, "127.0.0.1", 0, answer) as asterisk,
        ):
            ports = Ports(*(next(iter(one.sockets)).getsockname()[1] for one in (web, asterisk)))
            ports.server = served
            started.put((ports, asyncio.get_running_loop(), stop))
            await stop.wait()

    thread = threading.Thread(target=asyncio.run, args=[run()], daemon=True)
    thread.start()
    ports, loop, stop = started.get(timeout=60)
    try:
        yield ports
    finally:
        loop.call_soon_threadsafe(stop.set)
        thread.join()


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(running(**options))


@pytest.fixture
def ports_type():
    return Ports


@pytest.fixture
def listener():
    """A user's service for --forward. It talks back, and queues each connection's messages."""
    heard = queue.Queue()

    def handle(socket):
        with suppress(ConnectionClosed):
            for _ in range(100):
                socket.send("chatter")
        heard.put(list(socket))

    with server.serve(handle, "127.0.0.1", 0) as service:
        threading.Thread(target=service.serve_forever, daemon=True).start()
        yield SimpleNamespace(url=f"ws://127.0.0.1:{service.socket.getsockname()[1]}/", heard=heard)


@pytest.fixture(scope="session")
def voices(speech):
    """Three short calls as µ-law and as 16-bit audio, each with what `enhance` makes of it."""
    layout, made = {"format": "RAW", "subtype": "ULAW"}, []
    for piece in np.split(audio.resample(speech, 16000, 8000)[4000:16000], 3):
        file = io.BytesIO()
        soundfile.write(file, piece, 8000, **layout)
        narrow = soundfile.read(io.BytesIO(file.getvalue()), samplerate=8000, channels=1, dtype="<i2", **layout)[0]
        wide = pytest.approx(lit_bwe.enhance(narrow, 8000, MODEL), abs=1e-4)
        made.append(SimpleNamespace(ulaw=file.getvalue(), s16le=narrow.tobytes(), wide=wide))
    return made
