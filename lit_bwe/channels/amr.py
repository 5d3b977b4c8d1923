"""AMR-NB through the OpenCORE codec in FFmpeg."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import av
import numpy as np

from lit_bwe.audio import fit_length
from lit_bwe.audio.blocks import round_up
from lit_bwe.channels.base import Channel, random_for
from lit_bwe.channels.ffmpeg import as_frame, decode, encoder
from lit_bwe.channels.loss import PacketLoss
from lit_bwe.errors import UserError

CODEC = "libopencore_amrnb"  # FFmpeg's own decoder cannot read the silence frames of DTX
BITRATES = (4750, 5150, 5900, 6700, 7400, 7950, 10200, 12200)
FRAME = 160
DELAY = 40  # the encoder's look-ahead
NO_DATA = b"\x7c"  # a frame that the decoder conceals
MAGIC = b"#!AMR\n"


@dataclass(frozen=True)
class AMR(Channel):
    """With no `bitrate`, the rate moves as a network's link adaptation moves it. `dtx` sends pauses as noise."""

    bitrate: int | None = None
    dtx: bool = False
    loss: PacketLoss = PacketLoss()

    def code(self, pcm: np.ndarray) -> np.ndarray:
        (frames,) = self.encode([fit_length(pcm, len(pcm) + DELAY)])
        return decode(CODEC, self.rate, 0, [av.Packet(frames)])[DELAY : DELAY + len(pcm)]

    def encode(self, pieces: Iterable[np.ndarray]) -> Iterator[bytes]:
        """The frames of each piece of one signal. A piece is padded to whole frames."""
        try:
            codec = encoder(CODEC, self.rate, self.bitrate or BITRATES[0], dtx=str(int(self.dtx)))
        except av.codec.codec.UnknownCodecError as error:
            raise UserError('this PyAV has no AMR encoder; run: pip install "av<=18.1.0"') from error
        for piece in pieces:
            pcm, packets = fit_length(piece, round_up(len(piece), FRAME)), []
            for bitrate, stretch in self.stretches(pcm):
                codec.bit_rate = bitrate
                packets += codec.encode(as_frame(stretch, self.rate))
            lost = self.loss.draw(len(packets), random_for(pcm))
            yield b"".join(NO_DATA if gone else bytes(packet) for packet, gone in zip(packets, lost, strict=True))

    def stretches(self, pcm: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Cuts whole frames into stretches of one bitrate each."""
        if self.bitrate:
            yield self.bitrate, pcm
            return
        random = random_for(pcm)
        mode, start = int(random.integers(len(BITRATES))), 0
        while start < len(pcm):
            # Networks change mode on every second frame at most, and only to a neighbouring one.
            stop = start + 2 * FRAME * int(random.integers(2, 20))
            yield BITRATES[mode], pcm[start:stop]
            mode = int(random.choice([near for near in (mode - 1, mode + 1) if 0 <= near < len(BITRATES)]))
            start = stop
