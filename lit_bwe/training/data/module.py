"""The one DataModule that every model trains on."""

import logging
import math
import os
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from lightning.pytorch import LightningDataModule
from torch.utils.data import DataLoader, Dataset

from lit_bwe.audio import NARROW_RATE, NARROW_TO_WIDE, Rates
from lit_bwe.channels import Channel
from lit_bwe.errors import UserError, require_positive
from lit_bwe.evaluation.scoring import EXAMPLES, spread
from lit_bwe.files import ASSETS
from lit_bwe.training.data import sources
from lit_bwe.training.data.augmentation import Augmentation
from lit_bwe.training.data.batches import Batch, Utterances
from lit_bwe.training.data.clips import Clips, RecordedClips, channel_weights, draw_channel, draw_weights
from lit_bwe.training.data.corpus import read_corpus
from lit_bwe.training.data.held_out import fingerprint, record, split_as_trained
from lit_bwe.training.data.loader import loader
from lit_bwe.training.data.recordings import Utterance, cache_folder
from lit_bwe.training.data.splits import Splits, split
from lit_bwe.training.data.surroundings import Surroundings

logger = logging.getLogger(__name__)

DEMO = ASSETS / "demo"
VALID_SECONDS = 20
RECORDED = Channel("recorded")  # only a label, for the calls of `inputs`


