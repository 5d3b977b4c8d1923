"""How many live calls one core carries in 20 ms packets, and how long a packet takes."""

import argparse
import time
from pathlib import Path

import numpy as np
from enhance import MODELS, coded_speech

import lit_bwe

PACKET, PACKETS, CALLS = 160, 150, 32


def measure(model: str, narrow: np.ndarray, channels: int) -> np.ndarray:
    """The seconds of each `process`, with all calls served in turn so that their states compete for the cache."""
    streams = [lit_bwe.Stream(model, channels) for _ in range(CALLS // channels)]
    calls = narrow.reshape(len(streams), channels, -1, PACKET)
    times = []
    for index in range(calls.shape[2]):
        for stream, packets in zip(streams, calls, strict=True):
            start = time.perf_counter()
            stream.process(packets[:, index].T)
            times.append(time.perf_counter() - start)
    return np.array(times[5 * len(streams) :])  # after warming up


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, type=Path, help="a folder of wideband speech")
    narrow = coded_speech(parser.parse_args().data, CALLS * PACKETS * PACKET // 8000)
    print("| Model | Calls per `Stream` | Calls per core | Median `process` | 99th percentile |\n|---|---|---|---|---|")
    for model in MODELS:
        for channels in (1, 2, 4, 8, 32):
            times = 1000 * measure(model, narrow, channels)
            median, worst = np.percentile(times, [50, 99])
            print(f"| {model} | {channels} | {20 * channels / times.mean():.0f} | {median:.2f} ms | {worst:.2f} ms |")


if __name__ == "__main__":
    main()
