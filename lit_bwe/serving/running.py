"""Opens the ports, and closes them on a signal."""

import asyncio
import logging
import signal
from collections.abc import Iterable
from socket import socket

from lit_bwe.serving import audiosocket, websocket
from lit_bwe.serving.server import Server

GRACE_SECONDS = 2  # for audio that is on its way, within the 10 s that Docker allows

logger = logging.getLogger(__name__)


async def run(server: Server, host: str, port: int, audiosocket_port: int | None, answer: str) -> None:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    async with websocket.listen(server, host, port) as web:
        if audiosocket_port is not None:
            asterisk = await audiosocket.listen(server, host, audiosocket_port, answer)
            logger.info("AudioSocket at %s", _address(asterisk.sockets))
        logger.info("listening at ws://%s/stream", _address(web.sockets))
        await stop.wait()
        await server.stop(GRACE_SECONDS)
        web.close(close_connections=False)
        if audiosocket_port is not None:
            asterisk.close()
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(others)


def _address(sockets: Iterable[socket]) -> str:
    host, port, *_ = next(iter(sockets)).getsockname()
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
