"""The HTTP port: /stream, /health and /metrics."""

import asyncio
import json
import logging
from functools import partial
from time import monotonic
from typing import Any
from urllib.parse import parse_qsl

import numpy as np
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from websockets.asyncio.server import ServerConnection, serve
from websockets.exceptions import ConnectionClosed
from websockets.frames import Frame, Opcode
from websockets.http11 import Request, Response

from lit_bwe.inference.packets import ENCODINGS, encode, stream_rates
from lit_bwe.serving.outputs import drop_messages, hang_up
from lit_bwe.serving.refusals import CODES, Refusal
from lit_bwe.serving.server import GREETING_SECONDS, READ_BYTES, Client, Server
from lit_bwe.serving.twilio import MediaStream

MESSAGE_BYTES, TEXT_CHARACTERS = 1 << 20, 1 << 16
PINGS_A_SECOND = 100
PARAMETERS = ("encoding", "input_rate", "rate", "token")

# Handshakes that fail, such as a port check's, are no news. At lower levels the library would log tokens too.
library_logger = logging.getLogger("websockets.lit_bwe")
library_logger.setLevel(logging.CRITICAL)
logger = logging.getLogger(__name__)


class Socket(ServerConnection):
    form: dict[str, Any]  # of its audio, as `Stream` takes it
    _due = 0.0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        transport.max_size = READ_BYTES  # type: ignore[attr-defined]
        super().connection_made(transport)

    def process_event(self, event: Any) -> None:
        """The library handles pings and empty fragments itself, so no other limit of ours would slow a flood."""
        if isinstance(event, Frame) and (event.opcode in (Opcode.PING, Opcode.PONG) or not (event.fin or event.data)):
            self._due = max(self._due, monotonic()) + 1 / PINGS_A_SECOND
            if self._due > monotonic() + 10:
                self.transport.abort()
        super().process_event(event)


def listen(server: Server, host: str, port: int) -> Any:
    return serve(
        partial(_attend, server),
        host,
        port,
        create_connection=Socket,
        process_request=partial(_route, server),
        compression=None,
        open_timeout=GREETING_SECONDS,
        ping_interval=None,  # a pong would queue behind a fast sender's audio; silence has its own limit
        max_size=MESSAGE_BYTES,
        max_queue=4,
        server_header=None,
        logger=library_logger,
    )


def _route(server: Server, socket: Any, request: Request) -> Response | None:
    path, _, text = request.path.partition("?")
    path, query = path.rstrip("/"), dict(parse_qsl(text, keep_blank_values=True))
    if path == "/health":
        return socket.respond(503, "stopping\n") if server.stopping else socket.respond(200, "ok\n")
    if path not in ("/stream", "/metrics"):
        return socket.respond(404, "the paths are /stream, /health and /metrics\n")
    try:
        server.access.check_request(request.headers, query.get("token", ""))
        if path == "/metrics":
            response = socket.respond(200, generate_latest(server.metrics.registry).decode())
            del response.headers["Content-Type"]
            response.headers["Content-Type"] = CONTENT_TYPE_LATEST
            return response
        socket.form = _form(server, query)
        server.check_room()
    except (Refusal, ValueError, LookupError) as error:  # the last for a header that stands twice
        refusal = server.count(error if isinstance(error, Refusal) else Refusal("malformed", str(error)))
        return socket.respond(refusal.status, f"{refusal}\n")
    return None


def _form(server: Server, query: dict[str, str]) -> dict[str, Any]:
    if query.keys() - PARAMETERS:  # not quoted, since it may be a token that lost its name
        raise Refusal("malformed", f"the query may hold only {', '.join(PARAMETERS)}")
    form: dict[str, Any] = {"encoding": query.get("encoding", "s16le")}
    if form["encoding"] not in ENCODINGS:
        raise Refusal("malformed", f"the encoding must be one of {', '.join(ENCODINGS)}")
    for name in ("input_rate", "rate"):
        if not query.get(name, "0").isdecimal():
            raise Refusal("malformed", f"{name} must be a whole number of hertz")
        form[name] = int(query[name]) if name in query else None
    stream_rates(server.model.rates, **form)
    return form


async def _attend(server: Server, socket: Any) -> None:
    try:
        refusal = await server.attend(partial(_read, socket))
    except Exception as error:
        logger.error("a call failed: %r", error)
        raise
    dropping = asyncio.create_task(drop_messages(socket))  # or the client's answer would wait behind its audio
    if refusal:
        await hang_up(socket, refusal.close_code, str(refusal)[:120])
    else:
        await hang_up(socket)
    await dropping


async def _read(socket: Socket, client: Client) -> None:
    async def reply(wide: np.ndarray) -> None:
        await socket.send(encode(wide))

    call = twilio = None
    while (message := await _receive(socket, client.server)) is not None:
        if isinstance(message, bytes) and not twilio:
            call = call or client.open({"protocol": "websocket"}, reply, **socket.form)
            await call.feed(message)
            continue
        match _event(message):
            case {"event": "stop"}:
                return
            case {"event": "start", "start": start} if not call and not twilio:
                twilio = MediaStream(client, start, socket.form["rate"])
            case {"event": "media", "media": media} if twilio:
                await twilio.feed(media)
            case {"event": "connected"}:
                pass
            case {"event": str(name)} if twilio and name not in ("start", "media"):
                pass  # dtmf, mark, and whatever Twilio adds
            case _:
                raise Refusal("malformed", 'send binary audio and {"event": "stop"}, or Twilio\'s events in order')


async def _receive(socket: Socket, server: Server) -> str | bytes | None:
    await asyncio.sleep(0)  # `recv` gives no other call a turn while messages are queued
    try:
        async with asyncio.timeout(server.idle_seconds):
            return await socket.recv()
    except ConnectionClosed as closed:
        if closed.sent and closed.sent.code == CODES["size"][1] and not closed.rcvd_then_sent:
            raise Refusal("size", f"a message may hold {MESSAGE_BYTES} bytes") from None
        return None


def _event(message: str | bytes) -> Any:
    if len(message) > TEXT_CHARACTERS:
        raise Refusal("size", f"a text message may hold {TEXT_CHARACTERS} characters")
    try:
        return json.loads(message)
    except (ValueError, RecursionError):
        return None
