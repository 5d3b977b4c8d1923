"""Asterisk's AudioSocket. Each message is a type, a big-endian 16-bit length and a payload."""

import asyncio
import struct
from contextlib import suppress
from functools import partial
from uuid import UUID

import numpy as np

from lit_bwe.audio import NARROW_RATE, WIDE_RATE
from lit_bwe.inference.packets import encode
from lit_bwe.serving.outputs import CLOSE_SECONDS
from lit_bwe.serving.refusals import Refusal
from lit_bwe.serving.server import GREETING_SECONDS, READ_BYTES, Client, Server

HEADER = struct.Struct(">BH")
HANGUP, ID, DTMF, ERROR = 0x00, 0x01, 0x03, 0xFF
AUDIO_RATES = dict(enumerate((8000, 12000, 16000, 24000, 32000, 44100, 48000, 96000, 192000), 0x10))
AUDIO_TYPES = {rate: kind for kind, rate in AUDIO_RATES.items()}
FRAME_MS = 20  # Asterisk plays a frame as it comes, so ours are like its own, and its own set the pace


async def listen(server: Server, host: str, port: int, answer: str) -> asyncio.Server:
    """`answer` is wide, narrow or none."""
    return await asyncio.start_server(partial(_attend, server, answer), host, port, limit=READ_BYTES)


def _message(kind: int, payload: bytes = b"") -> bytes:
    return HEADER.pack(kind, len(payload)) + payload


async def _attend(server: Server, answer: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        try:
            server.access.check_asterisk(writer.get_extra_info("peername")[0])
            refusal = await server.attend(partial(_read, answer, reader, writer))
        except Refusal as stranger:
            refusal = server.count(stranger)
        failed = refusal and refusal.reason != "shutdown"
        with suppress(OSError):
            async with asyncio.timeout(CLOSE_SECONDS):
                writer.write(_message(ERROR, str(refusal).encode()) if failed else _message(HANGUP))
                writer.write_eof()
                while await reader.read(READ_BYTES):  # closing on unread input would discard our last messages
                    pass
                writer.close()
                await writer.wait_closed()
    finally:
        writer.transport.abort()


async def _read(answer: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, client: Client) -> None:
    async def reply(frames: np.ndarray) -> None:
        writer.write(b"".join(_message(AUDIO_TYPES[rate], encode(frame)) for frame in frames))
        await writer.drain()

    with suppress(asyncio.IncompleteReadError, ConnectionError):  # closing is a way to hang up
        async with asyncio.timeout(GREETING_SECONDS):
            if HEADER.unpack(await reader.readexactly(HEADER.size)) != (ID, 16):
                raise Refusal("malformed", "an AudioSocket call must begin with its UUID")
            details = {"protocol": "audiosocket", "id": str(UUID(bytes=await reader.readexactly(16)))}
        call, input_rate = None, 0
        while True:
            await asyncio.sleep(0)  # reading gives no other call a turn while messages are queued
            async with asyncio.timeout(client.server.idle_seconds):
                kind, length = HEADER.unpack(await reader.readexactly(HEADER.size))
                if kind in (HANGUP, ERROR):
                    return
                if kind != DTMF and kind not in AUDIO_RATES:
                    raise Refusal("malformed", f"AudioSocket has no message of type {kind:#04x} here")
                payload = await reader.readexactly(length)
            if kind == DTMF:
                continue
            if not call:
                input_rate = AUDIO_RATES[kind]
                if answer == "none":
                    call = client.open(details, None, encoding="s16le", input_rate=input_rate)
                else:
                    wide = client.server.model.rates.output
                    wide = max(input_rate, wide if wide in AUDIO_TYPES else WIDE_RATE)
                    rate = NARROW_RATE if answer == "narrow" else wide
                    form = {"encoding": "s16le", "input_rate": input_rate, "rate": rate, "frame_ms": FRAME_MS}
                    call = client.open(details, reply, **form)
            if AUDIO_RATES[kind] != input_rate:
                raise Refusal("malformed", "the call changed its sample rate")
            await call.feed(payload)
