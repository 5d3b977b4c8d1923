"""A bounded random sample of a stream's frames that is the same in any order and on any number of processes."""

import zlib

import numpy as np
import torch
from torch import Tensor

from lit_bwe.training.scorer import gathered


class FrameSample:
    """Each frame gets a random rank from its utterance's name, and the `size` lowest are kept."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.parts: list[tuple[Tensor, Tensor]] = []
        self.held = 0

    def add(self, name: str, frames: Tensor) -> None:
        ranks = np.random.default_rng(zlib.crc32(name.encode(errors="replace"))).integers(1 << 62, size=len(frames))
        self.parts.append((torch.tensor(ranks), frames.cpu()))
        self.held += len(frames)
        if self.held > 2 * self.size:
            self._thin()

    def gather(self) -> Tensor:
        """The sample of all processes' frames, on each of them."""
        self._thin()
        self.parts = gathered([(0, part) for part in self.parts])
        self._thin()
        return self.parts[0][1] if self.parts else torch.empty(0)

    def _thin(self) -> None:
        if self.parts:
            ranks, frames = (torch.cat(each) for each in zip(*self.parts, strict=True))
            lowest = ranks.argsort()[: self.size]
            self.parts, self.held = [(ranks[lowest], frames[lowest])], len(lowest)
