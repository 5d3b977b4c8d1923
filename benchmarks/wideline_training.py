"""Wideline's forward and backward pass on 12 s of audio and one core, in float32 and in bfloat16."""

from functools import partial

import torch
from timing import timed

from lit_bwe.models.checkpoint import load_model


def step(model: torch.nn.Module, clips: torch.Tensor, mixed: bool) -> None:
    with torch.autocast("cpu", torch.bfloat16, mixed):
        wide = model(clips)
    wide.square().mean().backward()


def main() -> None:
    torch.set_num_threads(1)
    clips = torch.randn(6, 16000) / 20
    print("| Model | float32 | bfloat16 | Ratio |\n|---|---|---|---|")
    for name in ("wideline", "wideline-live"):
        full, mixed = (timed(partial(step, load_model(name), clips, mixed), 4)[0] for mixed in (False, True))
        print(f"| {name} | {full:.2f} s | {mixed:.2f} s | {full / mixed:.2f}× |")


if __name__ == "__main__":
    main()
