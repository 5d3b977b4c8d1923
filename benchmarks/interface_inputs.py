"""Inputs of any size for `interfaces.py`, made from one folder of speech. Large sets are links to a few files."""

import os
import shutil
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from enhance import coded_speech

from lit_bwe import audio
from lit_bwe.audio import NARROW_RATE, WIDE_RATE
from lit_bwe.files import write_json
from lit_bwe.models.checkpoint import save_model
from lit_bwe.models.wideline import WidelineModel
from lit_bwe.reports.listening import answers

QUIET = "--wandb.mode disabled --trainer.enable_progress_bar false --data.valid_utterances 2"


class Inputs:
    def __init__(self, speech: Path, folder: Path, run: Callable[[str], object]) -> None:
        self.speech, self.folder, self.run = speech, folder, run
        self.corpus, self.calls = cache(self._corpus), cache(self._calls)

    @cached_property
    def minute(self) -> np.ndarray:
        return coded_speech(self.speech, 60)

    @cached_property
    def utterances(self) -> list[Path]:
        return audio.find_audio(self.speech.resolve())

    @cached_property
    def trained(self) -> Path:
        """A run folder, with 48 validation utterances on two channels."""
        length = "--trainer.max_steps 100 --data.batches_per_epoch 50 --data.valid_utterances 48"
        self.run(f"fit --config amrconvnet-small --data.root {self.corpus(500)} {QUIET} {length} --run.dir ../trained")
        return self.folder / "trained"

    def recording(self, seconds: int, channels: int = 1, rate: int = NARROW_RATE) -> Path:
        path = self.folder / "scratch" / "recording.wav"
        minute = np.stack([np.roll(self.minute, 9999 * side) for side in range(channels)], 1)
        with audio.Writer(path, rate, channels) as writer:
            minute = audio.resample(minute, NARROW_RATE, rate)
            for start in range(0, seconds, 60):
                writer.write(minute[: (seconds - start) * rate])
        return path

    def wide_recording(self, seconds: int) -> Path:
        return self.recording(seconds, 2, WIDE_RATE)

    def raw(self, seconds: int) -> Path:
        path = self.folder / "scratch" / "call.raw"
        audio.to_pcm16(np.resize(self.minute, seconds * NARROW_RATE)).tofile(path)
        return path

    def wideline(self, blocks: int) -> Path:
        path = self.folder / "scratch" / "model.ckpt"
        save_model(WidelineModel(dilations=[2] * blocks), path)
        return path

    def runs(self, count: int) -> Path:
        for number in range(count):
            shutil.copytree(self.trained, self.folder / f"scratch/runs/{number}", copy_function=os.link)
        return self.folder / "scratch/runs"

    def sittings(self, count: int) -> Path:
        """Made-up ratings of 40 pairs."""
        key = answers.seal([answers.StimulusPair("wideline", "narrowband", str(number)) for number in range(40)])
        for number in range(count):
            ratings = [{"pair": pair, "rating": (pair + number) % 7 - 3, "swapped": False} for pair in range(40)]
            facts = dict.fromkeys(("sitting", "listener", "saved"), str(number))
            content = {"format": answers.FORMAT, "test": "a", "key": key, "answers": ratings} | facts
            write_json(self.folder / f"scratch/answers/{number}.json", content)
        return self.folder / "scratch/answers"

    def _corpus(self, count: int) -> Path:
        return _linked(self.utterances, count, self.folder / f"corpus-{count}")

    def _calls(self, count: int) -> Path:
        """Files of two seconds."""
        clips = [self.folder / f"clip-{count}-{number}.wav" for number in range(30)]
        for path, samples in zip(clips, np.split(self.minute, 30), strict=True):
            audio.write(path, samples, NARROW_RATE)
        return _linked(clips, count, self.folder / f"calls-{count}")


def _linked(files: Sequence[Path], count: int, folder: Path) -> Path:
    speakers = max(10, count // 400)
    for speaker in range(speakers):
        (folder / f"speaker{speaker}").mkdir(parents=True)
    for number in range(count):
        source = files[number * 7919 % len(files)]
        (folder / f"speaker{number % speakers}/{number}{source.suffix}").symlink_to(source)
    return folder
