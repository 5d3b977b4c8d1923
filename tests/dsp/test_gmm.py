import numpy as np
import pytest
import torch
from sklearn.mixture import GaussianMixture
from torch.distributions import MultivariateNormal

from lit_bwe import audio, channels
from lit_bwe.dsp import gmm_fitting
from lit_bwe.dsp.gmm import Density, Mapping, Mixture
from lit_bwe.dsp.gmm_fitting import Iteration, seed
from lit_bwe.models.cqt_abe import CQTABEModel


@pytest.fixture(scope="module")
def frames(demo):
    pairs = (channels.parse("telephone").pair(audio.read_mono(path, 16000)[:48000]) for path in demo.glob("valid/*/*"))
    model = CQTABEModel(1)
    features = torch.cat([model.features(*(torch.tensor(each)[None] for each in pair)) for pair in pairs])
    return (features - features.mean(0)) / features.std(0)


def iterate(mixture, frames, regularisation=0.1, pieces=1):
    iteration = Iteration(mixture)
    for piece in frames.chunk(pieces):
        iteration.add(piece)
    return iteration.finish(regularisation)


@pytest.mark.filterwarnings("ignore:Best performing initialization")
def test_em_on_speech_agrees_with_scikit_learn_from_the_same_start(frames):
    mixture = seed(frames, 8)
    weights, means, covariances = (part.double().numpy() for part in mixture)
    start = {
        "weights_init": weights / weights.sum(),
        "means_init": means,
        "precisions_init": np.linalg.inv(covariances),
    }
    peer = GaussianMixture(8, reg_covar=0.5, max_iter=3, tol=0, init_params="random", **start).fit(frames.double())
    for _ in range(3):
        mixture, log_likelihood = iterate(mixture, frames, 0.5)
    assert log_likelihood == pytest.approx(peer.lower_bound_, rel=1e-4)
    for ours, theirs in zip(mixture, (peer.weights_, peer.means_, peer.covariances_), strict=True):
        assert np.linalg.norm(ours.numpy() - theirs) < 0.01 * np.linalg.norm(theirs)


def test_the_screen_skips_most_components_and_keeps_the_likelihood(frames):
    mixture, _ = iterate(seed(frames[::2], 16), frames[::2], 0.5)
    unseen = frames[1::8]
    exact = MultivariateNormal(mixture.means, mixture.covariances.tril() + mixture.covariances.tril(-1).mT)
    expected = (exact.log_prob(unseen[:, None]) + mixture.weights.log()).logsumexp(1)
    posterior = Density(mixture)(unseen)
    assert posterior.scored < 0.3 * 16 * len(unseen)
    assert float(posterior.log_likelihoods.mean()) == pytest.approx(float(expected.mean()), rel=1e-4)


def test_frames_may_come_in_any_pieces(frames, monkeypatch):
    start = seed(frames, 4)
    whole = iterate(start, frames)
    monkeypatch.setattr(gmm_fitting, "CHUNK_FRAMES", 500)
    torch.testing.assert_close(iterate(start, frames, pieces=11), whole, atol=1e-4, rtol=1e-4)


def test_empty_and_singular_components_survive_without_regularisation(frames):
    frames = torch.cat([frames[:300], torch.full((50, 239), 6.0)])
    means = torch.stack([frames[0], frames[-1], torch.full((239,), -50.0)])
    mixture = Mixture(torch.ones(3) / 3, means, torch.eye(239).repeat(3, 1, 1))
    for _ in range(3):
        mixture, log_likelihood = iterate(mixture, frames, 0)
    assert mixture.weights.tolist() == pytest.approx([6 / 7, 1 / 7, 0]) and np.isfinite(log_likelihood)
    assert Mapping(mixture, 187)(frames[-1:, :187]) == pytest.approx(6, abs=1e-3)


def test_the_mapping_is_the_conditional_mean():
    random = torch.Generator().manual_seed(0)
    roots, points = torch.randn(3, 5, 9, generator=random), torch.randn(20, 3, generator=random)
    weights, means, covariances = torch.tensor([0.2, 0.3, 0.5]), torch.randn(3, 5, generator=random), roots @ roots.mT
    known = MultivariateNormal(means[:, :3], covariances[:, :3, :3])
    shares = (known.log_prob(points[:, None]) + weights.log()).softmax(1)
    slopes = covariances[:, 3:, :3] @ covariances[:, :3, :3].inverse()
    each = means[:, 3:] + torch.einsum("kyx,nkx->nky", slopes, points[:, None] - means[:, :3])
    estimate = Mapping(Mixture(weights, means, covariances), 3)(points)
    torch.testing.assert_close(estimate, (shares[..., None] * each).sum(1), atol=1e-4, rtol=1e-4)
