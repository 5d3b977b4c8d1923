"""Keeping sound at the time that its container gives it, although timestamps jitter, run backwards and leap."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator

import av

LOOK_AHEAD = 50  # frames, all of which must be late before we believe in a gap
SHORTEST_GAP = 0.012  # seconds: more than timestamps are rounded by, and less than a lost packet
MOST_DRIFT = 0.1  # of a clock that runs apart from the samples, before it is made up for
RESTART = 1.0  # a clock that falls back further than this has started anew
FREE_SILENCE, SILENCE_PER_SOUND, LONGEST_GAP = 600, 10, 3600  # beyond these, a timestamp counts as broken


def with_gaps(
    frames: Iterable[av.AudioFrame], tick: float, origin: float | None, warn: Callable[[str], None]
) -> Iterator[av.AudioFrame]:
    """Adds silence for a late start and for gaps, and never drops sound.

    Timestamps count in `tick` seconds. Time starts at `origin`, or else with the first frame.
    """
    ahead: deque[av.AudioFrame] = deque()
    offsets: deque[float] = deque()  # how far each frame's timestamp lies beyond the sound before it
    sound = added = jitter = 0.0
    previous = settled = origin or 0.0

    def release() -> Iterator[av.AudioFrame]:
        nonlocal previous, settled, added
        frame, offset = ahead.popleft(), offsets[0]
        least = SHORTEST_GAP + jitter if offset - previous > SHORTEST_GAP else max(MOST_DRIFT, jitter)
        if offset - settled > least and len(offsets) > 1 and (gap := min(offsets) - settled) > least:
            settled += gap
            if gap < LONGEST_GAP and added + gap < FREE_SILENCE + SILENCE_PER_SOUND * sound:
                added += gap
                yield from silence(frame, round(gap * frame.rate))
            else:
                warn(f"has a timestamp that leaps by {gap:.0f} s; taking it as broken, so the gap is closed")
        elif offset < settled - RESTART and max(offsets) < settled - RESTART:
            settled = offset
        previous = offsets.popleft()
        yield frame

    for frame in frames:
        last = offsets[-1] if offsets else settled
        offset = last if frame.pts is None else frame.pts * tick - sound
        if offsets:  # only jitter makes timestamps step back
            jitter = max(0.99 * jitter, min(last - offset, MOST_DRIFT))
        elif origin is None:
            previous = settled = offset
        ahead.append(frame)
        offsets.append(offset)
        sound += frame.samples / frame.rate
        if len(ahead) > LOOK_AHEAD:
            yield from release()
    while ahead:
        yield from release()


def silence(like: av.AudioFrame, samples: int) -> Iterator[av.AudioFrame]:
    for start in range(0, samples, like.rate):
        frame = av.AudioFrame(like.format.name, like.layout, min(like.rate, samples - start))
        frame.rate = like.rate
        for plane in frame.planes:
            plane.update((b"\x80" if like.format.name.startswith("u8") else b"\0") * plane.buffer_size)
        yield frame
