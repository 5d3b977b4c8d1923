"""The audio of a listening test: which utterances, through which systems, compared with what."""

import logging
import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np

from lit_bwe import audio, inference
from lit_bwe.channels import Channel
from lit_bwe.errors import UserError, unknown
from lit_bwe.evaluation.folders import by_stem, read_reference, stem_below
from lit_bwe.evaluation.results import BASELINE
from lit_bwe.evaluation.speakers import speaker_of
from lit_bwe.evaluation.systems import labelled
from lit_bwe.progress import progress

logger = logging.getLogger(__name__)

NARROWBAND, ORIGINAL = ANCHORS = "narrowband", "original"
SECONDS = (1, 12)  # long enough to judge, and short enough to remember A while hearing B


@dataclass(frozen=True)
class Utterance:
    stem: Path
    narrow: np.ndarray
    reference: np.ndarray


System = Callable[[Utterance], np.ndarray]


def load_systems(models: Sequence[str], oracle_gain: bool) -> dict[str, System]:
    """Each of `models` is a source, or NAME=SOURCE."""
    split = [
        model.partition("=")[::2] if "=" in model and not Path(model).exists() else ("", model) for model in models
    ]
    labels = {source: label for label, source in labelled([source for _, source in split]).items()}
    systems: dict[str, System] = {}
    for name, source in split:
        name = name or labels[source]
        if name in (*systems, *ANCHORS):
            raise UserError(f"two systems are called {name}; name one with --model NAME=SOURCE")
        if Path(source).is_dir():
            systems[name] = partial(ready_made, source, by_stem(Path(source)))
            continue
        systems[name] = enhanced(source)
        if oracle_gain and (oracle := with_oracle_gain(source)):
            systems[f"{name}, oracle gain"] = oracle
    if oracle_gain and len(systems) == len(models):
        raise UserError("--oracle-gain needs the checkpoint of a CQT-ABE model among the --model options")
    return systems


def enhanced(source: str) -> System:
    enhancer = inference.load(source)
    return lambda utterance: enhancer(utterance.narrow)


def ready_made(folder: str, files: dict[Path, list[Path]], utterance: Utterance) -> np.ndarray:
    if len(found := files.get(utterance.stem, [])) != 1:
        raise UserError(f"{folder} must hold one file for {utterance.stem}, but has {len(found)}")
    return audio.read_mono(found[0], audio.WIDE_RATE)


def with_oracle_gain(source: str) -> System | None:
    if source == BASELINE or source.endswith(".onnx"):
        return None
    import torch

    from lit_bwe.models.checkpoint import load_model
    from lit_bwe.models.cqt_abe import CQTABEModel

    model = load_model(source)
    if not isinstance(model, CQTABEModel):
        return None

    def extend(utterance: Utterance) -> np.ndarray:
        signals = utterance.narrow, audio.fit_length(utterance.reference, 2 * len(utterance.narrow))
        narrow, reference = (torch.from_numpy(signal)[None] for signal in signals)
        return model.extend(narrow, reference, gain="oracle")[0].numpy()

    return extend


def compare(systems: Sequence[str], against: Sequence[str]) -> list[tuple[str, str]]:
    comparisons: list[tuple[str, str]] = []
    for anchor in dict.fromkeys(against):
        if anchor not in (*ANCHORS, *systems):
            raise unknown("system", anchor, [*ANCHORS, *systems])
        comparisons += [(name, anchor) for name in systems if name != anchor and (anchor, name) not in comparisons]
    if not comparisons:
        raise UserError("a model cannot be compared with itself; give a second --model or another --against")
    return comparisons


def choose_speech(folder: Path, count: int, seed: int) -> dict[Path, np.ndarray]:
    """Random utterances, taken from each speaker in turn."""
    paths = audio.find_audio(folder)
    by_speaker = defaultdict(list)
    for path in random.Random(seed).sample(paths, len(paths)):
        by_speaker[speaker_of(path)].append(path)
    chosen: dict[Path, np.ndarray] = {}
    for path in filter(None, chain(*zip_longest(*by_speaker.values()))):
        try:
            wide = read_reference(path)
        except UserError as error:
            logger.warning("%s; it is left out", error)
            continue
        if SECONDS[0] <= len(wide) / audio.WIDE_RATE <= SECONDS[1]:
            chosen[stem_below(path, folder)] = wide
        if len(chosen) == count:
            return chosen
    shortfall = f"{folder} has {len(chosen)} wideband utterances of {SECONDS[0]} to {SECONDS[1]} seconds"
    if not chosen:
        raise UserError(shortfall)
    logger.warning("%s, so the test uses those", shortfall)
    return chosen


def render(speech: dict[Path, np.ndarray], channel: Channel, systems: dict[str, System]) -> dict[str, dict]:
    """Narrowband speech is upsampled too, so that the browser treats every clip alike."""
    systems = {NARROWBAND: enhanced(BASELINE), ORIGINAL: lambda utterance: utterance.reference} | systems
    stimuli = {}
    with progress("Enhancing", len(speech)) as advance:
        for stem, wide in speech.items():
            utterance = Utterance(stem, *channel.pair(wide))
            # Equal lengths, or a listener could tell the systems apart by them.
            stimuli[stem.as_posix()] = {name: audio.fit_length(f(utterance), len(wide)) for name, f in systems.items()}
            advance(1)
    return stimuli
