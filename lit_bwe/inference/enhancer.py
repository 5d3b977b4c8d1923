"""A loaded model as users meet it: any length in, flat memory, peaks limited."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lit_bwe.audio import Rates
from lit_bwe.audio.blocks import convert_blocks, split
from lit_bwe.audio.samples import as_float, check_limits
from lit_bwe.dsp.limiter import soft_knee
from lit_bwe.inference.adjustments import adjusted
from lit_bwe.inference.network import Network, SteppingNetwork

# The longest blocks. Longer ones waste less on context, but a network that cannot step holds all of one's activations.
STEPPED_SECONDS, WHOLE_SECONDS = 120, 10
MOST_THREADS = 6  # on one signal, which keeps memory under 400 MB on any machine


@dataclass(eq=False)
class Enhancer:
    network: Network
    threads: int = 1
    strength: float = 1.0  # from plain upsampling at 0
    keep_noise: bool = False

    def __post_init__(self) -> None:
        self.adjusted = adjusted(self.network, self.strength, self.keep_noise)

    @property
    def rates(self) -> Rates:
        return self.network.spec.rates

    @property
    def parameters(self) -> int:
        return self.network.spec.parameters

    @property
    def macs_per_second(self) -> float:
        return self.network.spec.macs_per_second

    def __call__(self, narrow: ArrayLike) -> np.ndarray:
        """(frames,) or (frames, channels) at `rates.input` to float32 at `rates.output`, of the same duration."""
        narrow = as_float(narrow)
        if not len(narrow):
            return narrow.copy()
        table = narrow.reshape(len(narrow), -1)
        check_limits(self.rates.input, table.shape[1])
        return np.concatenate(list(self.blocks([table], len(narrow) / self.rates.input))).reshape(-1, *narrow.shape[1:])

    def blocks(self, chunks: Iterable[np.ndarray], seconds: float = 0) -> Iterator[np.ndarray]:
        """Enhances one signal that arrives as (frames, channels) chunks. Its rough length helps to share the work."""
        network, rate, threads = self.adjusted, self.rates.input, min(self.threads, MOST_THREADS)
        spec = network.spec
        if isinstance(network, SteppingNetwork):
            longest, after = STEPPED_SECONDS * rate // math.ceil(threads / 2), network.delay + spec.stride
        else:
            longest, after = WHOLE_SECONDS * rate, spec.context
        length = seconds * rate or longest * threads
        rounds = math.ceil(length / (longest * threads))
        size = max(math.ceil(length / (rounds * threads)), 4 * spec.context, longest // 12)
        blocks = split(chunks, size, spec.context, after, spec.stride)
        return map(soft_knee, convert_blocks(network, blocks, self.rates, threads))
