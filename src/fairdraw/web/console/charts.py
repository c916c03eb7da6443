"""Line and bar charts, as paths for an inline SVG."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

WIDTH = 600
HEIGHT = 140
BARS_SHARE = 0.8  # of each day's width; the rest is the gap
BAR_WIDTH_MAX = 60


class Line(NamedTuple):
    label: str
    path: str


class Chart(NamedTuple):
    top: float
    lines: list[Line]


def chart(series: Mapping[str, Sequence[float | None]]) -> Chart:
    """One scale for all, from zero to a round number. None leaves a gap."""
    top = _top_of(series)
    return Chart(top, [Line(label, _path(values, top)) for label, values in series.items()])


def bars(series: Mapping[str, Sequence[float]]) -> Chart:
    """As `chart`, with the series' bars side by side."""
    top = _top_of(series)
    lines = []
    for turn, (label, values) in enumerate(series.items()):
        slot = WIDTH / len(values)
        width = min(BAR_WIDTH_MAX, slot * BARS_SHARE / len(series))
        inset = (slot - width * len(series)) / 2 + turn * width
        path = "".join(
            f"M{at * slot + inset:.2f} {HEIGHT}v-{max(1, HEIGHT * value / top):.1f}h{width:.2f}V{HEIGHT}z"
            for at, value in enumerate(values)
            if value > 0
        )
        lines.append(Line(label, path))
    return Chart(top, lines)


def _top_of(series: Mapping[str, Sequence[float | None]]) -> float:
    peak = max((value for values in series.values() for value in values if value), default=1)
    unit = 10 ** math.floor(math.log10(max(peak, 1)))
    top: float = next(step * unit for step in (1, 2, 5, 10) if step * unit >= peak)
    return top


def _path(values: Sequence[float | None], top: float) -> str:
    steps = []
    drawing = False
    for at, value in enumerate(values):
        if value is not None:
            point = f"{at * WIDTH / max(1, len(values) - 1):.0f} {HEIGHT * (1 - value / top):.1f}"
            steps.append(f"L{point}" if drawing else f"M{point}h0")
        drawing = value is not None
    return "".join(steps)
