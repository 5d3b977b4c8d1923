"""What a checkpoint keeps of its run's split, so that its model is never scored on speech that it learnt from."""

import hashlib
from collections.abc import Mapping
from typing import Any

from lit_bwe.training.data.recordings import Utterance
from lit_bwe.training.data.splits import Splits, ready_split, speakers_of, split, without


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
        return _as_recorded(corpus, options, run["held_out"])
    # Format 1 has only fingerprints.
    if run["corpus"] == fingerprint(corpus):
        return split(corpus, **run["split"])
    splits = split(corpus, **options)
    if fingerprint(splits.train) != run["training_set"]:
        splits.notices.append(
            "the checkpoint was trained on other files and does not list its split; if these overlap with them, "
            "name the speakers that it was not trained on with --data.test_speakers"
        )
    return splits


def _as_recorded(corpus: list[Utterance], options: dict[str, Any], names: Mapping[str, list[str]]) -> Splits:
    """The utterances that the run held out, whatever was added since. Of another corpus, its new speakers."""
    by_name, trained = {each.name: each for each in corpus}, set(names["speakers"])
    valid, test = ([by_name[name] for name in names[key] if name in by_name] for key in ("valid", "test"))
    if not valid and not test:
        splits = split(corpus, **options)
        if both := trained & speakers_of(splits.valid + splits.test):
            splits.notices.append(f"{len(both)} speakers that the model was trained on are left out: {min(both)}, …")
        return Splits([], without(splits.valid, trained), without(splits.test, trained), splits.notices)
    missing = len(names["valid"]) + len(names["test"]) - len(valid) - len(test)
    if not names["test"]:  # a test folder may have come since
        test = without([each for each in corpus if ready_split(each) == "test"], trained | speakers_of(valid))
    notices = [f"{missing} of the utterances that the run held out are no longer there"] if missing else []
    return Splits([], valid, test, notices)
