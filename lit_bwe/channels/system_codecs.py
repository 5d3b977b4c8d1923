"""G.729 and AMR-WB. PyAV only decodes them, so they are encoded by libraries that the system may have."""

import ctypes
from collections.abc import Iterator
from ctypes.util import find_library
from dataclasses import dataclass
from functools import cache

import av
import numpy as np

from lit_bwe.audio import fit_length
from lit_bwe.audio.blocks import round_up
from lit_bwe.channels.base import Channel
from lit_bwe.channels.ffmpeg import decode
from lit_bwe.errors import UserError

AMR_WB_KBPS = (6.6, 8.85, 12.65, 14.25, 15.85, 18.25, 19.85, 23.05, 23.85)
LONGEST_PACKET = 64


@dataclass(frozen=True)
class G729(Channel):
    """Annex A, at 8 kbit/s."""

    def code(self, pcm: np.ndarray) -> np.ndarray:
        library, delay = _library("bcg729", "libbcg729-0"), 40
        library.initBcg729EncoderChannel.restype = ctypes.c_void_p
        state = ctypes.c_void_p(library.initBcg729EncoderChannel(0))
        packet, size, packets = ctypes.create_string_buffer(LONGEST_PACKET), ctypes.c_uint8(), []
        for frame in _frames(pcm, 80, delay):
            library.bcg729Encoder(state, frame, packet, ctypes.byref(size))
            packets.append(av.Packet(packet.raw[: size.value]))
        library.closeBcg729EncoderChannel(state)
        return decode("g729", self.rate, 0, packets)[delay : delay + len(pcm)]


@dataclass(frozen=True)
class AMRWB(Channel):
    mode: int  # its place in `AMR_WB_KBPS`

    def code(self, pcm: np.ndarray) -> np.ndarray:
        library, delay = _library("vo-amrwbenc", "libvo-amrwbenc0"), 95
        library.E_IF_init.restype = ctypes.c_void_p
        state = ctypes.c_void_p(library.E_IF_init())
        packet, packets = ctypes.create_string_buffer(LONGEST_PACKET), []
        for frame in _frames(pcm, 320, delay):
            size = library.E_IF_encode(state, self.mode, frame, packet, 0)
            packets.append(av.Packet(packet.raw[:size]))
        library.E_IF_exit(state)
        return decode("libopencore_amrwb", self.rate, 0, packets)[delay : delay + len(pcm)]


def _frames(pcm: np.ndarray, size: int, delay: int) -> Iterator[bytes]:
    padded = fit_length(pcm, round_up(len(pcm) + delay, size))
    return (frame.tobytes() for frame in padded.reshape(-1, size))


@cache
def _library(name: str, package: str) -> ctypes.CDLL:
    if not (path := find_library(name)):
        raise UserError(f"this channel needs the {name} library; on Debian or Ubuntu, run: apt install {package}")
    return ctypes.CDLL(path)
