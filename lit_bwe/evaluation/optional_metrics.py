"""ViSQOL and word errors, on 16 kHz signals. No loss here resembles them, and they need the `judges` extra."""

from functools import cache, lru_cache
from typing import Any

import numpy as np

from lit_bwe.errors import UserError

RATE = 16000
RECOGNISER = "facebook/wav2vec2-base-960h"


def visqol(reference: np.ndarray, estimate: np.ndarray) -> float | None:
    """In speech mode, with the polynomial mapping. None where it finds too little speech."""
    try:
        return _visqol().measure_from_arrays(reference.astype(float), estimate.astype(float), RATE).moslqo
    except ValueError:
        return None


def word_errors(reference: np.ndarray, estimate: np.ndarray) -> float | None:
    """Per cent, against the words that the recogniser hears in the reference. None where it hears none."""
    import jiwer

    words = _transcript(reference.tobytes())
    return 100 * jiwer.wer(words, _transcript(estimate.tobytes())) if words else None


@cache
def _visqol() -> Any:
    from visqol import VisqolApi

    api = VisqolApi()
    api.create(mode="speech", use_lattice_model=False)
    return api


@cache
def _recogniser() -> Any:
    import torch
    import transformers

    torch.set_num_threads(1)  # there is a process for each core
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        return transformers.pipeline("automatic-speech-recognition", RECOGNISER, device="cpu")
    except OSError as error:
        raise UserError(f"cannot fetch the recogniser {RECOGNISER}; connect once, and it stays cached") from error


@lru_cache(8)  # each model is compared with the same reference
def _transcript(samples: bytes) -> str:
    return _recogniser()(np.frombuffer(samples, np.float32).copy())["text"].strip()
