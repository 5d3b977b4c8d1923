"""What the page shows of a study: its history, its pruning, its Pareto front and its importances."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import accumulate
from typing import Any, Literal

from lit_bwe.evaluation.metrics import METRICS
from lit_bwe.reports.charts import Chart, Series, chart
from lit_bwe.runs.study import Study, Trial

TITLES = {"gmacs": "GMAC per audio second", "parameters": "Parameters"}
MARKS: dict[str, Literal["rings", "crosses"]] = {"pruned": "rings", "broken": "crosses"}

Styles = Mapping[int, tuple[str, str]]
"""The label and colour of each trial."""


def measure_title(measure: str) -> str:
    name, *channel = measure.split("/", 1)
    metric = name.removesuffix("_gain")
    title = METRICS[metric].title + name.removeprefix(metric).replace("_", " ") if metric in METRICS else name
    return ", ".join([TITLES.get(name, title), *channel])


def study_view(study: Study, names: Mapping[int, str], colours: Mapping[str, str]) -> dict[str, Any]:
    """The trials in `names` keep the name and colour that they have in the rest of the page."""
    styles = {trial.number: plain_style(trial) for trial in study.trials}
    styles |= {
        t.number: (names[t.number], colours[names[t.number]]) for t in study.trials if t.eligible and t.number in names
    }
    cost = [*study.objective, "gmacs"][1]
    front = study.front(None if len(study.objective) > 1 else cost)
    charts = (
        [history(study, styles), learning_curves(study, styles), pareto(study, styles, cost, front)]
        if study.scored()
        else []
    )
    return {
        "study": study,
        "names": names,
        "counts": Counter(trial.outcome for trial in study.ranked()),
        "front": {trial.number for trial in front},
        "measures": list(dict.fromkeys([*study.objective, "gmacs"])),
        "settings": list(dict.fromkeys(name for trial in study.trials for name in trial.settings)),
        "charts": charts,
    }


def plain_style(trial: Trial) -> tuple[str, str]:
    if trial.outcome == "pruned":
        return "pruned", "pruned"
    return ("breaks a constraint", "broken") if trial.broken else ("complete", "complete")


def points(study: Study, styles: Styles, x: dict[int, float]) -> list[Series]:
    groups = defaultdict(list)
    for trial in reversed(study.ranked()[: len(study.scored())]):
        groups[styles[trial.number]].append(trial)
    return [
        Series(
            [x[t.number] for t in trials],
            [t.measures[study.leading] for t in trials],
            label,
            colour,
            MARKS.get(colour, "dots"),
        )
        for (label, colour), trials in groups.items()
    ]


def history(study: Study, styles: Styles) -> Chart:
    eligible = [trial for trial in study.trials if trial.eligible]
    better = max if study.objective[study.leading] == "max" else min
    record = list(accumulate((trial.measures[study.leading] for trial in eligible), better))
    numbers = [trial.number for trial in eligible] + [study.scored()[-1].number] * bool(eligible)
    series = points(study, styles, {trial.number: trial.number for trial in study.trials})
    line = Series(numbers, record + record[-1:], "best so far", "reference", "steps")
    return chart(f"{measure_title(study.leading)} by trial", [line, *series], "trial")


def learning_curves(study: Study, styles: Styles) -> Chart:
    series = [
        Series(range(1, len(t.history) + 1), t.history, *styles[t.number], "joined")
        for t in reversed(study.ranked())
        if t.history
    ]
    return chart(f"{measure_title(study.leading)} within each trial", series, "validation")


def pareto(study: Study, styles: Styles, cost: str, front: list[Trial]) -> Chart:
    x = {trial.number: trial.measures[cost] for trial in study.scored()}
    edge = sorted((x[trial.number], trial.measures[study.leading]) for trial in front)
    line = Series([point[0] for point in edge], [point[1] for point in edge], "Pareto front", "reference", "steps")
    title = f"{measure_title(study.leading)} and its Pareto front"
    return chart(title, [line, *points(study, styles, x)], measure_title(cost), log="x", whole_x=False)
