from fairdraw.server.live_statistics import (
    IntervalSample,
    LiveStatistics,
    commit_counts,
    read_samples,
    summarize,
)
from fairdraw.storage.batches import commit_alone
from fairdraw.values.times import from_ms


def store(app, *notes, campaign="spring"):
    statistics = LiveStatistics()
    for outcome, latency_ms in notes:
        statistics.note(campaign, outcome, latency_ms)
    commit_alone(app.storage, commit_counts, statistics.take())
    assert statistics.take() == {}


def read(app):
    return app.storage.read(lambda tx: read_samples(tx, "spring"))


def test_servers_add_up_and_refusals_stay_out_of_rate_and_latency(app, clock):
    store(app, *[("lost", 10)] * 96, ("blocked", 9_000), ("blocked", 9_000))
    store(app, *[("won", 400)] * 4, ("blocked", 9_000))
    store(app, ("won", 1), campaign="other")
    clock.advance(seconds=1)
    *earlier, last = read(app)
    assert (last.answers_per_s, last.wins_per_s, last.refusals) == (50, 2, {"blocked": 3})
    assert 10 <= last.p50_ms <= 12.5
    assert 400 <= last.p99_ms <= 500
    assert [(sample.answers_per_s, sample.p99_ms) for sample in earlier] == [(0, None)] * 149


def test_beat_is_shown_once_complete_and_for_five_minutes(app, clock):
    store(app, ("won", 10**9))
    shown = []
    for seconds in (0, 1, 299, 1):
        clock.advance(seconds=seconds)
        shown.append(any(sample.wins_per_s for sample in read(app)))
    assert shown == [False, True, True, False]


def test_lone_draw_shortly_before_a_rush_does_not_slow_its_pace():
    rates = [0.5, *[0] * 10, 100, 100, 100, 100]
    samples = [IntervalSample(from_ms(0), rate, 0, {}, None, None) for rate in rates]
    assert summarize(samples).sustained_per_s == 100


def test_rush_has_stopped_after_half_a_minute_without_a_draw():
    def has_stopped(*rates):
        return summarize([IntervalSample(from_ms(0), rate, 0, {}, None, None) for rate in rates]).has_stopped

    assert has_stopped(100, *[0] * 15)
    assert not has_stopped(100, *[0] * 14)
    assert not has_stopped(*[0] * 16)
