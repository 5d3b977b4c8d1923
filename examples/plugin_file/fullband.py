"""A streaming model for any pair of rates, and the LightningModule that trains it. It needs no packaging."""

import math

import torch
from torch import Tensor, nn

from lit_bwe import GradientModule
from lit_bwe.models.streaming import Memory, State, StreamingModel
from lit_bwe.training.losses import magnitude_error


class FullbandModel(StreamingModel):
    """Interpolates each frame from the two frames on either side of it, and adds a learned correction."""

    interpolator: Tensor

    def __init__(self, input_rate: int = 16000, output_rate: int = 48000, width: int = 128) -> None:
        super().__init__(input_rate=input_rate, output_rate=output_rate, width=width)
        self.input_rate, self.output_rate = input_rate, output_rate
        self.stride = math.lcm(16, self.rates.period)
        self.delay, self.context = 2 * self.stride, 3 * self.stride
        inputs, outputs = 5 * self.stride, self.rates.to_output(self.stride)

        distances = self.delay + torch.arange(outputs) * input_rate / output_rate - torch.arange(inputs)[:, None]
        window = torch.cos(math.pi / 2 * (distances / self.delay).clamp(-1, 1)) ** 2
        self.register_buffer("interpolator", torch.sinc(distances) * window, persistent=False)
        # Without biases, the output scales with the input and silence stays silent.
        self.layers = nn.Sequential(nn.Linear(inputs, width, False), nn.ReLU(), nn.Linear(width, outputs, False))

    def step(self, chunk: Tensor, state: State) -> tuple[Tensor, State]:
        frames = chunk.reshape(chunk.shape[0], -1, self.stride)
        memory = Memory(state, frames)
        windows = memory.windows(memory.extend("frames", frames, 4), torch.arange(5, device=chunk.device)).flatten(2)
        return (windows @ self.interpolator + self.layers(windows) / 10).flatten(1), memory.next_state


class Fullband(GradientModule):
    def __init__(self, input_rate: int = 16000, output_rate: int = 48000, width: int = 128, lr: float = 0.003) -> None:
        super().__init__(FullbandModel(input_rate, output_rate, width), lr)

    def losses(self, estimate: Tensor, batch: dict) -> dict[str, Tensor]:
        return {"loss": magnitude_error(estimate, batch["wide"], exponent=0.3)}
