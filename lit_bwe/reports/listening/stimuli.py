"""The audio of a listening test: which utterances, through which systems, compared with what."""

import logging
import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np

from lit_bwe import audio
from lit_bwe.audio import Rates
from lit_bwe.channels import Channel
from lit_bwe.errors import UserError, unknown
from lit_bwe.evaluation.folders import read_reference, stem_below
from lit_bwe.evaluation.received import Received
from lit_bwe.evaluation.speakers import speaker_of
from lit_bwe.progress import collect
from lit_bwe.reports.listening.conditions import ANCHORS, NARROWBAND, ORIGINAL, Condition, enhanced

logger = logging.getLogger(__name__)

SECONDS = (1, 12)  # long enough to judge, and short enough to remember A while hearing B


def compare(systems: Sequence[str], against: Sequence[str]) -> list[tuple[str, str]]:
    comparisons: list[tuple[str, str]] = []
    for anchor in dict.fromkeys(against):
        if anchor not in (*ANCHORS, *systems):
            raise unknown("system", anchor, [*ANCHORS, *systems])
        comparisons += [(name, anchor) for name in systems if name != anchor and (anchor, name) not in comparisons]
    if not comparisons:
        raise UserError("a model cannot be compared with itself; give a second --model or another --against")
    return comparisons


def choose_speech(folder: Path, count: int, seed: int, rates: Rates) -> dict[Path, np.ndarray]:
    """Random utterances, taken from each speaker in turn."""
    paths = audio.find_audio(folder)
    by_speaker = defaultdict(list)
    for path in random.Random(seed).sample(paths, len(paths)):
        by_speaker[speaker_of(path)].append(path)
    chosen: dict[Path, np.ndarray] = {}
    for path in filter(None, chain(*zip_longest(*by_speaker.values()))):
        try:
            wide = read_reference(path, rates)
        except UserError as error:
            logger.warning("%s; it is left out", error)
            continue
        if SECONDS[0] <= len(wide) / rates.output <= SECONDS[1]:
            chosen[path] = wide
        if len(chosen) == count:
            return chosen
    shortfall = f"{folder} has {len(chosen)} utterances of {SECONDS[0]} to {SECONDS[1]} seconds at {rates.output} Hz"
    if not chosen:
        raise UserError(shortfall)
    logger.warning("%s, so the test uses those", shortfall)
    return chosen


def render(
    folder: Path, speech: Mapping[Path, np.ndarray], channel: Channel, conditions: Mapping[str, Condition], rates: Rates
) -> dict[str, dict[str, np.ndarray]]:
    """Narrowband speech is upsampled too, so that the browser treats every clip alike."""
    anchors: dict[str, Condition] = {NARROWBAND: partial(enhanced, None), ORIGINAL: lambda _, line: line.reference}
    every = {**anchors, **conditions}

    def clips(path: Path) -> tuple[str, dict[str, np.ndarray]]:
        """Of equal lengths, or a listener could tell the systems apart by them."""
        received = Received.through(channel, speech[path], rates)
        made = {name: audio.fit_length(make(path, received), len(speech[path])) for name, make in every.items()}
        return stem_below(path, folder).as_posix(), made

    return dict(collect("Enhancing", map(clips, speech), len(speech)))
