"""Takes the packets of all calls that are ready through the model together."""

import asyncio

import numpy as np

from lit_bwe.inference import Stream, process_many

HOPS = 4  # turns of the event loop from a socket to `process`


class Batcher:
    """It computes in the event loop. Packets gather meanwhile, so batches grow with the load and need no timer."""

    def __init__(self) -> None:
        self._waiting: dict[Stream, bytes] = {}
        self._round: asyncio.Task[dict[Stream, np.ndarray]]

    async def process(self, stream: Stream, packet: bytes) -> np.ndarray:
        if not self._waiting:
            self._round = asyncio.create_task(self._run())
        self._waiting[stream] = packet
        return (await self._round)[stream]

    async def _run(self) -> dict[Stream, np.ndarray]:
        joined = 0
        while joined < len(self._waiting):
            joined = len(self._waiting)
            for _ in range(HOPS):
                await asyncio.sleep(0)
        packets, self._waiting = self._waiting, {}
        return process_many(packets)
