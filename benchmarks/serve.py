"""How many calls `lit-bwe serve` carries on one core, against lone streams, and its memory over many short calls.

The server has the first core and the clients the others, so it needs two idle ones. Everything stays on loopback.
"""

import argparse
import asyncio
import os
import random
import re
import subprocess
import sys
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
from enhance import MODELS, coded_speech
from stream import CALLS, PACKET, measure
from websockets.asyncio.client import connect
from websockets.exceptions import WebSocketException

import lit_bwe
from lit_bwe.inference.packets import encode

CORES = sorted(os.sched_getaffinity(0))
STOP, PERIOD, MOST_DELAY = '{"event": "stop"}', 0.02, 0.02
CALL_SECONDS = (1, 5)  # far shorter than real calls, so that many join and leave in a trial


@contextmanager
def serving(model: str) -> Iterator[str]:
    command = [sys.executable, *f"-m lit_bwe serve --model {model} --port 0 --max-calls 1000".split()]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | {"LIT_BWE_TOKEN": ""}) as child:
        try:
            os.sched_setaffinity(child.pid, CORES[:1])
            line = child.stderr.readline()
            if not (found := re.search(r"ws://(127\.0\.0\.1:\d+)", line)):
                sys.exit(line)
            yield found[1]
        finally:
            child.terminate()


async def one_call(address: str, packets: list[bytes], lead_in: int, delays: list[float]) -> None:
    """A packet's delay runs from its sending until all the output that it completes is back."""
    sent: deque[tuple[int, float]] = deque()

    async def listen() -> None:
        received = 0
        async for message in socket:
            received += len(message)
            while sent and sent[0][0] <= received:
                delays.append(time.perf_counter() - sent.popleft()[1])

    async with connect(f"ws://{address}/stream", proxy=None, compression=None) as socket:
        listening, start = asyncio.create_task(listen()), time.perf_counter()
        for index, packet in enumerate(packets):
            await asyncio.sleep(start + index * PERIOD - time.perf_counter())
            if (owed := 2 * (2 * PACKET * (index + 1) - lead_in)) > 0:
                sent.append((owed, time.perf_counter()))
            await socket.send(packet)
        await socket.send(STOP)
        await listening


async def trial(address: str, packets: list[bytes], lead_in: int, calls: int, seconds: float) -> float:
    """The 99th percentile of the delay. Each line starts at its own moment, and takes one call after another."""
    delays: list[float] = []
    end = time.perf_counter() + seconds

    async def line(dice: random.Random) -> None:
        await asyncio.sleep(dice.uniform(0, seconds / 8))
        while count := max(0, int(min(dice.uniform(*CALL_SECONDS), end - time.perf_counter()) / PERIOD)):
            first = dice.randrange(len(packets) - count)
            await one_call(address, packets[first : first + count], lead_in, delays)

    results = await asyncio.gather(*(line(random.Random(seed)) for seed in range(calls)), return_exceptions=True)
    for error in filter(None, results):
        if not isinstance(error, WebSocketException | OSError):
            raise error
    return float(np.percentile(delays, 99)) if delays and not any(results) else np.inf


def capacity(model: str, narrow: np.ndarray, options: argparse.Namespace) -> None:
    os.sched_setaffinity(0, CORES[:1])
    lone = PERIOD / measure(model, narrow[: CALLS * PACKET * round(6 + 8 * options.seconds)], 1).mean()
    os.sched_setaffinity(0, CORES[1:] or CORES)
    packets = [encode(packet) for packet in narrow.reshape(-1, PACKET)]
    lead_in = 2 * 800 - len(lit_bwe.Stream(model).process(np.zeros(800)))
    carried, too_many, delay = 0, min(round(4 * lone), options.most_calls) + 1, np.nan
    with serving(model) as address:
        for _ in range(options.trials):
            calls = max(1, (carried + too_many) // 2)
            worst = asyncio.run(trial(address, packets, lead_in, calls, options.seconds))
            print(f"{model}: {calls} calls wait {1000 * worst:.1f} ms", file=sys.stderr)
            carried, too_many, delay = (calls, too_many, worst) if worst < MOST_DELAY else (carried, calls, delay)
    print(f"| {model} | {lone:.0f} | {carried} | {carried / lone:.1f} | {1000 * delay:.1f} ms |")


async def short_calls(address: str, audio: bytes, count: int) -> None:
    numbers = iter(range(count))

    async def line() -> None:
        for _ in numbers:
            await one_call(address, [audio], sys.maxsize, [])

    await asyncio.gather(*(line() for _ in range(8)))


def memory(narrow: np.ndarray, calls: int) -> None:
    print("\n| Calls of 60 ms through `wideline-live` | Resident memory |\n|---|---|")
    with serving("wideline-live") as address:
        for part in range(1, 6):
            asyncio.run(short_calls(address, encode(narrow[8000:8480]), calls // 5))
            connection = HTTPConnection(address)
            connection.request("GET", "/metrics")
            resident = re.search(r"^process_resident_memory_bytes (.+)", connection.getresponse().read().decode(), re.M)
            print(f"| {part * (calls // 5):,} | {float(resident[1]) / 1e6:.1f} MB |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, type=Path, help="a folder of wideband speech")
    parser.add_argument("--seconds", type=float, default=3.5, help="of each trial")
    parser.add_argument("--trials", type=int, default=6, help="of the search for each model's calls")
    parser.add_argument("--most-calls", type=int, default=500, help="where that search ends")
    parser.add_argument("--short-calls", type=int, default=10_000)
    options = parser.parse_args()
    narrow = coded_speech(options.data, max(30, round(4 + 6 * options.seconds)))
    print("| Model | Calls per core, lone streams | Through the server | Ratio | 99th percentile of added delay |")
    print("|---|---|---|---|---|")
    for model in MODELS:
        capacity(model, narrow, options)
    memory(narrow, options.short_calls)


if __name__ == "__main__":
    main()
