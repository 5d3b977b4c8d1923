"""Expectation-maximisation over a stream of frames, in memory that does not grow with the stream."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from lit_bwe.dsp.gmm import Density, Mixture

CHUNK_FRAMES = 32768  # Enough that each of hundreds of components gets a matrix product of a useful size.
LEAST_FRAMES = 1e-3  # A component with less responsibility than this in all is empty.


def seed(frames: Tensor, components: int) -> Mixture:
    """Small spheres on the centres of k-means, so that the first E-step nearly assigns frames by distance."""
    from sklearn.cluster import KMeans  # slow to import, and only this needs it

    clusters = KMeans(components, max_iter=10, random_state=0).fit(frames.cpu().numpy())
    weights = torch.tensor(clusters.labels_).bincount(minlength=components) / len(frames)
    variance = max(clusters.inertia_ / frames.numel(), 1e-3)
    covariances = (variance * torch.eye(frames.shape[1])).expand(components, -1, -1)
    return Mixture(*(part.to(frames) for part in (weights, torch.tensor(clusters.cluster_centers_), covariances)))


class Iteration:
    """One pass of EM: `add` all frames, in pieces of any size, and then `finish`."""

    def __init__(self, mixture: Mixture) -> None:
        self.mixture, self.density = mixture, Density(mixture)
        components, dimensions = mixture.means.shape
        # Moments of (frame - old mean, 1): centred sums lose nothing to cancellation in float32, and the 1 makes one
        # product give the count, the sum and the scatter.
        self.moments = mixture.means.new_zeros(components, dimensions + 1, dimensions + 1)
        self.log_likelihood = mixture.means.new_zeros(())
        self.waiting: list[Tensor] = []
        self.held = 0

    def add(self, frames: Tensor) -> None:
        for part in frames.split(CHUNK_FRAMES):
            self.waiting.append(part)
            self.held += len(part)
            if self.held >= CHUNK_FRAMES:
                self._accumulate()

    def finish(self, regularisation: float, total: Callable[[Tensor], Tensor] = lambda x: x) -> tuple[Mixture, float]:
        """The next mixture, and the mean log-likelihood under the old one. `total` sums over processes."""
        self._accumulate()
        moments, log_likelihood = total(self.moments), total(self.log_likelihood)
        counts = moments[:, -1, -1]
        moments = moments / counts.clamp_min(LEAST_FRAMES)[:, None, None]
        shifts = moments[:, -1, :-1]
        covariances = torch.baddbmm(moments[:, :-1, :-1], shifts[:, :, None], shifts[:, None], alpha=-1)
        covariances.diagonal(dim1=1, dim2=2).add_(regularisation)
        _lift_singular(covariances)
        weights = torch.where(counts < LEAST_FRAMES, 0, counts / counts.sum())
        return Mixture(weights, self.mixture.means + shifts, covariances), float(log_likelihood / counts.sum())

    def _accumulate(self) -> None:
        if not self.held:
            return
        frames = torch.cat(self.waiting)
        self.waiting, self.held = [], 0
        posterior = self.density(frames)
        self.log_likelihood += posterior.log_likelihoods.sum()
        frames, means = F.pad(frames, (0, 1), value=1), F.pad(self.mixture.means, (0, 1))
        for k, rows, shares in posterior.by_component():
            offsets = frames.index_select(0, rows).sub_(means[k]).mul_(shares.sqrt()[:, None])
            self.moments[k].addmm_(offsets.T, offsets)


def _lift_singular(covariances: Tensor) -> None:
    """Adds to the diagonal of each covariance that is singular, or that rounding could make so."""
    diagonals = covariances.diagonal(dim1=1, dim2=2)
    margins = 1e-4 * diagonals.amax(1, keepdim=True).clamp_min(1)
    singular = torch.linalg.cholesky_ex(covariances - torch.diag_embed(margins.expand_as(diagonals))).info > 0
    diagonals.add_(2 * margins * singular[:, None])
