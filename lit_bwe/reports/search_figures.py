"""What the page shows of a study: its history, its pruning, its Pareto front and its importances."""

from collections import Counter
from itertools import accumulate
from typing import Any

from lit_bwe.evaluation.metrics import METRICS
from lit_bwe.reports.charts import Chart, Series, chart
from lit_bwe.runs.study import Study, Trial

TITLES = {"gmacs": "GMAC per audio second", "parameters": "Parameters"}


def measure_title(measure: str) -> str:
    name, *channel = measure.split("/", 1)
    metric = name.removesuffix("_gain")
    title = METRICS[metric].title + name.removeprefix(metric).replace("_", " ") if metric in METRICS else name
    return ", ".join([TITLES.get(name, title), *channel])


def study_view(study: Study) -> dict[str, Any]:
    cost = [*study.objective, "gmacs"][1]
    front = study.front(None if len(study.objective) > 1 else cost)
    return {
        "study": study,
        "counts": Counter(trial.outcome for trial in study.ranked()),
        "front": {trial.number for trial in front},
        "measures": list(dict.fromkeys([*study.objective, "gmacs"])),
        "settings": list(dict.fromkeys(name for trial in study.trials for name in trial.settings)),
        "charts": [history(study), learning_curves(study), pareto(study, cost, front)] if study.scored() else [],
    }


def pen(trial: Trial) -> str:
    return "pruned" if trial.outcome == "pruned" else "broken" if trial.broken else "complete"


def points(study: Study, x: dict[int, float]) -> list[Series]:
    groups: dict[str, list[int]] = {"pruned": [], "broken": [], "complete": []}
    for trial in study.scored():
        groups[pen(trial)].append(trial.number)
    y = {trial.number: trial.measures[study.leading] for trial in study.scored()}
    return [
        Series([x[n] for n in numbers], [y[n] for n in numbers], name, "rings" if name == "pruned" else "dots")
        for name, numbers in groups.items()
    ]


def history(study: Study) -> Chart:
    eligible = [trial for trial in study.trials if trial.eligible]
    better = max if study.objective[study.leading] == "max" else min
    record = list(accumulate((trial.measures[study.leading] for trial in eligible), better))
    numbers = [trial.number for trial in eligible] + [study.scored()[-1].number] * bool(eligible)
    series = points(study, {trial.number: trial.number for trial in study.trials})
    line = Series(numbers, record + record[-1:], "leading", "steps")
    return chart(f"{measure_title(study.leading)} by trial, and the best so far", [line, *series], "trial")


def learning_curves(study: Study) -> Chart:
    best = study.best
    series = [
        Series(range(1, len(t.history) + 1), t.history, "leading" if t is best else pen(t), "joined")
        for t in reversed(study.ranked())
        if t.history
    ]
    return chart(f"{measure_title(study.leading)} within each trial", series, "validation")


def pareto(study: Study, cost: str, front: list[Trial]) -> Chart:
    x = {trial.number: trial.measures[cost] for trial in study.scored()}
    edge = sorted((x[trial.number], trial.measures[study.leading]) for trial in front)
    line = Series([point[0] for point in edge], [point[1] for point in edge], "leading", "steps")
    title = f"{measure_title(study.leading)} and its Pareto front"
    return chart(title, [line, *points(study, x)], measure_title(cost), log="x", whole_x=False)
