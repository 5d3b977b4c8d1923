"""Examples as the page plays them: a spectrogram and the audio of the input, each model and the reference."""

import io
from dataclasses import dataclass

import numpy as np
from matplotlib.image import imsave
from scipy.signal import spectrogram

from lit_bwe.audio import fit_length
from lit_bwe.evaluation.results import REFERENCE
from lit_bwe.reports.leaderboard import Leaderboard, System
from lit_bwe.reports.page import audio_uri, data_uri

RANGE_DB = 80
WINDOW = 512


@dataclass(frozen=True)
class Player:
    label: str
    image: str
    audio: str
    seconds: float


def example_players(
    leaderboard: Leaderboard, systems: list[System], channel: str, count: int
) -> dict[str, list[Player]]:
    utterances = [utterance for label, utterance in leaderboard.references if label == channel][:count]
    rate, players = leaderboard.rates.output, {}
    for utterance in utterances:
        key = channel, utterance
        signals = {system.label: system.examples[key]() for system in systems if key in system.examples}
        signals[REFERENCE] = leaderboard.references[key]()
        length = max(len(signals[REFERENCE]), 2 * WINDOW)
        clips = {label: fit_length(samples, length) for label, samples in signals.items()}
        top = decibels(clips[REFERENCE]).max()  # one scale for all, or a dull high band would look like a true one
        players[utterance] = [
            Player(label, image_uri(decibels(clip), top), audio_uri(clip, rate), length / rate)
            for label, clip in clips.items()
        ]
    return players


def decibels(samples: np.ndarray) -> np.ndarray:
    hop = max(64, len(samples) // 600)
    return 10 * np.log10(spectrogram(samples, window="hann", nperseg=WINDOW, noverlap=WINDOW - hop)[2] + 1e-20)


def image_uri(levels: np.ndarray, top: float) -> str:
    buffer = io.BytesIO()
    imsave(buffer, levels, vmin=top - RANGE_DB, vmax=top, cmap="magma", origin="lower", format="jpeg")
    return data_uri(buffer.getvalue(), "image/jpeg")
