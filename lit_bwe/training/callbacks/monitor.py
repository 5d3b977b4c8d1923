"""The logged values that can rank checkpoints."""

from lit_bwe.errors import unknown
from lit_bwe.evaluation.metrics import METRICS, STANDARD


def direction(monitor: str) -> str:
    """Whether "min" or "max" is best for a logged key such as `val/pesq_nb/amr-4.75`."""
    name = monitor.removeprefix("val/").partition("/")[0]
    if name.startswith("loss"):
        return "min"
    if name not in STANDARD or METRICS[name].best == "zero" or not monitor.startswith("val/"):
        ranked = [f"val/{name}" for name in STANDARD if METRICS[name].best != "zero"]
        raise unknown("metric to monitor", monitor, [*ranked, "val/loss"])
    return METRICS[name].best
