"""The losses by the short path that configs use."""

from lit_bwe.training.losses import *  # noqa: F403
from lit_bwe.training.losses import __all__ as __all__
