"""Where a call's enhanced audio goes. Each output opens with its first audio."""

import asyncio
import json
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np
from websockets.asyncio.client import ClientConnection, connect
from websockets.asyncio.connection import Connection
from websockets.exceptions import ConnectionClosed, InvalidURI
from websockets.uri import parse_uri

from lit_bwe.audio import Writer
from lit_bwe.errors import UserError
from lit_bwe.inference.packets import encode

Send = Callable[[np.ndarray], Awaitable[None]]
CLOSE_SECONDS = 2


def check_url(option: str, url: str) -> None:
    try:
        parse_uri(url)
    except (InvalidURI, ValueError):
        raise UserError(f"{option} must be a ws:// or wss:// URL") from None


class Recorder:
    """A WAV file that is hidden until it is whole, and beside it the call's details. Only their owner can read them."""

    def __init__(self, folder: Path, details: dict[str, Any]) -> None:
        name = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{secrets.token_hex(6)}"
        self._path, self._partial = folder / f"{name}.wav", folder / f".{name}.partial.wav"
        self._details, self._files = details, ExitStack()
        self._writer: Writer | None = None

    async def send(self, wide: np.ndarray) -> None:
        if not self._writer:
            notes = self._path.with_suffix(".json")
            for path in (notes, self._partial):
                path.touch(0o600, exist_ok=False)
            notes.write_text(json.dumps({"format": 1, **self._details}) + "\n")
            self._writer = self._files.enter_context(Writer(self._partial, self._details["rate"], 1))
        self._writer.write(wide.ravel())

    async def close(self) -> None:
        if self._writer:
            await asyncio.to_thread(self._files.close)  # it waits for the disk
            self._partial.replace(self._path)


class Forward:
    """A WebSocket to the user's own service, whose answers are dropped."""

    def __init__(self, url: str, details: dict[str, Any]) -> None:
        self._url, self._details = url, details
        self._socket: ClientConnection | None = None

    async def send(self, wide: np.ndarray) -> None:
        if not self._socket:
            self._socket = await connect(self._url, proxy=None, compression=None)
            self._dropping = asyncio.create_task(drop_messages(self._socket))
            await self._socket.send(json.dumps({"event": "start", "encoding": "s16le", **self._details}))
        await self._socket.send(encode(wide))

    async def close(self) -> None:
        if self._socket:
            await hang_up(self._socket, last=json.dumps({"event": "stop"}))
            await self._dropping


async def drop_messages(socket: Connection) -> None:
    with suppress(ConnectionClosed):
        async for _ in socket:
            pass


async def hang_up(socket: Connection, code: int = 1000, reason: str = "", last: str = "") -> None:
    """Closes within a bounded time, even if the other side reads nothing."""
    try:
        async with asyncio.timeout(CLOSE_SECONDS):
            if last:
                await socket.send(last)
            await socket.close(code, reason)
    except (TimeoutError, ConnectionClosed):
        socket.transport.abort()
