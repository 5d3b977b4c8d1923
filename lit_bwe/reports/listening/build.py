"""The listening page: every comparison on every utterance, at equal loudness and with no system named."""

import hashlib
import json
import random
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from lit_bwe.dsp.level import active_level
from lit_bwe.errors import UserError
from lit_bwe.reports.listening.answers import FORMAT, SCALE, StimulusPair, seal
from lit_bwe.reports.page import audio_uri, write_page

LEVEL_DBOV = -26.0
PEAK = 0.99

Stimuli = Mapping[str, Mapping[str, np.ndarray]]
"""Audio by utterance, then by system."""


def equalize(stimuli: Stimuli, rate: int) -> dict[tuple[str, str], np.ndarray]:
    """Every clip at one P.56 active speech level: -26 dBov, or lower if any clip would pass full scale."""
    clips = {}
    for utterance, systems in stimuli.items():
        for system, samples in systems.items():
            level = active_level(samples, rate)
            if not level > -80:
                raise UserError(f"{system} is silent on {utterance}, so its loudness cannot be matched")
            clips[utterance, system] = samples * 10 ** ((LEVEL_DBOV - level) / 20)
    headroom = min(1.0, PEAK / max(float(np.abs(clip).max()) for clip in clips.values()))
    return {key: clip * headroom for key, clip in clips.items()}


def write_test(path: Path, stimuli: Stimuli, comparisons: Sequence[tuple[str, str]], rate: int) -> int:
    """Write the page for (system, against) comparisons and return its number of pairs."""
    used = {name for comparison in comparisons for name in comparison}
    clips = equalize({utterance: {name: by[name] for name in sorted(used)} for utterance, by in stimuli.items()}, rate)
    order = random.Random(0).sample(list(clips), len(clips))
    position = {key: index for index, key in enumerate(order)}
    pairs = [StimulusPair(system, against, utterance) for system, against in comparisons for utterance in stimuli]
    test = {
        "format": FORMAT,
        "key": seal(pairs),
        "clips": [audio_uri(clips[key], rate) for key in order],
        "pairs": [
            {
                "system": position[pair.utterance, pair.system],
                "against": position[pair.utterance, pair.against],
                "comparison": index // len(stimuli),
            }
            for index, pair in enumerate(pairs)
        ],
    }
    test["id"] = hashlib.sha256(json.dumps(test).encode()).hexdigest()[:16]
    seconds = sum(2 * len(clips[pair.utterance, pair.system]) / rate + 5 for pair in pairs)
    write_page(path, "listening.html", test=test, scale=SCALE, minutes=max(1, round(seconds / 60)))
    return len(pairs)
