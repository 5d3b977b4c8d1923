"""Bounds on a model that a file describes, since a few bytes of arguments could ask for all of the memory."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from torch import Tensor, nn
from torch.nn.modules import module

from lit_bwe.errors import UserError

MOST_WEIGHTS, MOST_TENSORS = 1_000_000_000, 10_000


@contextmanager
def bounded_size() -> Iterator[None]:
    """Stops a constructor at the tensor that passes a limit, which a layer registers before it fills it."""
    total: Counter[str] = Counter()

    def count(owner: nn.Module, name: str, tensor: Tensor | None) -> None:
        total.update(tensors=1, weights=0 if tensor is None else tensor.numel())
        if total["tensors"] > MOST_TENSORS or total["weights"] > MOST_WEIGHTS:
            raise UserError(f"it is beyond our limits of {MOST_WEIGHTS:,} weights in {MOST_TENSORS:,} tensors")

    with (
        module.register_module_parameter_registration_hook(count),
        module.register_module_buffer_registration_hook(count),
    ):
        yield
