"""Wideline's forward and backward pass on one core, with our kernel gradients, with torch's own, and in bfloat16."""

from functools import partial
from unittest import mock

import torch
from timing import timed

from lit_bwe.models.checkpoint import load_model
from lit_bwe.models.wideline import layers


def main() -> None:
    torch.set_num_threads(1)
    clips = torch.randn(6, 16000) / 20
    print("| Model | Ours | Torch's | Ratio | bfloat16 | Ratio to ours |\n|---|---|---|---|---|---|")
    for name in ("wideline", "wideline-live"):
        model = load_model(name)

        def step(model: torch.nn.Module = model, mixed: bool = False) -> None:
            with torch.autocast("cpu", torch.bfloat16, mixed):
                wide = model(clips)
            wide.square().mean().backward()

        ours, mixed = timed(step, 4)[0], timed(partial(step, mixed=True), 4)[0]
        with mock.patch.object(layers, "_learns_on_cpu", lambda signal: False):
            theirs = timed(step, 4)[0]
        print(
            f"| {name} | {ours:.2f} s | {theirs:.2f} s | {theirs / ours:.2f}× | {mixed:.2f} s | {ours / mixed:.2f}× |"
        )


if __name__ == "__main__":
    main()
