"""What all protocols share: the model, the limits, and the life of a connection."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import Any

from lit_bwe.errors import UserError
from lit_bwe.inference import Enhancer, Stream
from lit_bwe.serving.access import Access
from lit_bwe.serving.batcher import Batcher
from lit_bwe.serving.call import Call
from lit_bwe.serving.metrics import Metrics
from lit_bwe.serving.outputs import Send
from lit_bwe.serving.refusals import Refusal

GREETING_SECONDS = 5  # for a new connection to say what it wants
QUIET_SECONDS = 10  # between log lines for one reason, so that a flood cannot fill the log
READ_BYTES = 8192  # from one socket at a time; asyncio's 256 kB of tiny messages would hold up every call

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class Server:
    model: Enhancer
    access: Access
    max_calls: int
    idle_seconds: float
    record: Path | None = None
    forward: str | None = None

    def __post_init__(self) -> None:
        Stream(self.model).flush()  # a model that cannot stream fails here, and the first call finds it warm
        self.batcher, self.metrics = Batcher(), Metrics()
        self.one_ahead = asyncio.Lock()  # calls that outrun real time take turns, and so cannot crowd out live ones
        self.clients: set[Client] = set()
        self.stopping = False
        self._quiet_until: dict[str, float] = {}
        self.metrics.active.set_function(lambda: len(self.clients))

    def check_room(self) -> None:
        if self.stopping:
            raise Refusal("shutdown", "the server is stopping")
        if len(self.clients) >= self.max_calls:
            raise Refusal("calls", f"the server is at its limit of {self.max_calls} calls")

    def count(self, refusal: Refusal) -> Refusal:
        self.metrics.refusals.labels(refusal.reason).inc()
        if monotonic() >= self._quiet_until.get(refusal.reason, 0):
            self._quiet_until[refusal.reason] = monotonic() + QUIET_SECONDS
            logger.warning("refused a call (%s): %s", refusal.reason, ascii(str(refusal)[:200])[1:-1])
        return refusal

    async def attend(self, read: Callable[["Client"], Coroutine[Any, Any, None]]) -> Refusal | None:
        """Runs a protocol's reader, lets its calls finish, and returns what the client should be told."""
        try:
            self.check_room()
        except Refusal as refusal:
            return self.count(refusal)
        client = Client(self, read)
        self.clients.add(client)
        try:
            await client.finish()
        finally:
            self.clients.remove(client)
        return client.refusal and self.count(client.refusal)

    async def stop(self, grace_seconds: float) -> None:
        self.stopping = True
        if self.clients:
            await asyncio.wait([client.reader for client in self.clients], timeout=grace_seconds)
        for client in self.clients:
            if not client.reader.done():
                client.end(Refusal("shutdown", "the server is stopping"))


class Client:
    """One connection. It carries one call, or one for each of Twilio's tracks."""

    def __init__(self, server: Server, read: Callable[["Client"], Coroutine[Any, Any, None]]) -> None:
        self.server, self.reader = server, asyncio.create_task(self._read(read))
        self.refusal: Refusal | None = None
        self._calls: list[Call] = []

    def open(self, details: dict[str, Any], reply: Send | None, **form: Any) -> Call:
        """`form` is for `Stream`."""
        self._calls.append(Call(self, Stream(self.server.model, **form), details, reply))
        self.server.metrics.calls.labels(details["protocol"]).inc()
        return self._calls[-1]

    def end(self, refusal: Refusal | None = None) -> None:
        """Reads no more. What has come is still enhanced."""
        self.refusal = self.refusal or refusal
        self.reader.cancel()

    async def finish(self) -> None:
        await asyncio.wait([self.reader])
        await asyncio.gather(*(call.finish() for call in self._calls))
        self._calls.clear()  # they refer to us, and their state should not wait for the garbage collector
        if not self.reader.cancelled():
            self.reader.result()

    async def _read(self, read: Callable[["Client"], Coroutine[Any, Any, None]]) -> None:
        try:
            await read(self)
        except Refusal as refusal:
            self.refusal = refusal
        except UserError as error:
            self.refusal = Refusal("malformed", str(error))
        except TimeoutError:
            self.refusal = Refusal("idle", "the client was silent for too long")
