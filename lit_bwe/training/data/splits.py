"""Dividing a corpus into training, validation and test utterances, the same way on every machine."""

import hashlib
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from lit_bwe.errors import UserError, unknown
from lit_bwe.training.data.recordings import Utterance

READY_FOLDER = re.compile(r"(?:(?P<train>train(?:ing)?)|(?P<valid>val|valid|validation|dev)|(?P<test>test))([-_].*)?")
HELD_OUT = 0.1


@dataclass
class Splits:
    train: list[Utterance] = field(default_factory=list)
    valid: list[Utterance] = field(default_factory=list)
    test: list[Utterance] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        parts = {"train": self.train, "valid": self.valid, "test": self.test}
        return "; ".join(f"{name}: {_describe(part)}" for name, part in parts.items() if part)


def split(
    corpus: list[Utterance],
    by_utterance: bool = False,
    speakers: Collection[str] = (),
    valid_speakers: Collection[str] = (),
    test_speakers: Collection[str] = (),
) -> Splits:
    """Ready folders are kept. Otherwise a tenth of the speakers, or of each one's utterances, is held out twice."""
    known = sorted(speakers_of(corpus))
    for speaker in (*speakers, *valid_speakers, *test_speakers):
        if speaker not in known:
            raise unknown("speaker", speaker, known)
    if both := set(valid_speakers) & set(test_speakers):
        raise UserError(f"{min(both)} is both a validation and a test speaker; choose one")

    ready = any(ready_split(each) == "train" for each in corpus)
    splits = _from_folders(corpus) if ready else Splits(corpus)
    if by_utterance:
        splits.valid, splits.test = [], []
    for name in ("train", "valid", "test"):
        setattr(splits, name, without(getattr(splits, name), {*valid_speakers, *test_speakers}))
    if speakers:
        splits.train = [each for each in splits.train if each.speaker in speakers]
    splits.valid = [each for each in corpus if each.speaker in valid_speakers] or splits.valid
    splits.test = [each for each in corpus if each.speaker in test_speakers] or splits.test

    missing = [name for name in ("valid", "test") if not getattr(splits, name)]
    if ready and splits.valid and not by_utterance:
        missing = []  # ready folders need no test split
    if missing and not by_utterance and len(speakers_of(splits.train)) <= len(missing):
        by_utterance = True
        splits.notices.append("there are too few speaker folders to hold any out, so the split is by utterance")
    _hold_out(splits, missing, by_utterance)

    if not splits.train or not splits.valid:
        raise UserError("there are too few usable recordings to train on some and validate on others")
    if not by_utterance and (both := speakers_of(splits.train) & speakers_of(splits.valid + splits.test)):
        splits.notices.append(f"the ready folders put {len(both)} training speakers in valid or test: {min(both)}, …")
    return splits


def _from_folders(corpus: list[Utterance]) -> Splits:
    splits = Splits()
    strays: list[Utterance] = []
    for utterance in corpus:
        name = ready_split(utterance)
        (getattr(splits, name) if name else strays).append(utterance)
    if strays:
        splits.notices.append(f"{len(strays)} files outside train, valid and test are not used: {strays[0].name}, …")
    return splits


def ready_split(utterance: Utterance) -> str | None:
    for folder in utterance.name.lower().split("/")[:-1]:
        if match := READY_FOLDER.fullmatch(folder):
            return next(name for name, text in match.groupdict().items() if text)
    return None


def _hold_out(splits: Splits, names: list[str], by_utterance: bool) -> None:
    """Moves a tenth of the training set to each named split."""
    key: Callable[[Utterance], tuple[str, str]] = _recording if by_utterance else lambda each: ("", each.speaker)
    groups: dict[str, set[tuple[str, str]]] = {}
    for utterance in splits.train:
        groups.setdefault(key(utterance)[0], set()).add(key(utterance))
    homes: dict[tuple[str, str], str] = {}
    for group in groups.values():
        shuffled = sorted(group, key=lambda each: hashlib.sha256(repr(each).encode()).digest())
        size = max(1, round(HELD_OUT * len(shuffled)))
        for place, name in enumerate(names[: len(shuffled) - 1]):
            homes |= dict.fromkeys(shuffled[place * size : (place + 1) * size], name)
    pool, splits.train = splits.train, []
    for utterance in pool:
        getattr(splits, homes.get(key(utterance), "train")).append(utterance)


def _recording(utterance: Utterance) -> tuple[str, str]:
    """The same for all copies of a recording, such as VCTK's two microphones and TSP's sample rates."""
    return utterance.speaker, re.sub(r"_mic\d(?=@|$)", "", PurePosixPath(utterance.name).stem)


def speakers_of(utterances: Iterable[Utterance]) -> set[str]:
    return {utterance.speaker for utterance in utterances}


def _describe(utterances: list[Utterance]) -> str:
    speakers, minutes = len(speakers_of(utterances)), sum(each.seconds for each in utterances) / 60
    return f"{len(utterances)} files, {speakers} speaker{'s' * (speakers != 1)}, {minutes:.1f} min"


def without(utterances: list[Utterance], speakers: Collection[str]) -> list[Utterance]:
    return [utterance for utterance in utterances if utterance.speaker not in speakers]
