"""Line charts, as points for an inline SVG."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

WIDTH = 600
HEIGHT = 140


class Line(NamedTuple):
    label: str
    path: str


class Chart(NamedTuple):
    top: float
    lines: list[Line]


def chart(series: Mapping[str, Sequence[float | None]]) -> Chart:
    """One scale for all, from zero to a round number. None leaves a gap."""
    peak = max((value for values in series.values() for value in values if value), default=1)
    unit = 10 ** math.floor(math.log10(max(peak, 1)))
    top = next(step * unit for step in (1, 2, 5, 10) if step * unit >= peak)
    return Chart(top, [Line(label, _path(values, top)) for label, values in series.items()])


def _path(values: Sequence[float | None], top: float) -> str:
    steps = []
    drawing = False
    for at, value in enumerate(values):
        if value is not None:
            point = f"{at * WIDTH / max(1, len(values) - 1):.0f} {HEIGHT * (1 - value / top):.1f}"
            steps.append(f"L{point}" if drawing else f"M{point}h0")
        drawing = value is not None
    return "".join(steps)
