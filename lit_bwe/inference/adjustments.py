"""How much of a model's work the listener gets: a floor under the background, and a blend with the input."""

from dataclasses import replace

import numpy as np

from lit_bwe.audio import fit_length, resample
from lit_bwe.audio.blocks import round_up
from lit_bwe.errors import UserError
from lit_bwe.inference.network import Network, State, SteppingNetwork, Upsample

FLOOR = 0.2  # -14 dB. Pauses that fall much further sound like a dropped line
RESAMPLER_REACH = 160  # input samples on each side


def adjusted(network: Network, strength: float, keep_noise: bool) -> Network:
    if not 0 <= strength <= 1:
        raise UserError(f"the strength must be from 0 to 1, not {strength}")
    if isinstance(network, SteppingNetwork) and network.floor_name:
        network = Floored(network, 1 if keep_noise else FLOOR)
    elif keep_noise and not isinstance(network, Upsample):
        raise UserError("only Wideline can be told to keep noise; if this is an older ONNX file of it, export it again")
    if strength == 1:
        return network
    return BlendedSteps(network, strength) if isinstance(network, SteppingNetwork) else Blended(network, strength)


class Floored(SteppingNetwork):
    """Sets the piece of state below which a model lets no band of its input fall."""

    def __init__(self, network: SteppingNetwork, floor: float) -> None:
        self.network, self.floor = network, floor
        self.spec, self.delay, self.step_seconds = network.spec, network.delay, network.step_seconds

    @property
    def for_packets(self) -> SteppingNetwork:
        return Floored(self.network.for_packets, self.floor)

    def fresh_state(self, batch: int) -> State:
        return self.network.fresh_state(batch)

    def step(self, chunk: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        floor = np.full((len(chunk), 1, 1), self.floor, np.float32)
        return self.network.step(chunk, state | {self.network.floor_name: floor})


class Blended(Network):
    def __init__(self, network: Network, strength: float) -> None:
        self.network, self.strength = network, np.float32(strength)
        self.spec = replace(network.spec, context=max(network.spec.context, RESAMPLER_REACH))

    def __call__(self, narrow: np.ndarray) -> np.ndarray:
        return self.strength * self.network(narrow) + (1 - self.strength) * Upsample(self.spec.rates)(narrow)


class BlendedSteps(SteppingNetwork):
    """The resampler looks ahead within the network's own delay, which grows only if it is too short for that."""

    def __init__(self, network: SteppingNetwork, strength: float) -> None:
        self.network, self.strength, self.step_seconds = network, np.float32(strength), network.step_seconds
        self.spec = replace(network.spec, context=max(network.spec.context, RESAMPLER_REACH))
        self.wait = round_up(max(0, RESAMPLER_REACH - network.delay), self.spec.stride)
        self.delay = network.delay + self.wait

    @property
    def for_packets(self) -> SteppingNetwork:
        return BlendedSteps(self.network.for_packets, float(self.strength))

    def fresh_state(self, batch: int) -> State:
        return self.network.fresh_state(batch) | {"unprocessed": np.zeros((batch, 2 * self.delay), np.float32)}

    def step(self, chunk: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        state, rates, length = dict(state), self.spec.rates, chunk.shape[1]
        recent = np.concatenate([state.pop("unprocessed"), chunk], 1)
        wide, state = self.network.step(recent[:, 2 * self.delay - self.wait :][:, :length].copy(), state)
        plain = fit_length(resample(recent.T, *rates)[rates.to_output(self.delay) :], wide.shape[1]).T
        return self.strength * wide + (1 - self.strength) * plain, state | {"unprocessed": recent[:, length:]}
