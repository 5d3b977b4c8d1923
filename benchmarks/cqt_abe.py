"""CQT-ABE's speed: EM beside scikit-learn, the transform beside librosa, and enhancing beside real time.

Run it on an idle machine: torch's threads wait for each other when cores are busy.
"""

import argparse
import time
import warnings
from pathlib import Path

import librosa
import numpy as np
import torch
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits
from timing import timed

from lit_bwe import SpeechDataModule, audio, channels, inference
from lit_bwe.dsp.cqt import ConstantQ
from lit_bwe.dsp.gmm import Mixture
from lit_bwe.dsp.gmm_fitting import Iteration, seed
from lit_bwe.evaluation.scoring import spread
from lit_bwe.models.checkpoint import load_model
from lit_bwe.models.cqt_abe import CQTABEModel
from lit_bwe.progress import cores

REGULARISATION = 0.5
FRAMES = 32768


def iterate(mixture: Mixture, frames: torch.Tensor) -> tuple[Mixture, float]:
    iteration = Iteration(mixture)
    iteration.add(frames)
    return iteration.finish(REGULARISATION)


def quick_model(components: int, features: torch.Tensor) -> CQTABEModel:
    model = CQTABEModel(components)
    model.centre.copy_(features.mean(0))
    model.spread.copy_(features.std(0))
    frames = model.normalise(features)
    model.set_mixture(iterate(seed(frames[::4], components), frames)[0])
    return model.eval()


def compare_em(mixture: Mixture, frames: torch.Tensor) -> None:
    mixture = Mixture(*(part[mixture.weights > 0] for part in mixture))
    ours, (updated, log_likelihood) = timed(lambda: iterate(mixture, frames))
    # Its `fit` adds a set-up and a last E-step, so only the two steps of one iteration are timed.
    peer = GaussianMixture(len(mixture.weights), reg_covar=REGULARISATION)
    factors = torch.linalg.inv(torch.linalg.cholesky(mixture.covariances)).mT.contiguous()
    peer.weights_, peer.means_, peer.precisions_cholesky_ = (x.numpy() for x in (*mixture[:2], factors))
    expecting, (expected, log_responsibilities) = timed(lambda: peer._e_step(frames.numpy()))
    # Denormal numbers would slow its products several times over, which is no fault of its method.
    torch.set_flush_denormal(True)
    maximising, _ = timed(lambda: peer._m_step(frames.numpy(), log_responsibilities))
    torch.set_flush_denormal(False)
    assert peer.covariances_.dtype == np.float32
    theirs, size = expecting + maximising, " × ".join(map(str, mixture.means.shape))
    print(f"| EM iteration, {size}, {len(frames)} frames | {ours:.2f} s | {theirs:.1f} s | {theirs / ours:.1f}× |")
    print(
        f"| Its log-likelihood | {log_likelihood:.4f} | {expected:.4f} | {abs(log_likelihood / expected - 1):.5%} off |"
    )
    print(f"| Its largest difference in a weight | | | {np.abs(updated.weights.numpy() - peer.weights_).max():.0e} |")


def compare_transforms(wide: np.ndarray) -> None:
    transform = ConstantQ()
    shared = {"sr": transform.rate, "hop_length": transform.hop, "fmin": transform.lowest, "bins_per_octave": 48}
    bins = len(transform.frequencies)

    def peer() -> np.ndarray:
        return librosa.icqt(librosa.cqt(wide, n_bins=bins, tuning=0.0, **shared), length=len(wide), **shared)

    ours, result = timed(lambda: transform.inverse(transform(torch.tensor(wide))).numpy(), 5)
    theirs, _ = timed(peer, 3)
    print(f"| Transform and inverse, 10 s | {ours * 1000:.0f} ms | {theirs * 1000:.0f} ms | {theirs / ours:.1f}× |")
    print(f"| Its error | {10 * np.log10(np.square(result - wide).sum() / np.square(wide).sum()):.0f} dB | | |")


def time_enhancing(model: CQTABEModel, narrow: np.ndarray) -> None:
    enhancer = inference.from_model(model)
    enhancer(narrow[:8000])
    start = time.perf_counter()
    cpu, _ = timed(lambda: enhancer(narrow))
    wall, seconds = time.perf_counter() - start, len(narrow) / audio.NARROW_RATE
    title = f"Enhancing {seconds:.0f} s, {len(model.weights)} components, threads: {torch.get_num_threads()}"
    print(f"| {title} | {wall:.2f} s ({cpu:.2f} s of CPU) | | {seconds / wall:.0f}× real time |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, type=Path, help="a speech corpus")
    parser.add_argument("--full", type=Path, help="a fitted cqt-abe checkpoint; by default, one is fitted roughly")
    parser.add_argument("--small", type=Path, help="the same for cqt-abe-small")
    options = parser.parse_args()
    splits, channel = SpeechDataModule(options.data).splits, channels.parse("telephone")
    pairs = [channel.pair(utterance.resampled(audio.WIDE_RATE, 4)) for utterance in spread(splits.train, 200)]
    blank = CQTABEModel(1)
    pairs = [(narrow, audio.fit_length(wide, 2 * len(narrow))) for narrow, wide in pairs]
    features = torch.cat([blank.features(*(torch.tensor(each)[None] for each in pair)) for pair in pairs])
    full, small = (
        load_model(path) if path else quick_model(components, features)
        for path, components in ((options.full, 512), (options.small, 32))
    )

    print("| Job | Ours | Peer | Result |\n|---|---|---|---|")
    torch.set_num_threads(1)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        chosen = torch.randperm(len(features), generator=torch.Generator().manual_seed(0))[:FRAMES]
        compare_em(full.mixture, full.normalise(features[chosen]))
        compare_transforms(np.concatenate([wide for _, wide in pairs])[: 10 * audio.WIDE_RATE])
    narrow = np.concatenate([channel(utterance.resampled(audio.WIDE_RATE)) for utterance in spread(splits.valid, 40)])
    for threads in sorted({1, cores()}):
        torch.set_num_threads(threads)
        for model in (full, small):
            time_enhancing(model, narrow[: 60 * audio.NARROW_RATE])


if __name__ == "__main__":
    main()
