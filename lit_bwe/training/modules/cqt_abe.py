"""CQT-ABE as a LightningModule."""

import logging
from typing import Any

import torch
from torch import Tensor, nn

from lit_bwe.dsp.gmm import Mixture
from lit_bwe.dsp.gmm_fitting import Iteration, seed
from lit_bwe.errors import UserError
from lit_bwe.models.cqt_abe import CQTABEModel
from lit_bwe.training.data.batches import Batch
from lit_bwe.training.frame_sample import FrameSample
from lit_bwe.training.modules.base import BWEModule

logger = logging.getLogger(__name__)

SAMPLE_FRAMES = 16384  # For the normalisation, k-means and the gain regression.


class CQTABE(BWEModule):
    """Fits the mixture by EM. The first epoch seeds it with k-means, and each later one is one iteration.

    Args:
        components: The number of full-covariance Gaussians.
        bins_per_octave: The transform's resolution. With fewer bins there are more frames a second.
        regularisation: Added to the diagonal of every covariance. The features have unit variance.
        smoothing: Seconds over which the estimated log magnitudes are averaged. The paper's system has 0.
    """

    model: CQTABEModel
    seeded: Tensor
    monitor = "val/rms_lsd"

    def __init__(
        self, components: int = 512, bins_per_octave: int = 48, regularisation: float = 0.5, smoothing: float = 0.036
    ) -> None:
        super().__init__(CQTABEModel(components, bins_per_octave, smoothing))
        if not regularisation >= 0:
            raise UserError(f"model.regularisation must be zero or more, not {regularisation}")
        self.save_hyperparameters(logger=False)
        self.regularisation = regularisation
        self.automatic_optimization = False
        self.register_buffer("seeded", torch.tensor(False))
        self.unused = nn.Parameter(torch.zeros(()))  # DDP refuses a module with nothing to train

    def configure_optimizers(self) -> torch.optim.Optimizer:
        """It changes nothing, but Lightning counts its steps, and logs and saves by that count."""
        return torch.optim.SGD([self.unused], 0)

    def training_step(self, batch: Batch, batch_idx: int) -> None:
        if batch_idx == 0:
            self._sample = FrameSample(SAMPLE_FRAMES)
            self._iteration = Iteration(self.model.mixture) if self.seeded else None
        # A run resumed within an epoch has missed frames, so it waits for the next whole one.
        if hasattr(self, "_sample"):
            with torch.no_grad(), torch.autocast(self.device.type, enabled=False):
                self._add(batch, batch_idx)
                if batch_idx + 1 == self.trainer.num_training_batches:  # here, so that validation sees the result
                    self._finish()
        self.optimizers().step()  # type: ignore[union-attr]

    def on_train_start(self) -> None:
        if 0 <= self.trainer.max_steps < self.trainer.num_training_batches:
            raise UserError("EM learns only from whole epochs; limit it with trainer.max_epochs, not max_steps")

    def _add(self, batch: Batch, batch_idx: int) -> None:
        if not batch["narrow"].numel():  # it only keeps the processes in step
            return
        features = self.model.features(batch["narrow"].float(), batch["wide"].float())
        self._sample.add(batch.get("utterance", f"{self.global_rank}/{batch_idx}"), features)
        if self._iteration:
            self._iteration.add(self.model.normalise(features))

    def _finish(self) -> None:
        sample = self._sample.gather().to(self.device)
        if self._iteration:
            mixture, log_likelihood = self._iteration.finish(self.regularisation, self._total)
            values = {"train/log_likelihood": log_likelihood, "train/loss": -log_likelihood}
            values["train/components"] = int(mixture.weights.count_nonzero())
            self.log_dict(
                {key: float(value) for key, value in values.items()},
                on_step=False,
                on_epoch=True,
                batch_size=1,
                sync_dist=True,
            )
            if self.trainer.is_global_zero:
                logger.info("EM iteration %d: log-likelihood %.3f a frame", self.current_epoch, log_likelihood)
        else:
            mixture = self._seed(sample)
        del self._sample, self._iteration
        self.model.set_mixture(mixture)
        self.model.fit_gain(sample)

    def _seed(self, sample: Tensor) -> Mixture:
        components = len(self.model.weights)
        if len(sample) < max(2, components):
            raise UserError(
                f"{len(sample)} frames of sound cannot fit {components} components; add speech or use fewer"
            )
        self.model.centre.copy_(sample.mean(0))
        self.model.spread.copy_(sample.std(0).clamp_min(1e-3))
        self.seeded.fill_(True)
        # Threads make k-means round differently from run to run, so all processes take the first one's.
        mixture: Any = seed(self.model.normalise(sample).cpu(), components) if self.trainer.is_global_zero else None
        return self.trainer.strategy.broadcast(mixture)

    def _total(self, values: Tensor) -> Tensor:
        return self.trainer.strategy.reduce(values, reduce_op="sum")
