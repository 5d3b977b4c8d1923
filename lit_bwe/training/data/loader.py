"""Dealing batches to processes and their workers."""

import signal
from collections.abc import Callable, Iterator

from lightning.pytorch import Trainer
from torch.utils.data import DataLoader, Dataset, DistributedSampler

from lit_bwe.progress import cores
from lit_bwe.training.data.batches import Batch


class BatchNumbers(DistributedSampler[int]):
    """Deals `count` batch numbers to each process, from the turn that `start` gives when an epoch begins.

    Lightning leaves a `DistributedSampler` in place, where its own would repeat items to even out the processes.
    """

    def __init__(self, count: int, rank: int, processes: int, start: Callable[[], int] = int) -> None:
        self.count, self.rank, self.num_replicas, self.start, self.shuffle = count, rank, processes, start, False

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[int]:
        start = self.start()
        yield from (turn * self.num_replicas + self.rank for turn in range(start, start + self.count))


def loader(
    batches: Dataset[Batch], count: int, trainer: Trainer | None, workers: int | None, start: Callable[[], int] = int
) -> DataLoader[Batch]:
    """`count` batches for each process."""
    rank, processes, devices = (trainer.global_rank, trainer.world_size, trainer.num_devices) if trainer else (0, 1, 1)
    if workers is None:
        workers = min(8, max(0, cores() // devices - 2))
    return DataLoader(
        batches,
        None,
        sampler=BatchNumbers(count, rank, processes, start),
        num_workers=workers,
        pin_memory=trainer is not None and trainer.strategy.root_device.type == "cuda",
        worker_init_fn=_ignore_interrupts,
        persistent_workers=workers > 0,  # where workers are spawned, each start imports torch again
    )


def _ignore_interrupts(worker: int) -> None:
    """The trainer still needs batches while it saves and stops."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
