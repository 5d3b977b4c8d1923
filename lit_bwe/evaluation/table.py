"""An evaluation's means and paired differences as tables."""

from collections.abc import Iterator

from lit_bwe.evaluation.markup import latex_table, markdown_table
from lit_bwe.evaluation.metrics import METRICS
from lit_bwe.evaluation.results import Evaluation
from lit_bwe.evaluation.statistics import FEWEST_PAIRS, Interval


def table(evaluation: Evaluation) -> str:
    return "\n\n".join(markdown_table(*each) for each in _tables(evaluation))


def latex(evaluation: Evaluation) -> str:
    return "\n\n".join(latex_table(*each) for each in _tables(evaluation))


def _tables(evaluation: Evaluation) -> Iterator[tuple[list[list[str]], str]]:
    header, summary = ["Channel", "Model", *(METRICS[name].title for name in evaluation.metrics)], evaluation.summary()
    rows, partial = [], False
    for (channel, model), scores in evaluation.groups().items():
        rows.append([channel, model])
        for name, mean in summary[channel, model].items():
            fewer = any(0 < mean.count < means[name].count for key, means in summary.items() if key[0] == channel)
            rows[-1].append(_cell(name, mean) + "†" * fewer)
            partial |= fewer
        rows[-1].append(f"{sum(score.failed for score in scores)}/{len(scores)}")
    caption = f"Scored from {evaluation.rates}: means over utterances, with half of their 95% intervals."
    caption += " A dagger marks a mean that lacks utterances, which may be the worst, so it does not compare." * partial
    yield [[*header, "Failed"], *rows], caption + "".join(f" Note: {note}." for note in evaluation.notes)
    if differences := evaluation.differences():
        rows = [
            [*key, *(_cell(name, mean, "+") + "*" * mean.excludes_zero for name, mean in means.items())]
            + [str(min(mean.count for mean in means.values()))]
            for key, means in differences.items()
        ]
        star = f"A star marks a 95% interval that excludes zero, over {FEWEST_PAIRS} pairs or more."
        yield [[*header, "Pairs"], *rows], f"Paired differences from {evaluation.baseline}. {star}"


def _cell(metric: str, mean: Interval, sign: str = "") -> str:
    digits = METRICS[metric].digits
    margin = f" ±{(mean.high - mean.low) / 2:.{digits}f}" if mean.count > 1 else ""
    return f"{mean.mean:{sign}z.{digits}f}{margin}" if mean.count else "n/a"
