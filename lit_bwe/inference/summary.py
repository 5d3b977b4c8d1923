"""What `enhance` says at the end: how much of each file was enhanced, and the run's totals."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

MOST_LISTED = 50  # in a longer run, the totals stand for the files that were enhanced in full
SLACK_SECONDS = 0.05  # less than the figures show


class Outcome(NamedTuple):
    name: str
    seconds: float
    enhanced_seconds: Sequence[float]  # of each channel

    @property
    def is_unenhanced(self) -> bool:
        return not any(self.enhanced_seconds)

    @property
    def is_whole(self) -> bool:
        return not self.is_unenhanced and min(self.enhanced_seconds) > self.seconds - SLACK_SECONDS

    def __str__(self) -> str:
        if self.is_whole:
            return f"{self.name}: enhanced all {self.seconds:,.1f} s"
        if self.is_unenhanced:
            return f"{self.name}: left all {self.seconds:,.1f} s as it was"
        amounts = [f"{seconds:,.1f} s" for seconds in self.enhanced_seconds]
        if len(amounts) > 1:
            amounts = [f"{amount} in channel {channel}" for channel, amount in enumerate(amounts, 1)]
        return f"{self.name}: of {self.seconds:,.1f} s, enhanced {', '.join(amounts)}"


def summary(outcomes: Sequence[Outcome], failed: int, left_out: int) -> Iterator[str]:
    yield from (str(outcome) for outcome in outcomes if len(outcomes) <= MOST_LISTED or not outcome.is_whole)
    whole = sum(outcome.is_whole for outcome in outcomes)
    unenhanced = sum(outcome.is_unenhanced for outcome in outcomes)
    if whole < len(outcomes):
        yield "what is wideband already keeps its own sound; --force enhances it too"
    counts = {
        "enhanced in full": whole,
        "enhanced in part": len(outcomes) - whole - unenhanced,
        "left as it was" if unenhanced == 1 else "left as they were": unenhanced,
        "failed": failed,
        "left out": left_out,
    }
    if (total := sum(counts.values())) > 1:
        yield f"{total:,} files: " + ", ".join(f"{count:,} {words}" for words, count in counts.items() if count)
