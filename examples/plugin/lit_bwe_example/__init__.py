"""A channel. Commands load it even where they need no torch, so the model has a module of its own."""

import numpy as np

from lit_bwe import Channel


class Overload(Channel):
    def code(self, pcm: np.ndarray) -> np.ndarray:
        return pcm.clip(-3000, 3000)


OVERLOAD = Overload("overload")
