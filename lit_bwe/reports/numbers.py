"""Numbers as reports print them."""

import math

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


def costs(facts: ModelSummary) -> list[tuple[float | None, str]]:
    """Weights, GMAC per second of audio and speed, each with its text."""
    gmacs = facts.macs_per_second and facts.macs_per_second / 1e9
    speed = "–" if facts.speed is None else f"{facts.speed:,.{0 if facts.speed >= 10 else 1}f}×"
    return [(facts.parameters, rounded(facts.parameters)), (gmacs, rounded(gmacs)), (facts.speed, speed)]
