"""The models and folders of estimates that an evaluation compares: their names, and the rates they are scored at."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from lit_bwe import audio
from lit_bwe.audio import Rates
from lit_bwe.errors import UserError
from lit_bwe.evaluation.results import INPUT, REFERENCE

ESTIMATE = "estimate"


def labelled(sources: Sequence[str]) -> dict[str, str]:
    """Short labels, such as `my-run/best` for a checkpoint in a run folder, where those are distinct."""
    labels = {}
    for source in sources:
        path = Path(source).absolute()
        short = path.name if path.is_dir() else path.stem
        labels[source] = f"{path.parents[1].name}/{short}" if path.parent.name == "checkpoints" else short
    uses = Counter([*labels.values(), REFERENCE, INPUT, ESTIMATE])
    return {label if uses[label] == 1 else source: source for source, label in labels.items()}


def name_systems(models: Sequence[str], estimates: Sequence[str]) -> tuple[dict[str, str], dict[str, str]]:
    """Models and folders, each given as SOURCE or NAME=SOURCE, under their names."""
    given = [[_split(text) for text in texts] for texts in (dict.fromkeys(models), estimates)]
    labels = labelled([source for kind in given for name, source in kind if not name])
    defaults = {source: label for label, source in labels.items()}
    if len(estimates) == 1:
        defaults[given[1][0][1]] = ESTIMATE
    named = [[(name or defaults[source], source) for name, source in kind] for kind in given]
    for name, uses in Counter([REFERENCE, INPUT, *(name for kind in named for name, _ in kind)]).items():
        if uses > 1:
            raise UserError(f"the name {name!r} is taken; give each model and estimate its own, as NAME=PATH")
    return dict(named[0]), dict(named[1])


def _split(text: str) -> tuple[str, str]:
    """A path may hold an equals sign too, as Lightning's `epoch=3.ckpt` does."""
    splits = [("", text), *((text[:place], text[place + 1 :]) for place, sign in enumerate(text) if sign == "=")]
    name, source = next((split for split in splits if os.path.lexists(split[1])), splits["=" in text])
    if not source:
        raise UserError(f"{text!r} names no path")
    return name, source


def choose_rates(
    asked: Rates | None, models: dict[str, Rates], files: Iterable[Path], has_estimates: bool
) -> tuple[Rates, list[str]]:
    """Those asked for, or else the models', with notes on what that choice hides.

    Estimates alone are scored at the highest rate that they and the references all reach.
    """
    rates = asked or next(iter(models.values()), audio.NARROW_TO_WIDE)
    for label, own in models.items():
        if own.input != rates.input:
            raise UserError(f"{label} works from {own}, so it cannot be compared from {rates}")
        if own != rates and not asked:
            raise UserError(f"{label} works from {own}, and another model from {rates}; choose one pair with --rates")
    if asked:
        return rates, []
    stored, notes = Counter(_rates_of(files)), []
    if has_estimates and not models:
        rates = rates._replace(output=min((rate for rate in stored if rate >= rates.output), default=rates.output))
        if rates != audio.NARROW_TO_WIDE:
            notes.append(f"the estimates were taken to be made from {rates}, since --rates was not given")
    if higher := [rate for rate in stored if rate > rates.output]:
        notes.append(
            f"{sum(stored[rate] for rate in higher)} files at up to {max(higher) / 1000:g} kHz were scored at "
            f"{rates.output / 1000:g} kHz, without their sound above {rates.output / 2000:g} kHz"
        )
    return rates, notes


def _rates_of(files: Iterable[Path]) -> Iterable[int]:
    for path in files:
        with suppress(UserError), audio.Reader(path) as reader:  # scoring names the files that cannot be read
            yield reader.rate