class SpeechDataModule(LightningDataModule):
    """Pairs of wideband speech and what a telephone line makes of it, coded on the fly.

    Args:
        root: A folder of speech at 16 kHz or more. With none, a tiny demo corpus is used.
        download: A corpus to fetch into `root`, or into the user's cache: vctk, librispeech or arctic.
        dataset: A torchaudio.datasets speech data set, in place of `root`.
        channels: The training channels, as a list or with a weight each. `amr` means all eight rates. By
            default that for a model of 8 kHz input, and `clean` for any other.
        valid_channels: The channels for validation. By default, the training ones.
        test_channels: The channels for testing and prediction. By default, the validation ones.
        split: Hold out whole speakers, or 10% and 10% of each speaker's utterances.
        speakers: Use only these speakers, apart from ready valid and test folders.
        valid_speakers: Validate on these speakers, and never train on them.
        test_speakers: Test on these speakers, and never train on them.
        clip_seconds: The length of a training clip. With null, each batch is one whole utterance.
        batch_size: Clips in a batch, for each process.
        batches_per_epoch: By default, enough to match the training set's duration.
        valid_utterances: How many utterances validation scores, spread over the speakers. With null, all.
        speaker_exponent: A speaker is drawn in proportion to their minutes to this power.
        emphasis: Factors for drawing files whose path below the root holds a word, such as {vctk: 2.5}.
        augmentation: Random changes to the training clips.
        num_workers: Loader processes. By default, one for each core beyond the second, up to eight.
        seed: Chooses the clips. By default, the seed of `seed_everything`.
        noise: A folder of recorded noise, which some clips get as background. Their targets keep it 10 dB lower.
        rooms: A folder of room impulse responses, which some clips and their targets pass through.
        inputs: A folder of real calls, named like their originals in `root`. They take the place of the channels and
            the augmentation, and need not be aligned.
        rates: The input and output rate, for a LightningModule that holds none of our models. By default, the model's.
    """

    def __init__(
        self,
        root: str | Path | None = None,
        download: str | None = None,
        dataset: Dataset | None = None,
        channels: str | list[str] | dict[str, float] | None = None,
        valid_channels: str | list[str] | None = None,
        test_channels: str | list[str] | None = None,
        split: Literal["speaker", "utterance"] = "speaker",
        speakers: list[str | int] | None = None,
        valid_speakers: list[str | int] | None = None,
        test_speakers: list[str | int] | None = None,
        clip_seconds: float | None = 0.512,
        batch_size: int = 16,
        batches_per_epoch: int | None = None,
        valid_utterances: int | None = 48,
        speaker_exponent: float = 1.0,
        emphasis: dict[str, float] | None = None,
        augmentation: Augmentation | None = None,
        num_workers: int | None = None,
        seed: int | None = None,
        noise: str | Path | None = None,
        rooms: str | Path | None = None,
        inputs: str | Path | None = None,
        rates: tuple[int, int] | None = None,
    ) -> None:
        super().__init__()
        require_positive(batch_size=batch_size, batches_per_epoch=batches_per_epoch, clip_seconds=clip_seconds)
        require_positive(valid_utterances=valid_utterances)
        if num_workers is not None and num_workers < 0:
            raise UserError(f"num_workers must be zero or more, not {num_workers}")
        if (noise or rooms) and (inputs or clip_seconds is None):
            raise UserError("data.noise and data.rooms change only simulated clips, not real calls or whole utterances")
        self.download, self.stem_ending = download, ""
        if dataset is not None:
            if root or download:
                raise UserError("data.dataset takes the place of data.root and data.download; give only one")
            root, self.stem_ending = sources.torchaudio_files(dataset)
        if download:
            sources.archives(download)
        self.root = Path(root or (cache_folder() / download if download else DEMO)).expanduser().resolve()
        labels = channels, valid_channels or None, test_channels or None
        self._channels = [None if each is None else channel_weights(each) for each in labels]
        lists = {"speakers": speakers, "valid_speakers": valid_speakers, "test_speakers": test_speakers}
        self.split_options: dict[str, Any] = {key: list(map(str, names or [])) for key, names in lists.items()}
        self.split_options["by_utterance"] = split == "utterance"
        self.trained_on: dict[str, Any] = {}  # the `state_dict` in a checkpoint that is scored
        self._in_parts = True  # a run of format 1 kept long files whole
        self.clip_seconds, self.batch_size, self.batches_per_epoch = clip_seconds, batch_size, batches_per_epoch
        self.valid_utterances, self.speaker_exponent, self.emphasis = valid_utterances, speaker_exponent, emphasis or {}
        self.augmentation = augmentation or (Augmentation.of_surroundings(bool(rooms)) if noise or rooms else None)
        folders = (Path(folder).expanduser().resolve() if folder else None for folder in (noise, rooms, inputs))
        self.noise, self.rooms, self.inputs = folders
        if inputs:
            self._channels = [{RECORDED: 1.0}, None, None]
        self._rates, self.num_workers = rates, num_workers
        self.seed = int(os.environ.get("PL_GLOBAL_SEED", 0)) if seed is None else seed
        self.turn = 0  # batches that this process has trained on

    @property
    def rates(self) -> Rates:
        model = getattr(self.trainer and self.trainer.lightning_module, "model", None)
        return Rates(*(getattr(model, "rates", None) or self._rates or NARROW_TO_WIDE))

    @property
    def channels(self) -> dict[Channel, float]:
        return self._channels[0] or channel_weights("amr" if self.rates.input == NARROW_RATE else "clean")

    @property
    def valid_channels(self) -> list[Channel]:
        return list(self._channels[1] or self.channels)

    @property
    def test_channels(self) -> list[Channel]:
        return list(self._channels[2] or self.valid_channels)

    @cached_property
    def splits(self) -> Splits:
        run = self.trained_on
        in_parts = run.get("in_parts", False) if run else self._in_parts
        corpus, problems = read_corpus(self.root, self.rates, self.stem_ending, in_parts, self.inputs)
        splits = split_as_trained(corpus, self.split_options, run) if run else split(corpus, **self.split_options)
        splits.notices += [f"{problem}; it is left out" for problem in problems]
        return splits

    def prepare_data(self) -> None:
        """Runs in one process of each machine, so the others find the corpus fetched and indexed."""
        if self.download:
            sources.download(self.download, self.root)
        if self.root == DEMO.resolve():
            logger.info("using the tiny bundled demo corpus; pass --data.root DIR to use your own speech")
        for notice in self.splits.notices:
            logger.warning("%s", notice)
        logger.info("%s", self.splits)

    def train_dataloader(self) -> DataLoader[Batch]:
        train = self.splits.train
        if self.clip_seconds is None:
            random = np.random.default_rng(self.seed)
            shuffled = (train[place] for place in random.permutation(len(train)))
            return self._once([(utterance, draw_channel(self.channels, random)) for utterance in shuffled])
        weights = draw_weights(train, self.speaker_exponent, self.emphasis)
        length = max(1, round(self.clip_seconds * self.rates.input))
        changes = self.augmentation, Surroundings.find(self.noise, self.rooms, train)
        kind = RecordedClips if self.inputs else Clips
        clips = kind(train, weights, self.channels, self.rates, length, self.batch_size, self.seed, *changes)
        seconds = sum(utterance.seconds for utterance in train)
        count = self.batches_per_epoch or self._share(seconds / (self.clip_seconds * self.batch_size))
        return loader(clips, count, self.trainer, self.num_workers, lambda: self.turn)

    def val_dataloader(self) -> DataLoader[Batch]:
        if not self.splits.valid:
            raise UserError(f"{self.root} has no validation split; pass --data.valid_speakers")
        chosen = spread(self.splits.valid, self.valid_utterances or len(self.splits.valid))
        return self._once([(each, channel) for channel in self.valid_channels for each in chosen], VALID_SECONDS)

    def test_dataloader(self) -> DataLoader[Batch]:
        if not self.splits.test:
            raise UserError(f"{self.root} has no test split; add a test folder or pass --data.test_speakers")
        return self._once([(each, channel) for channel in self.test_channels for each in self.splits.test])

    def predict_dataloader(self) -> DataLoader[Batch]:
        return self.test_dataloader()

    def on_after_batch_transfer(self, batch: Batch, dataloader_idx: int) -> Batch:
        if self.trainer and self.trainer.training:
            self.turn += 1
        return batch

    def state_dict(self) -> dict[str, Any]:
        return {
            "turn": self.turn,
            "seed": self.seed,
            "training_set": fingerprint(self.splits.train),
            "split": self.split_options,
            "in_parts": self._in_parts,
            "held_out": record(self.splits),
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if self.trainer and self.trainer.state.fn != "fit":
            return
        if not state_dict.get("in_parts"):
            self._in_parts = False
            vars(self).pop("splits", None)
        if state_dict["training_set"] != fingerprint(self.splits.train):
            raise UserError(
                f"the checkpoint was trained on other files than those of {self.root}; resume with its run's "
                "config.yaml, or start a new run from its weights with --model.init_from"
            )
        self.turn, self.seed = state_dict["turn"], state_dict["seed"]

    def _share(self, batches: float) -> int:
        return math.ceil(batches / (self.trainer.world_size if self.trainer else 1))

    def _once(self, items: list[tuple[Utterance, Channel]], seconds: float | None = None) -> DataLoader[Batch]:
        examples = spread(list(dict.fromkeys(utterance for utterance, _ in items)), EXAMPLES)
        batches = Utterances(items, self.rates, seconds, examples)
        return loader(batches, self._share(len(items)), self.trainer, self.num_workers)
