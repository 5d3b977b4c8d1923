"""The models and folders of estimates that an evaluation compares: their names, and the rates they are scored at."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from lit_bwe import audio
from lit_bwe.audio import Rates
from lit_bwe.errors import UserError
from lit_bwe.evaluation.results import REFERENCE

logger = logging.getLogger(__name__)

ESTIMATE = "estimate"


def labelled(sources: Sequence[str]) -> dict[str, str]:
    """Short labels, such as `my-run/best` for a checkpoint in a run folder, where those are distinct."""
    labels = {}
    for source in sources:
        path = Path(source).absolute()
        short = path.name if path.is_dir() else path.stem
        labels[source] = f"{path.parents[1].name}/{short}" if path.parent.name == "checkpoints" else short
    uses = Counter([*labels.values(), REFERENCE, ESTIMATE])
    return {label if uses[label] == 1 else source: source for source, label in labels.items()}


def name_systems(models: Sequence[str], estimates: Sequence[str]) -> tuple[dict[str, str], dict[str, str]]:
    """Models and folders, each given as SOURCE or NAME=SOURCE, under their names."""
    given = [[_split(text) for text in texts] for texts in (dict.fromkeys(models), estimates)]
    labels = labelled([source for kind in given for name, source in kind if not name])
    defaults = {source: label for label, source in labels.items()}
    if len(estimates) == 1:
        defaults[given[1][0][1]] = ESTIMATE
    named = [[(name or defaults[source], source) for name, source in kind] for kind in given]
    for name, uses in Counter([REFERENCE, *(name for kind in named for name, _ in kind)]).items():
        if uses > 1:
            raise UserError(f"the name {name!r} is taken; give each model and estimate its own, as NAME=PATH")
    return dict(named[0]), dict(named[1])


def _split(text: str) -> tuple[str, str]:
    """A path may hold an equals sign too, as Lightning's `epoch=3.ckpt` does."""
    splits = [("", text), *((text[:place], text[place + 1 :]) for place, sign in enumerate(text) if sign == "=")]
    if not splits[-1][1] and not Path(text).is_dir() or not text:
        raise UserError(f"{text!r} names no path")
    return next((split for split in splits if Path(split[1]).exists()), splits[min(1, len(splits) - 1)])


def choose_rates(asked: Rates | None, models: dict[str, Rates], files: Iterable[Path], has_estimates: bool) -> Rates:
    """Those asked for, or else the models'. Estimates alone are scored at the highest rate that all files reach."""
    stored = Counter(_rates_of(files))
    rates = asked or next(iter(models.values()), audio.NARROW_TO_WIDE)
    if has_estimates and not asked and not models:
        rates = rates._replace(output=min((rate for rate in stored if rate >= rates.output), default=rates.output))
        if rates != audio.NARROW_TO_WIDE:
            logger.warning("scoring the estimates as %s; if they were made otherwise, pass --rates", rates)
    for label, own in models.items():
        if own.input != rates.input:
            raise UserError(f"{label} goes from {own}, so it cannot be scored in a table of {rates}")
        if own != rates and not asked:
            raise UserError(f"{label} goes from {own} and another model from {rates}; choose one pair with --rates")
    if not asked and (higher := [rate for rate in stored if rate > rates.output]):
        count, highest = sum(stored[rate] for rate in higher), max(higher)
        message = "%d files at up to %g kHz are scored at %g kHz, without the sound above %g kHz; --rates sets this"
        logger.warning(message, count, highest / 1000, rates.output / 1000, rates.output / 2000)
    return rates


def _rates_of(files: Iterable[Path]) -> Iterable[int]:
    for path in files:
        with suppress(UserError), audio.Reader(path) as reader:  # scoring names the files that cannot be read
            yield reader.rate
