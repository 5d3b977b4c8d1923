"""An evaluation as tables: in Markdown, which also reads well in a terminal, and in LaTeX."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lit_bwe.evaluation.metrics import METRICS
from lit_bwe.evaluation.results import Evaluation
from lit_bwe.evaluation.statistics import FEWEST_PAIRS, Interval

NAMES = 2  # the columns that hold users' text
MARKUP = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])")  # an underscore within a word is plain
LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "#$%&_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # at the start of a row, they would belong to the line break before it
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": r"\textasciigrave{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r'\texttt{"}'}
)


class Table(NamedTuple):
    caption: str
    rows: list[list[str]]


def table(evaluation: Evaluation) -> str:
    return "\n\n".join(map(_markdown, _tables(evaluation)))


def latex(evaluation: Evaluation) -> str:
    return "\n\n".join(map(_latex, _tables(evaluation)))


def _tables(evaluation: Evaluation) -> Iterator[Table]:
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
    yield Table(caption + "".join(f" Note: {note}." for note in evaluation.notes), [[*header, "Failed"], *rows])
    if differences := evaluation.differences():
        rows = [
            [*key, *(_cell(name, mean, "+") + "*" * mean.excludes_zero for name, mean in means.items())]
            + [str(min(mean.count for mean in means.values()))]
            for key, means in differences.items()
        ]
        star = f"A star marks a 95% interval that excludes zero, over {FEWEST_PAIRS} pairs or more."
        yield Table(f"Paired differences from {evaluation.baseline}. {star}", [[*header, "Pairs"], *rows])


def _cell(metric: str, mean: Interval, sign: str = "") -> str:
    digits = METRICS[metric].digits
    margin = f" ±{(mean.high - mean.low) / 2:.{digits}f}" if mean.count > 1 else ""
    return f"{mean.mean:{sign}z.{digits}f}{margin}" if mean.count else "n/a"


def _markdown(table: Table) -> str:
    def text(words: str) -> str:
        return MARKUP.sub(r"\\\g<0>", _printable(words))

    rows = [[*map(text, row[:NAMES]), *row[NAMES:]] for row in table.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join([*(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows), "", text(table.caption)])


def _latex(table: Table) -> str:
    def text(words: str) -> str:
        return re.sub("-(?=-)", "-{}", _printable(words).translate(LATEX))

    def number(cell: str) -> str:
        cell = cell.replace("†", r"\dag")
        return "$" + cell.replace(" ±", r"{\scriptstyle\,\pm").replace("*", "^*") + "}$" if "±" in cell else cell

    header, *rows = (" & ".join([*map(text, row[:NAMES]), *map(number, row[NAMES:])]) + r" \\" for row in table.rows)
    columns = "l" * NAMES + "r" * (len(table.rows[0]) - NAMES)
    return "\n".join(
        [
            r"\begin{table*} % needs \usepackage{booktabs,graphicx}",
            rf"\caption{{{text(table.caption)}}}",
            r"\centering\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{columns}}}",
            *[r"\toprule", header, r"\midrule", *rows, r"\bottomrule"],
            r"\end{tabular}}",
            r"\end{table*}",
        ]
    )


def _printable(words: str) -> str:
    """Line breaks, terminal codes and the undecodable bytes of a file's name are spelt out."""
    return "".join(sign if sign.isprintable() else ascii(sign)[1:-1] for sign in words)
