"""Our data, loss, metrics and callbacks around a plain LightningModule. Usage: python own_trainer.py [SPEECH_FOLDER]"""

import sys
from pathlib import Path

import torch
from lightning.pytorch import LightningModule, Trainer
from torch import Tensor, nn

import lit_bwe
from lit_bwe.evaluation.metrics import score
from lit_bwe.training.callbacks import KeepBest, KeepLast
from lit_bwe.training.objective import Objective


class Mine(LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.filter, self.objective = nn.Conv1d(1, 2, 33, padding=16, bias=False), Objective()

    def forward(self, narrow: Tensor) -> Tensor:
        return self.filter(narrow[:, None]).mT.flatten(1)

    def training_step(self, batch: dict) -> Tensor:
        return self.objective(self(batch["narrow"]), batch["wide"], batch["bandwidth"])["loss"]

    def validation_step(self, batch: dict) -> None:
        scores = score(batch["wide"][0].cpu().numpy(), self(batch["narrow"])[0].cpu().numpy(), ["pesq_nb", "lsd"])
        self.log_dict({f"val/{name}": value for name, value in scores.items()}, batch_size=1)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), 0.01)


if __name__ == "__main__":
    data = lit_bwe.SpeechDataModule(*sys.argv[1:], channels=["amr-12.2", "gsm"], batch_size=4, batches_per_epoch=20)
    best = KeepBest(Path("mine"), "val/lsd")
    trainer = Trainer(max_epochs=2, callbacks=[best, KeepLast(Path("mine"))], logger=False)
    trainer.fit(Mine(), data)
    print(f"best LSD {best.best_model_score:.2f}, in {best.best_model_path}")
