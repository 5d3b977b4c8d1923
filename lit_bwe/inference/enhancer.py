"""A loaded model as users meet it: any length in, flat memory, peaks limited."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from lit_bwe.audio import NARROW_RATE
from lit_bwe.dsp.limiter import soft_knee
from lit_bwe.inference.blocks import convert_blocks, split
from lit_bwe.inference.network import Network, SteppingNetwork


@dataclass(frozen=True)
class Enhancer:
    network: Network
    threads: int = 1

    @property
    def parameters(self) -> int:
        return self.network.facts.parameters

    @property
    def macs_per_second(self) -> float:
        return self.network.facts.macs_per_second

    def __call__(self, narrow: np.ndarray) -> np.ndarray:
        """(frames,) or (frames, channels) at 8 kHz to float32 at 16 kHz, exactly twice as long."""
        narrow = np.asarray(narrow, np.float32)
        if not len(narrow):
            return narrow.copy()
        wide = np.concatenate(list(self.blocks([narrow.reshape(len(narrow), -1)])))
        return wide.reshape(-1, *narrow.shape[1:])

    def blocks(self, chunks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Enhances one long signal that arrives as (frames, channels) chunks of any size."""
        facts = self.network.facts
        if isinstance(self.network, SteppingNetwork):
            size, after = 60 * NARROW_RATE, self.network.delay + facts.stride
        else:
            size, after = max(10 * NARROW_RATE, 4 * facts.context), facts.context
        blocks = split(chunks, size, facts.context, after, facts.stride)
        return map(soft_knee, convert_blocks(self.network, blocks, self.threads))
