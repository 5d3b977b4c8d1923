"""One voice on its way from a client, through the model, to its outputs."""

import asyncio
import logging
from collections import deque
from contextlib import nullcontext
from time import monotonic
from typing import TYPE_CHECKING, Any

import numpy as np
from websockets.exceptions import WebSocketException

from lit_bwe.errors import UserError, one_line
from lit_bwe.inference import Stream
from lit_bwe.serving.outputs import Forward, Recorder, Send
from lit_bwe.serving.refusals import Refusal

if TYPE_CHECKING:
    from lit_bwe.serving.server import Client

TURN_SECONDS = 0.2  # the most of one call's audio in a batch
BACKLOG_SECONDS = 10  # the most audio that waits, and the longest that it may
SEND_SECONDS = 5  # for an output to take a piece
OUTPUT_ERRORS = (OSError, UserError, WebSocketException)

logger = logging.getLogger(__name__)


class Call:
    def __init__(self, client: "Client", stream: Stream, details: dict[str, Any], reply: Send | None) -> None:
        self._client, self._server, self._stream, self._reply = client, client.server, stream, reply
        details = details | {"rate": stream.rates.output}
        self._outputs: list[Recorder | Forward] = []
        if self._server.record:
            self._outputs.append(Recorder(self._server.record, details))
        if self._server.forward:
            self._outputs.append(Forward(self._server.forward, details))
        self._bytes_per_second = stream.rates.input * stream.decoder.width
        self._pieces: deque[tuple[float, bytearray]] = deque()  # each with the time at which it came
        self._arrived, self._room = asyncio.Event(), asyncio.Event()
        self._ended, self._due = False, 0.0
        self._worker = asyncio.create_task(self._work())
        self._worker.add_done_callback(lambda _: client.end())

    async def feed(self, data: bytes) -> None:
        """Waits while the backlog is full, which slows a fast sender down."""
        most, rest = round(TURN_SECONDS * self._bytes_per_second), memoryview(data)
        while rest:
            if not self._pieces or len(self._pieces[-1][1]) == most:
                while len(self._pieces) >= BACKLOG_SECONDS / TURN_SECONDS:
                    self._room.clear()
                    await self._room.wait()
                self._pieces.append((monotonic(), bytearray()))
            piece = self._pieces[-1][1]
            count = most - len(piece)
            piece += rest[:count]
            rest = rest[count:]
            self._arrived.set()

    async def finish(self) -> None:
        """Returns once all that was fed has reached the outputs, and they are closed."""
        self._ended = True
        self._arrived.set()
        await self._worker

    async def _work(self) -> None:
        try:
            await self._enhance()
        finally:
            for output in list(self._outputs):
                await self._close(output)

    async def _enhance(self) -> None:
        server = self._server
        while self._reply or self._outputs:
            if not self._pieces:
                if self._ended:
                    return await self._deliver(self._stream.flush())
                self._arrived.clear()
                await self._arrived.wait()
                continue
            came, piece = self._pieces.popleft()
            self._room.set()
            seconds = len(piece) / self._bytes_per_second
            ahead = self._runs_ahead(seconds)
            async with server.one_ahead if ahead else nullcontext():
                wide = await server.batcher.process(self._stream, bytes(piece))
            await self._deliver(wide)
            server.metrics.audio.inc(seconds)
            if not ahead:
                server.metrics.delay.observe(monotonic() - came)
            if monotonic() - came > BACKLOG_SECONDS:
                self._client.end(Refusal("backlog", f"the call fell more than {BACKLOG_SECONDS} s behind"))
        return None

    def _runs_ahead(self, seconds: float) -> bool:
        """A leaky bucket: whether the call has lately gone more than twice as fast as speech."""
        now = monotonic()
        self._due = min(max(self._due, now) + seconds / 2, now + 1)
        return self._due > now + 0.5

    async def _deliver(self, wide: np.ndarray) -> None:
        if not wide.size:
            return
        if self._reply:
            try:
                async with asyncio.timeout(SEND_SECONDS):
                    await self._reply(wide)
            except TimeoutError:
                self._reply = None
                self._client.end(Refusal("backlog", f"the client read nothing for {SEND_SECONDS} s"))
            except OUTPUT_ERRORS:  # it hung up
                self._reply = None
        for output in list(self._outputs):
            try:
                async with asyncio.timeout(SEND_SECONDS):
                    await output.send(wide)
            except OUTPUT_ERRORS as error:
                self._report(output, error)
                await self._close(output)
                if not self._reply and not self._outputs:
                    self._client.end(Refusal("output", "the server could not record or forward the call"))

    async def _close(self, output: Recorder | Forward) -> None:
        self._outputs.remove(output)
        try:
            await output.close()
        except OUTPUT_ERRORS as error:
            self._report(output, error)

    def _report(self, output: Recorder | Forward, error: Exception) -> None:
        self._server.metrics.failures.inc()
        if isinstance(output, Recorder):
            logger.error("a recording failed: %s", one_line(error))
        else:  # the message may quote the URL, which may hold a password
            logger.error("a call could not be forwarded (%s)", type(error).__name__)
