"""Wideline, our own causal model."""

from lit_bwe.models.wideline.model import WidelineModel

__all__ = ["WidelineModel"]
