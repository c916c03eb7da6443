"""When the draws arrive."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from zoneinfo import ZoneInfo

from fairdraw.forecast.results import Traffic
from fairdraw.rules.state import HOUR_MS
from fairdraw.values.times import day_of, day_start_ms, from_ms

BATCH_MAX = 2_000
MINUTE_MS = 60_000

_BATCHES_WANTED = 300
_SPIKE_SHARE = 0.6
_SPIKE_DECAY_MS = 15 * MINUTE_MS
_SPIKE_MS = 2 * HOUR_MS
# By local hour: a quiet night, a lunchtime rise and an evening peak.
_DAILY = (3, 2, 1, 1, 1, 1, 2, 4, 6, 7, 8, 9, 11, 10, 8, 8, 8, 9, 11, 13, 15, 14, 10, 6)

OpenSpan = tuple[int, int]


class Batch(NamedTuple):
    at_ms: int  # when its last draw arrives
    size: int
    window: int


def batches_of(windows: Sequence[OpenSpan], zone: ZoneInfo, traffic: Traffic, draws: int) -> list[Batch]:
    """Spread draws over the open time. No batch spans a local hour, so limits and paces see each in its own."""
    slices = list(_slices(windows, zone, traffic))
    weights = _weights(slices, zone, traffic)
    scale = draws / sum(weights)
    size_max = max(1, min(BATCH_MAX, draws // _BATCHES_WANTED))
    batches: list[Batch] = []
    sent = 0
    before = 0.0
    for (start, end, window), weight in zip(slices, weights, strict=True):
        share = weight * scale
        due = min(draws, round(before + share))
        while sent < due:
            size = min(size_max, due - sent)
            sent += size
            offset = int((sent - 0.5 - before) / share * (end - start))
            batches.append(Batch(start + max(0, min(offset, end - start - 1)), size, window))
        before += share
    return batches


def _slices(windows: Sequence[OpenSpan], zone: ZoneInfo, traffic: Traffic) -> Iterator[tuple[int, int, int]]:
    spike_ends_ms = windows[0][0] + _SPIKE_MS if traffic == "launch" else 0
    for window, (start, closes) in enumerate(windows):
        midnight = day_start_ms(day_of(start, zone), zone)
        while start < closes:
            step = MINUTE_MS if start < spike_ends_ms else HOUR_MS
            end = min(closes, start + step - (start - midnight) % step)
            yield start, end, window
            start = end


def _weights(slices: Sequence[tuple[int, int, int]], zone: ZoneInfo, traffic: Traffic) -> list[float]:
    if traffic == "daily":
        return [(end - start) * _DAILY[from_ms(start, zone).hour] for start, end, _ in slices]
    if traffic == "even":
        return [end - start for start, end, _ in slices]
    first_ms = slices[0][0]
    spike = [
        math.exp((first_ms - start) / _SPIKE_DECAY_MS) - math.exp((first_ms - end) / _SPIKE_DECAY_MS)
        for start, end, _ in slices
    ]
    in_spike = sum(spike)
    open_ms = sum(end - start for start, end, _ in slices)
    return [
        _SPIKE_SHARE * part / in_spike + (1 - _SPIKE_SHARE) * (end - start) / open_ms
        for part, (start, end, _) in zip(spike, slices, strict=True)
    ]
