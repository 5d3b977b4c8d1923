"""Enhancing calls while they go on."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from lit_bwe.audio import Rates, fit_length
from lit_bwe.audio.blocks import round_up
from lit_bwe.dsp.limiter import soft_knee
from lit_bwe.errors import UserError
from lit_bwe.inference.enhancer import Enhancer
from lit_bwe.inference.loading import DEFAULT_MODEL, load
from lit_bwe.inference.network import State, SteppingNetwork
from lit_bwe.inference.packets import Decoder, Packet, stream_rates
from lit_bwe.inference.resampler import Resampler

MOST_IN_BATCH = 16  # more streams outgrow the processor's cache


class Stream:
    """Live audio through a model. Its outputs, joined, are what a file would give: aligned, and of the same duration.

    A stream holds only its own state, so many of them, on any threads, can share one loaded model. With `channels`,
    it carries that many independent calls in step as (frames, channels). With an `encoding` it takes bytes too.
    `input_rate` and `rate` default to the model's. With `frame_ms`, the output is (count, samples in a frame).
    """

    _state: State
    _waiting: np.ndarray  # input that the network has yet to see
    _ready: np.ndarray  # output that does not yet fill a frame

    def __init__(
        self,
        model: str | Path | Enhancer = DEFAULT_MODEL,
        channels: int | None = None,
        strength: float | None = None,
        keep_noise: bool | None = None,
        *,
        encoding: str | None = None,
        input_rate: int | None = None,
        rate: int | None = None,
        frame_ms: float | None = None,
    ) -> None:
        model = load(model, strength=strength, keep_noise=keep_noise)
        if not isinstance(model.adjusted, SteppingNetwork):
            raise UserError("this model needs the whole signal and cannot stream; use wideline or wideline-live")
        self.decoder = Decoder(encoding, channels)
        self.rates = stream_rates(model.rates, encoding, input_rate, rate)
        if frame_ms is not None and not (0 < frame_ms <= 1000 and frame_ms * self.rates.output % 1000 == 0):
            raise UserError(f"a frame must last whole samples at {self.rates.output} Hz, up to 1 s, not {frame_ms} ms")
        self._frame = round((frame_ms or 0) * self.rates.output / 1000)
        self._network = model.adjusted.for_packets
        self._settings = model.network, model.strength, model.keep_noise
        self._restart()

    @property
    def latency(self) -> float:
        """The most seconds of further input that a sample waits for, computing time apart."""
        network = (self._network.delay + self._network.spec.stride) / self._network.spec.rates.input
        resampling = sum(resampler.reach / resampler.rates.input for resampler in (self._before, self._after))
        return network + resampling + self._frame / self.rates.output

    def process(self, samples: Packet) -> np.ndarray:
        """Takes any number of samples at `rates.input`, and returns what is ready, as float32 at `rates.output`."""
        return process_many({self: samples})[self]

    def flush(self) -> np.ndarray:
        """Ends the audio: returns the rest of its output, and leaves the stream ready for more."""
        narrow = np.concatenate([self._waiting, self._before.finish(self._waiting[:, :0])], 1)
        wide = self._after.finish(self._aligned(self._network.finish(narrow, self._state)))
        owed = self.rates.to_output(self._taken) - self._given
        rest = np.concatenate([self._ready, wide], 1).T[:owed]
        rest = self._shaped(fit_length(rest, round_up(owed, self._frame or 1)))
        self._restart()
        return rest

    def clear(self, channel: int) -> None:
        """Forgets one channel's call, so that a new call can take its place while the others go on."""
        for piece in (self._before.recent, self._waiting, *self._state.values(), self._after.recent, self._ready):
            piece[channel] = 0

    def _restart(self) -> None:
        batch, inner = self.decoder.batch, self._network.spec.rates
        self._before = Resampler(Rates(self.rates.input, inner.input), batch)
        self._after = Resampler(Rates(inner.output, self.rates.output), batch)
        self._state = self._network.fresh_state(batch)
        self._waiting = self._ready = np.zeros((batch, 0), np.float32)
        self._lead_in = inner.to_output(self._network.delay)  # output from before the first sample
        self._taken = self._given = 0
        self.decoder.partial = b""

    def _take(self, packet: np.ndarray | bytes) -> np.ndarray:
        """The whole strides that this packet completes."""
        samples = self.decoder.decode(packet)
        self._taken += samples.shape[1]
        narrow = np.concatenate([self._waiting, self._before.process(samples)], 1)
        whole = narrow.shape[1] - narrow.shape[1] % self._network.spec.stride
        self._waiting = narrow[:, whole:]
        return narrow[:, :whole]

    def _give(self, wide: np.ndarray) -> np.ndarray:
        ready = np.concatenate([self._ready, self._after.process(self._aligned(wide))], 1)
        whole = ready.shape[1] - ready.shape[1] % (self._frame or 1)
        self._ready, self._given = ready[:, whole:], self._given + whole
        return self._shaped(ready[:, :whole].T)

    def _aligned(self, wide: np.ndarray) -> np.ndarray:
        dropped = min(self._lead_in, wide.shape[1])
        self._lead_in -= dropped
        return wide[:, dropped:]

    def _shaped(self, wide: np.ndarray) -> np.ndarray:
        return soft_knee(wide.reshape(-1, *([self._frame] if self._frame else []), *self.decoder.shape))


def process_many(packets: Mapping[Stream, Packet]) -> dict[Stream, np.ndarray]:
    """`process` for whichever streams have a packet. Those with the same model and as much to do share each step."""
    checked = {stream: stream.decoder.check(packet) for stream, packet in packets.items()}
    chunks = {stream: stream._take(packet) for stream, packet in checked.items()}
    alike = defaultdict(list)
    for stream, chunk in chunks.items():
        if chunk.size:
            alike[stream._settings, chunk.shape, tuple(stream._state)].append(stream)
    for streams in alike.values():
        for first in range(0, len(streams), MOST_IN_BATCH):
            chunks |= _advance({stream: chunks[stream] for stream in streams[first : first + MOST_IN_BATCH]})
    return {stream: stream._give(wide) for stream, wide in chunks.items()}


def _advance(chunks: dict[Stream, np.ndarray]) -> dict[Stream, np.ndarray]:
    first, *others = chunks
    if not others:  # which spares copying the state
        wide, first._state = first._network.advance(chunks[first], first._state)
        return {first: wide}
    state = {name: np.concatenate([stream._state[name] for stream in chunks]) for name in first._state}
    wide, state = first._network.advance(np.concatenate(list(chunks.values())), state)
    outputs, batch = {}, first.decoder.batch
    for index, stream in enumerate(chunks):
        rows = slice(index * batch, (index + 1) * batch)
        outputs[stream], stream._state = wide[rows], {name: piece[rows] for name, piece in state.items()}
    return outputs
