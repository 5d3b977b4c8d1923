"""AMRConvNet's frequency-domain convolutions against plain `conv1d` with the same weights."""

import argparse
import resource
import time
from collections.abc import Callable
from unittest import mock

import torch
from timing import timed

from lit_bwe import AMRConvNet, inference
from lit_bwe.dsp import convolution
from lit_bwe.training.presets import config_layers


def compare(name: str, work: Callable[[], torch.Tensor], repeats: int) -> None:
    ours, fast = timed(work, repeats, time.perf_counter)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    with mock.patch.object(convolution, "_may_use_spectra", lambda signal: False):
        theirs, plain = timed(work, repeats, time.perf_counter)
    error = (fast - plain).abs().max()
    print(f"| {name} | {ours:.2f} s | {theirs:.2f} s | {theirs / ours:.1f}× | {error:.0e} | {peak:.1f} GB |")


def untrained(**arguments: object) -> AMRConvNet:
    module = AMRConvNet(**arguments)
    module.model.output.reset_parameters()  # it starts at zero, which would hide any difference
    return module.eval()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=10, help="audio for the paper's size (default: one block)")
    narrow = torch.randn(8000 * parser.parse_args().seconds) / 20
    print("| Work | Ours | `conv1d` | Ratio | Largest difference | Peak memory |\n|---|---|---|---|---|---|")

    (preset,) = config_layers("amrconvnet-small")
    small = untrained(**preset["model"]["init_args"])
    clips = torch.randn(preset["data"]["batch_size"], 8192) / 20

    def step() -> torch.Tensor:
        estimate = small(clips[:, ::2])
        small.losses(estimate, {"wide": clips, "bandwidth": torch.tensor([8000.0])})["loss"].backward()
        return estimate.detach()

    compare("`amrconvnet-small`, forward and backward", step, 8)
    enhancer = inference.from_model(untrained().model)
    compare("The paper's size, enhancing", lambda: torch.from_numpy(enhancer(narrow.numpy())), 1)


if __name__ == "__main__":
    main()
