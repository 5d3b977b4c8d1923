"""Line and point charts as inline SVG. Titles, legends and colours belong to the page, so names stay HTML text."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

AXES, SERIES = "#010101", "#020202"  # stand-ins that become CSS colours
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "lit_bwe",
    "text.parse_math": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.alpha": 0.15,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.minor.size": 0,
    "ytick.minor.size": 0,
    "xtick.major.pad": 6,
    **dict.fromkeys(("axes.edgecolor", "axes.labelcolor", "grid.color", "xtick.color", "ytick.color"), AXES),
}
MARKS = {
    "line": {"linewidth": 1.6},
    "dashed": {"linewidth": 1.3, "linestyle": "--"},
    "steps": {"linewidth": 1.6, "drawstyle": "steps-post"},
    "joined": {"linewidth": 1.6, "marker": "o", "markersize": 3.5},
    "dots": {"linestyle": "", "marker": "o", "markersize": 6},
    "rings": {"linestyle": "", "marker": "o", "markersize": 5.5, "markerfacecolor": "none"},
    "crosses": {"linestyle": "", "marker": "x", "markersize": 6},
}


@dataclass(frozen=True)
class Series:
    x: Sequence[float]
    y: Sequence[float]
    label: str
    colour: str
    """A CSS class."""
    mark: Literal["line", "dashed", "steps", "joined", "dots", "rings", "crosses"] = "line"
    band: tuple[Sequence[float], Sequence[float]] | None = None


@dataclass(frozen=True)
class Chart:
    title: str
    svg: Markup
    legend: dict[str, str]
    """The colour of each label."""


def chart(title: str, series: Sequence[Series], x_label: str, log: str = "", whole_x: bool = True) -> Chart:
    """`log` names the axes, x or y, that are logarithmic if their values allow it and span a factor of ten."""
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(4.4, 2.9))
        axes = figure.add_axes((0.14, 0.17, 0.83, 0.79), xlabel=x_label)
        for index, one in enumerate(series):
            if one.band:
                axes.fill_between(one.x, *one.band, color=SERIES, alpha=0.14, linewidth=0, gid=f"series{index}")
            axes.plot(one.x, one.y, color=SERIES, gid=f"series{index}", **MARKS[one.mark])  # type: ignore[arg-type]
        for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
            low, high = axis.get_data_interval()
            if name in log and 0 < 10 * low < high:
                axes.set(**{f"{name}scale": "log"})
                axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,), numticks=7))
                axis.set_minor_formatter(NullFormatter())
                axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
            else:
                axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=whole_x and name == "x"))
        buffer = io.StringIO()
        figure.savefig(
            buffer, format="svg", transparent=True, metadata=dict.fromkeys(("Date", "Creator", "Type", "Format"))
        )
    legend = {one.label: one.colour for one in reversed(series) if one.x}  # the last drawn lies on top
    return Chart(title, themed(buffer.getvalue(), [one.colour for one in series]), legend)


def themed(svg: str, colours: Sequence[str]) -> Markup:
    svg = svg[svg.index("<svg") :].replace(AXES, "var(--muted)").replace(SERIES, "var(--colour)")
    svg = re.sub(r'<g id="series(\d+)"', lambda match: f'<g class="series {colours[int(match[1])]}"', svg)
    return Markup(re.sub(r'(?<=<g) id="[^"]*"|font-family: [^;"]*;?|font: [^;"]*;?', "", svg))
