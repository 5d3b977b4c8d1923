"""Wideline's forward and backward pass on one core, with our kernel gradients and with torch's own."""

from unittest import mock

import torch
from timing import timed

from lit_bwe.models.checkpoint import load_model
from lit_bwe.models.wideline import layers


def main() -> None:
    torch.set_num_threads(1)
    clips = torch.randn(6, 16000) / 20
    print("| Model | Ours | Torch's | Ratio |\n|---|---|---|---|")
    for name in ("wideline", "wideline-live"):
        model = load_model(name)

        def step(model: torch.nn.Module = model) -> None:
            model(clips).square().mean().backward()

        ours = timed(step, 4)[0]
        with mock.patch.object(layers, "_learns_on_cpu", lambda signal: False):
            theirs = timed(step, 4)[0]
        print(f"| {name} | {ours:.2f} s | {theirs:.2f} s | {theirs / ours:.2f}× |")


if __name__ == "__main__":
    main()
