"""The two kinds of packet that need work before a decoder takes them: AMR's, and Asterisk's G.723.1."""

from collections.abc import Callable, Iterable, Iterator

import av

# By frame type, with the header byte. Higher types hold no speech.
AMR_FRAME_BYTES = {"amrnb": (13, 14, 16, 18, 20, 21, 27, 32, 6), "amrwb": (18, 24, 33, 37, 41, 47, 51, 59, 61, 6)}
AMR_QUALITY_BIT = 4
AMR_NO_DATA = b"\x7c"  # a frame that the decoder conceals


def amr_frame_bytes(codec: str, header: int) -> int:
    sizes, kind = AMR_FRAME_BYTES[codec], header >> 3 & 15
    return sizes[kind] if kind < len(sizes) else 1


def amr_frames(
    packets: Iterable[av.Packet], codec: str, channel: int, channels: int, warn: Callable[[str], None]
) -> Iterator[av.Packet]:
    """One channel's frames. Those marked as damaged become lost ones, since OpenCORE ignores the mark."""
    sizes = [amr_frame_bytes(codec, header) for header in range(256)]
    data, count, damaged = b"", 0, 0
    for packet in packets:
        data += bytes(packet)
        start, frames = 0, []
        while start < len(data) and (end := start + sizes[data[start]]) <= len(data):
            has_bits, is_good = end - start > 1, data[start] & AMR_QUALITY_BIT
            damaged += has_bits and not is_good
            if count % channels == channel:
                frames.append(data[start:end] if has_bits and is_good else AMR_NO_DATA)
            start, count = end, count + 1
        data = data[start:]
        if frames:
            mended = av.Packet(b"".join(frames))
            mended.pts = packet.pts
            yield mended
    if data:
        warn("is cut short in the middle of a frame")
    if damaged > count / 4:
        warn(f"marks {damaged} of its {count} frames as damaged; they are concealed")


def asterisk_g723_frames(packets: Iterable[av.Packet]) -> Iterator[av.Packet]:
    """Each frame follows four bytes of delay, which Asterisk ignores, and two of size."""
    waiting = bytearray()
    for packet in packets:
        waiting += bytes(packet)
        while len(waiting) >= (end := 6 + int.from_bytes(waiting[4:6])):
            if end > 6:
                yield av.Packet(bytes(waiting[6:end]))
            del waiting[:end]
