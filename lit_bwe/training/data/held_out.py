"""What a checkpoint keeps of its run's split, so that its model is never scored on speech that it learnt from."""

import hashlib
from collections.abc import Mapping
from typing import Any

from lit_bwe.training.data.recordings import Utterance
from lit_bwe.training.data.splits import Splits, speakers_of, split


def fingerprint(utterances: list[Utterance]) -> str:
    return hashlib.sha256(repr([utterance.name for utterance in utterances]).encode()).hexdigest()


def record(splits: Splits) -> dict[str, list[str]]:
    held_out = {"valid": [each.name for each in splits.valid], "test": [each.name for each in splits.test]}
    return held_out | {"speakers": sorted(speakers_of(splits.train) - speakers_of(splits.valid + splits.test))}


def split_as_trained(corpus: list[Utterance], options: dict[str, Any], run: Mapping[str, Any]) -> Splits:
    """`run` is the DataModule's state in a checkpoint. Only `options` that differ from the run's give another split."""
    if any(options.values()) and options != run["split"]:
        return split(corpus, **options)
    if "held_out" in run:
        return _recorded(corpus, run["held_out"]) or _unheard(split(corpus, **options), run["held_out"]["speakers"])
    # Format 1 has only fingerprints.
    if run["corpus"] == fingerprint(corpus):
        return split(corpus, **run["split"])
    splits = split(corpus, **options)
    if fingerprint(splits.train) != run["training_set"]:
        splits.notices.append(
            "the checkpoint was trained on other files and does not list its split; if these overlap with them, "
            "name the speakers that it never heard with --data.test_speakers"
        )
    return splits


def _recorded(corpus: list[Utterance], names: Mapping[str, list[str]]) -> Splits | None:
    """The utterances that the run held out, whatever was added since. None if this is another corpus."""
    by_name = {each.name: each for each in corpus}
    valid, test = ([by_name[name] for name in names[key] if name in by_name] for key in ("valid", "test"))
    missing = len(names["valid"]) + len(names["test"]) - len(valid) - len(test)
    notices = [f"{missing} of the utterances that the run held out are no longer there"] if missing else []
    return Splits([], valid, test, notices) if valid or test else None


def _unheard(splits: Splits, training_speakers: list[str]) -> Splits:
    """For a copy of the run's corpus under other names, or a part of it."""
    heard = set(training_speakers) & speakers_of(splits.valid + splits.test)
    valid, test = ([each for each in part if each.speaker not in heard] for part in (splits.valid, splits.test))
    notices = [f"{len(heard)} speakers that the model was trained on are left out: {min(heard)}, …"] if heard else []
    return Splits([], valid, test, splits.notices + notices)
