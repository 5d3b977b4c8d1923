"""Losses for any model and any rate, and their weighted sum."""

from lit_bwe.training.losses.adversarial import Adversarial
from lit_bwe.training.losses.base import Loss, Pair
from lit_bwe.training.losses.disturbance import Disturbance
from lit_bwe.training.losses.perceptual import CompressedComplex, CompressedMagnitude, Envelope, LongTermSpectrum
from lit_bwe.training.losses.spectral import Mel, MultiResolutionSTFT
from lit_bwe.training.losses.squared import Magnitude, Waveform, magnitude_error
from lit_bwe.training.losses.weighted_sum import WeightedSum
from lit_bwe.training.losses.wideline import Perceptual

__all__ = [
    "Adversarial",
    "CompressedComplex",
    "CompressedMagnitude",
    "Disturbance",
    "Envelope",
    "LongTermSpectrum",
    "Loss",
    "Magnitude",
    "Mel",
    "MultiResolutionSTFT",
    "Pair",
    "Perceptual",
    "Waveform",
    "WeightedSum",
    "magnitude_error",
]
