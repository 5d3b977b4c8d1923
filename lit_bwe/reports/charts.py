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

INK, PEN = "#010101", "#020202"  # stand-ins that become CSS colours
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
    **dict.fromkeys(("axes.edgecolor", "axes.labelcolor", "grid.color", "xtick.color", "ytick.color"), INK),
}
MARKS = {
    "line": {"linewidth": 1.6},
    "dashed": {"linewidth": 1.3, "linestyle": "--"},
    "steps": {"linewidth": 1.6, "drawstyle": "steps-post"},
    "joined": {"linewidth": 1.6, "marker": "o", "markersize": 3.5},
    "dots": {"linestyle": "", "marker": "o", "markersize": 6},
    "rings": {"linestyle": "", "marker": "o", "markersize": 5.5, "markerfacecolor": "none"},
}


@dataclass(frozen=True)
class Series:
    x: Sequence[float]
    y: Sequence[float]
    pen: str
    """A CSS class that sets the colour."""
    mark: Literal["line", "dashed", "steps", "joined", "dots", "rings"] = "line"
    band: tuple[Sequence[float], Sequence[float]] | None = None


@dataclass(frozen=True)
class Chart:
    title: str
    svg: Markup


def chart(title: str, series: Sequence[Series], x_label: str, log: str = "", whole_x: bool = True) -> Chart:
    """`log` names the axes, x or y, that are logarithmic if their values allow it and span a factor of ten."""
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(4.4, 2.9))
        axes = figure.add_axes((0.14, 0.17, 0.83, 0.79), xlabel=x_label)
        for index, one in enumerate(series):
            if one.band:
                axes.fill_between(one.x, *one.band, color=PEN, alpha=0.14, linewidth=0, gid=f"series{index}")
            axes.plot(one.x, one.y, color=PEN, gid=f"series{index}", **MARKS[one.mark])  # type: ignore[arg-type]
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
    return Chart(title, themed(buffer.getvalue(), [one.pen for one in series]))


def themed(svg: str, pens: Sequence[str]) -> Markup:
    svg = svg[svg.index("<svg") :].replace(INK, "var(--muted)").replace(PEN, "var(--pen)")
    svg = re.sub(r'<g id="series(\d+)"', lambda match: f'<g class="series {pens[int(match[1])]}"', svg)
    return Markup(re.sub(r'(?<=<g) id="[^"]*"|font-family: [^;"]*;?|font: [^;"]*;?', "", svg))
