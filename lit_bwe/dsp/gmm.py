"""Which components of a large full-covariance Gaussian mixture explain each frame, and what they predict."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

SCREEN_DIMENSIONS = 40
BEAM = 12.0  # Nats under the screen's best component within which a component is scored exactly.
NEGLIGIBLE = 1e-5  # Responsibilities under this are dropped.
SCREEN_ROWS = 1024
BLOCK = 80  # Columns in one product with a triangular factor. BLAS is fastest on multiples of 16.


class Mixture(NamedTuple):
    weights: Tensor  # (components,); a component of weight zero is out of use
    means: Tensor  # (components, dimensions)
    covariances: Tensor  # (components, dimensions, dimensions)

    def marginal(self, dimensions: int) -> "Mixture":
        return Mixture(self.weights, self.means[:, :dimensions], self.covariances[:, :dimensions, :dimensions])


class Posterior(NamedTuple):
    """The responsibilities that are not negligible, as (component, frame) pairs in order of component."""

    components: Tensor
    frames: Tensor
    responsibilities: Tensor
    log_likelihoods: Tensor  # One for each frame.
    scored: int  # How many pairs passed the screen.

    def by_component(self) -> Iterator[tuple[int, Tensor, Tensor]]:
        return ((k, self.frames[run], self.responsibilities[run]) for k, run in _runs(self.components))


class Screen:
    """All components' log densities on the mixture's leading principal axes, from one matrix product."""

    def __init__(self, mixture: Mixture) -> None:
        weights, means, covariances = mixture
        self.centre = weights @ means
        spread = means - self.centre
        total = torch.einsum("k,kij->ij", weights, covariances) + (spread.T * weights) @ spread
        axes = torch.linalg.eigh(total.cpu()).eigenvectors  # MPS has no `eigh`
        self.axes = axes[:, -SCREEN_DIMENSIONS:].contiguous().to(total.device)
        means = spread @ self.axes
        whiteners, constants = _factorise(weights, self.axes.T @ covariances @ self.axes)
        precisions = whiteners @ whiteners.mT
        # A log density is linear in the products of a point's coordinates, once 1 is taken as a coordinate.
        linear = (precisions @ means[..., None])[..., 0]
        form = F.pad(-precisions / 2, (0, 1, 0, 1))
        form[:, :-1, -1] = linear
        form[:, -1, :-1] = 0
        form[:, -1, -1] = (constants - (linear * means).sum(1) / 2).clamp_min(-1e30)
        self.first, self.second = torch.triu_indices(*form.shape[1:], device=form.device)
        self.forms = (form + form.tril(-1).mT)[:, self.first, self.second]

    def __call__(self, frames: Tensor) -> Tensor:
        """Whether each of (components, frames) is worth scoring exactly."""
        points = F.pad((frames - self.centre) @ self.axes, (0, 1), value=1).T.contiguous()
        scores = self.forms @ points.index_select(0, self.first).mul_(points.index_select(0, self.second))
        return scores >= scores.amax(0) - BEAM


class Density:
    """The E-step. Only components that pass the screen are scored in all dimensions, so each frame costs little."""

    def __init__(self, mixture: Mixture) -> None:
        self.screen = Screen(mixture)
        whiteners, self.constants = _factorise(mixture.weights, mixture.covariances)
        self.padding = -whiteners.shape[1] % 16
        self.means = F.pad(mixture.means, (0, self.padding))
        whiteners = F.pad(whiteners, (0, self.padding, 0, self.padding))
        # Each block of columns is cut off where the triangle's zeros begin.
        edges = range(0, whiteners.shape[1], BLOCK)
        self.blocks = [whiteners[:, : edge + BLOCK, edge : edge + BLOCK].contiguous() for edge in edges]

    def __call__(self, frames: Tensor) -> Posterior:
        components, rows = torch.cat([self.screen(part) for part in frames.split(SCREEN_ROWS)], 1).nonzero().unbind(1)
        rows, padded = rows.contiguous(), F.pad(frames, (0, self.padding))
        scores = self.constants[components]
        for k, run in _runs(components):
            offsets = padded.index_select(0, rows[run]).sub_(self.means[k])
            for block in self.blocks:
                scores[run].sub_((offsets[:, : block.shape[1]] @ block[k]).square_().sum(1), alpha=0.5)
        best = frames.new_full((len(frames),), -math.inf).scatter_reduce_(0, rows, scores, "amax")
        shares = (scores - best[rows]).clamp_min_(-50).exp_()
        totals = torch.zeros_like(best).index_add_(0, rows, shares)
        shares /= totals[rows]
        kept = shares > NEGLIGIBLE
        return Posterior(components[kept], rows[kept], shares[kept], best + totals.log(), len(rows))


class Mapping:
    """The minimum-mean-square-error estimate of a mixture's last dimensions from its first `known` ones."""

    def __init__(self, mixture: Mixture, known: int) -> None:
        marginal = mixture.marginal(known)
        self.density = Density(marginal)
        factors = torch.linalg.cholesky(marginal.covariances)
        slopes = torch.cholesky_solve(mixture.covariances[:, :known, known:].cpu(), factors.cpu())  # MPS lacks it
        self.slopes = slopes.contiguous().to(factors.device)
        self.intercepts = mixture.means[:, known:] - (marginal.means[:, None] @ self.slopes)[:, 0]

    def __call__(self, frames: Tensor) -> Tensor:
        estimate = frames.new_zeros(len(frames), self.intercepts.shape[1])
        for k, rows, shares in self.density(frames).by_component():
            predicted = torch.addmm(self.intercepts[k], frames.index_select(0, rows), self.slopes[k])
            estimate.index_add_(0, rows, predicted.mul_(shares[:, None]))
        return estimate


def _factorise(weights: Tensor, covariances: Tensor) -> tuple[Tensor, Tensor]:
    """Upper triangular matrices that whiten rows, and each weighted component's log density at its mean."""
    factors = torch.linalg.cholesky(covariances)
    identity = torch.eye(factors.shape[1], dtype=factors.dtype, device=factors.device)
    whiteners = torch.linalg.solve_triangular(factors, identity, upper=False).mT
    volumes = factors.diagonal(dim1=1, dim2=2).log().sum(1) + len(identity) * math.log(2 * math.pi) / 2
    return whiteners, weights.log() - volumes


def _runs(components: Tensor) -> Iterator[tuple[int, slice]]:
    start = 0
    for k, count in enumerate(components.bincount().tolist()):
        if count:
            yield k, slice(start, start + count)
        start += count
