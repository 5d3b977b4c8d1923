"""The answer files that the listening page saves."""

import base64
import json
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from lit_bwe.errors import UserError
from lit_bwe.files import read_json

log = logging.getLogger(__name__)

FORMAT = 1
SCALE = {
    3: "Much better",
    2: "Better",
    1: "Slightly better",
    0: "About the same",
    -1: "Slightly worse",
    -2: "Worse",
    -3: "Much worse",
}


class StimulusPair(NamedTuple):
    system: str
    against: str
    utterance: str


@dataclass(frozen=True)
class Sitting:
    """One listener's pass through a test. A rating above 0 favours the pair's `system`."""

    test: str
    id: str
    listener: str
    saved: str
    pairs: list[StimulusPair]
    ratings: dict[StimulusPair, int]


def seal(pairs: Sequence[StimulusPair]) -> str:
    """Which system is which, kept from a listener's eyes. It travels in each answer file, so it cannot get lost."""
    return base64.b64encode(json.dumps(pairs).encode()).decode()


def read_sitting(path: Path) -> Sitting:
    saved = read_json(path, FORMAT)
    try:
        pairs = [StimulusPair(*pair) for pair in json.loads(base64.b64decode(saved["key"]))]
        ratings = {}
        for number, answer in enumerate(saved["answers"], start=1):
            index, rating, swapped = answer["pair"], answer["rating"], answer["swapped"]
            if rating not in SCALE or swapped not in (True, False) or index not in range(len(pairs)):
                raise ValueError(f"answer {number} is not a rating from -3 to 3 of one of the test's pairs")
            if (pair := pairs[int(index)]) in ratings:
                raise ValueError(f"answer {number} rates a pair for the second time")
            ratings[pair] = -rating if swapped else rating
        test, sitting, listener, time = (str(saved[field]) for field in ("test", "sitting", "listener", "saved"))
        return Sitting(test, sitting, listener, time, pairs, ratings)
    except (ValueError, KeyError, TypeError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise UserError(f"{path} is not an answer file saved by the listening page ({cause})") from error


def read_sittings(paths: Iterable[Path]) -> list[Sitting]:
    """A sitting that was saved twice counts once, as last saved. Its answers only grow, while a clock may go back."""
    latest: dict[str, tuple[Path, Sitting]] = {}
    given = [(path, read_sitting(path)) for path in paths]
    given.sort(key=lambda item: (len(item[1].ratings), item[1].saved))
    for path, sitting in given:
        if sitting.test != given[0][1].test:
            raise UserError(f"{given[0][0]} and {path} answer different tests: score each test by itself")
        if sitting.id in latest:
            log.warning("%s is left out: %s is the same sitting, saved no earlier", latest[sitting.id][0], path)
        latest[sitting.id] = path, sitting
    for path, sitting in latest.values():
        if len(sitting.ratings) < len(sitting.pairs):
            log.warning("%s answers %d of %d pairs", path, len(sitting.ratings), len(sitting.pairs))
    return [sitting for _, sitting in latest.values()]
