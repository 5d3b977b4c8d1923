"""Numbers as reports print them."""

import math

from lit_bwe.audio import NARROW_TO_WIDE, Rates
from lit_bwe.evaluation.results import ModelSummary


def decimal(value: float | None, digits: int, sign: str = "") -> str:
    if value is None or not math.isfinite(value):
        return "–"
    return f"{value:{sign}z.{digits}f}".replace("-", "−")


def rounded(value: float | None) -> str:
    """Three significant digits, with thousands as k and millions as M."""
    if value is None:
        return "–"
    size, prefix = next((s, p) for s, p in ((1e6, " M"), (1e3, " k"), (1, "")) if s == 1 or value >= 0.9995 * s)
    return f"{value / size:.3g}{prefix}"


def with_rates(title: str, rates: Rates) -> str:
    return title if rates == NARROW_TO_WIDE else f"{title}, {rates}"


def costs(summary: ModelSummary) -> list[tuple[float | None, str]]:
    """Weights, GMAC per second of audio and speed, each with its text."""
    gmacs = summary.macs_per_second and summary.macs_per_second / 1e9
    speed = "–" if summary.speed is None else f"{summary.speed:,.{0 if summary.speed >= 10 else 1}f}×"
    return [(summary.parameters, rounded(summary.parameters)), (gmacs, rounded(gmacs)), (summary.speed, speed)]
