"""A file through a channel."""

from pathlib import Path

import numpy as np

from lit_bwe import audio
from lit_bwe.channels.amr import AMR
from lit_bwe.channels.base import Channel
from lit_bwe.errors import UserError


def degrade_file(channel: Channel, source: Path, target: Path) -> None:
    """Each side of a stereo file is a call of its own."""
    samples, rate = audio.read(source)
    if not len(samples):
        raise UserError(f"{source} is empty")
    sides = [audio.resample(side, rate, audio.WIDE_RATE) for side in samples.T]
    if target.suffix.lower() != ".amr":
        audio.write(target, np.stack([channel(side) for side in sides], 1), audio.NARROW_RATE)
    elif not isinstance(channel, AMR):
        raise UserError(
            f"an .amr output needs an AMR channel with no noise after it, not {channel.label}; write .wav instead"
        )
    elif len(sides) > 1:
        raise UserError(f"{source} has {len(sides)} channels and an .amr file holds one; write .wav instead")
    else:
        target.write_bytes(channel.bitstream(audio.to_pcm16(channel.downsample(sides[0]))))
