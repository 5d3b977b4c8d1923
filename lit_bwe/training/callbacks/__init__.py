"""Callbacks for any Trainer."""

from lit_bwe.training.callbacks.checkpoints import KeepBest, KeepLast
from lit_bwe.training.callbacks.results import SaveResults

__all__ = ["KeepBest", "KeepLast", "SaveResults"]
