"""A model, and the LightningModule that trains it."""

from torch import Tensor, nn

from lit_bwe import GradientModule, Model
from lit_bwe.training.losses import magnitude_error


class TinyModel(Model):
    context = 16

    def __init__(self, width: int = 16) -> None:
        super().__init__(width=width)
        self.layers = nn.Sequential(nn.Conv1d(1, width, 33, padding=16), nn.PReLU(), nn.Conv1d(width, 2, 1))

    def forward(self, narrow: Tensor) -> Tensor:
        return (narrow[:, None] + self.layers(narrow[:, None] * 30) / 30).transpose(1, 2).flatten(1)


class Tiny(GradientModule):
    def __init__(self, width: int = 16, lr: float = 0.003) -> None:
        super().__init__(TinyModel(width), lr)

    def losses(self, estimate: Tensor, batch: dict) -> dict[str, Tensor]:
        return {"loss": magnitude_error(estimate, batch["wide"], exponent=0.5)}
