"""An evaluation as a Markdown table, which also reads well in a terminal."""

from lit_bwe.evaluation.metrics import METRICS
from lit_bwe.evaluation.results import Evaluation
from lit_bwe.evaluation.statistics import Interval


def table(evaluation: Evaluation) -> str:
    """Means with half of their 95% interval. `Failed` counts the utterances that some metric could not score."""
    rows = [["Channel", "Model", *(METRICS[name].title for name in evaluation.metrics), "Failed"]]
    groups = evaluation.groups()
    for key, means in evaluation.summary().items():
        failed = sum(score.failed for score in groups[key])
        cells = (_cell(mean, METRICS[name].digits) for name, mean in means.items())
        rows.append([*key, *cells, f"{failed}/{len(groups[key])}"])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def _cell(mean: Interval, digits: int) -> str:
    if not mean.count:
        return "n/a"
    text = f"{mean.mean:z.{digits}f}"
    return text if mean.count == 1 else f"{text} ±{(mean.high - mean.low) / 2:.{digits}f}"
