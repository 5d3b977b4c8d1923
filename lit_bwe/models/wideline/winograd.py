"""A stand-in for `BinConv` in ONNX that needs a third of its multiplications.

Winograd's F(6, 5) turns the convolution of a tile of ten bins with five weights into ten products, one at each
interpolation point, from which six outputs follow.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lit_bwe.models.wideline.layers import BinConv
from lit_bwe.models.wideline.spectra import LOW_BINS

POINTS = (0, 1, -1, 2, -2, 1 / 2, -1 / 2, 4 / 3, -3 / 4)  # and infinity; spread out so that rounding stays small
OUTPUTS, TAPS, SIZE = 6, 5, 10
TILES = 22  # they cover 132 bins, with a spread of one or two
FEWEST_FRAMES = 24  # below this, the extra operators cost more than they save


class FastestBinConv(nn.Module):
    """For a layer that reads two frames: the direct method for a packet, and Winograd's for a long chunk."""

    def __init__(self, layer: BinConv) -> None:
        super().__init__()
        layer.requires_grad_(False)
        example = torch.zeros(1, FEWEST_FRAMES, LOW_BINS, len(layer.weight))
        tiled = Winograd(layer)
        # Without the product, torch's exporter moves the first transpose out of its branch, and both pay for it.
        for_short = torch.jit.trace(lambda extended: layer(extended * torch.ones(1)), example)
        for_long = torch.jit.trace(lambda extended: tiled(extended), example)

        def by_length(extended: Tensor, fewest: int = FEWEST_FRAMES) -> Tensor:
            return for_short(extended) if extended.size(1) < fewest else for_long(extended)

        self.by_length = torch.jit.script(by_length)  # so that the choice becomes an ONNX `If`

    def forward(self, extended: Tensor) -> Tensor:
        return self.by_length(extended)


class Winograd:
    """Works on rows of channels: one gather lays them out as (point, tile, frame), and another puts them back."""

    def __init__(self, layer: BinConv) -> None:
        kernel = layer.kernel().detach().double().numpy()
        self.channels = len(kernel)
        weights = np.einsum("pk,otki->ptio", _evaluation(TAPS), kernel).reshape(SIZE, -1, self.channels)
        self.weights = torch.tensor(weights, dtype=torch.float32)
        self.into_points = torch.tensor(np.linalg.inv(_evaluation(SIZE)).T.copy(), dtype=torch.float32)
        self.from_points = torch.tensor(_evaluation(OUTPUTS).T.copy(), dtype=torch.float32)
        self.bias = layer.bias.detach().repeat(LOW_BINS, 1)

        spread, tiles = layer.spread, torch.arange(TILES)
        first_bins = tiles // spread * spread * OUTPUTS + tiles % spread
        read = first_bins + spread * (torch.arange(SIZE)[:, None] - TAPS // 2)
        self.read = torch.where((read >= 0) & (read < LOW_BINS), read, LOW_BINS)[..., None]  # that bin will be zero
        written = (first_bins + spread * torch.arange(OUTPUTS)[:, None]).flatten().argsort()[:LOW_BINS]
        self.place, self.tile = written // TILES, written % TILES

    def __call__(self, extended: Tensor) -> Tensor:
        count = extended.shape[0] * extended.shape[1]
        pairs = (count + 1) // 2
        frames = torch.arange(2 * pairs) % count  # an even number of them
        rows = F.pad(extended, (0, 0, 0, 1)).reshape(-1, self.channels)[self.read + (LOW_BINS + 1) * frames]
        points = (self.into_points @ rows.reshape(SIZE, -1)).reshape(SIZE, -1, self.channels)

        # Two rows on end are both frames that the layer reads: first from each even frame, then from each odd one.
        products = (part.reshape(SIZE, -1, 2 * self.channels) @ self.weights for part in (points, points[:, 1:-1]))
        rows = torch.cat([self.from_points @ part.reshape(SIZE, -1) for part in products], 1).reshape(-1, self.channels)

        earlier = torch.arange(count).reshape(extended.shape[0], -1, 1)[:, :-1]
        by_frame = earlier // 2 + earlier % 2 * (TILES * pairs)
        by_bin = self.tile * pairs + self.place * (2 * TILES * pairs - 1)
        return rows[by_frame + by_bin] + self.bias


def _evaluation(terms: int) -> np.ndarray:
    """The matrix that evaluates a polynomial with this many terms at every point."""
    return np.vstack([np.vander(POINTS, terms, increasing=True), np.eye(terms)[-1]])
