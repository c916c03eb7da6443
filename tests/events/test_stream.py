import json

import pytest
from redis import Redis

from fairdraw.events import dispatcher, senders, stream
from fairdraw.events.stream import STREAM
from tests.events.inbox import wait_for_backlog
from tests.support.campaigns import apply, draw_batch, players
from tests.support.daemon import wait_until

on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture
def app(open_app, own_redis, deliver, monkeypatch):
    monkeypatch.setattr(dispatcher, "WATCH_EVERY_S", 0.05)
    monkeypatch.setattr(senders, "PROBE_PAUSE_S_MIN", 0.05)
    monkeypatch.setattr("fairdraw.cache.redis.WAIT_S", 5)  # a loaded machine is no outage
    monkeypatch.setattr("fairdraw.cache.redis.PROBE_EVERY_S", 0.05)
    app = open_app(redis_url=own_redis.url)
    apply(app)
    deliver(app)
    return app


@pytest.fixture
def client(own_redis):
    with Redis.from_url(own_redis.url, decode_responses=True, protocol=2) as client:
        yield client


def win(app, count, prefix):
    return {each.id for each in draw_batch(app, players(count, prefix))}


def wins_in(client):
    return {json.loads(fields["payload"])["data"]["id"] for _, fields in client.xrange(STREAM)}


def wait_for_wins(client, wins, clock):
    wait_until(lambda: clock.advance(seconds=1) or wins_in(client) == wins, "the stream to hold the wins", 30)


def test_what_redis_loses_is_added_again(app, own_redis, client, clock):
    receiver = app.events.add_stream()
    wins = win(app, 20, "first")
    wait_for_backlog(app, receiver)
    assert wins_in(client) == wins and client.xlen(STREAM) == 20
    ids = {fields["id"] for _, fields in client.xrange(STREAM)}

    for lose in (client.flushall, lambda: client.delete(STREAM)):
        lose()
        wait_for_wins(client, wins, clock)
        assert {fields["id"] for _, fields in client.xrange(STREAM)} == ids

    client.save()  # it comes back with the first wins, but not the second
    wins |= win(app, 5, "second")
    wait_for_wins(client, wins, clock)
    own_redis.crash()
    wins |= win(app, 5, "third")
    own_redis.start()
    wait_for_wins(client, wins, clock)


@on_sqlite
def test_the_stream_is_bounded_but_drops_nothing_that_a_group_needs(app, client, clock, monkeypatch):
    monkeypatch.setattr(stream, "LENGTH_MAX", 20)
    receiver = app.events.add_stream()
    win(app, 30, "first")
    wait_for_backlog(app, receiver)
    assert client.xlen(STREAM) == 20
    client.xgroup_create(STREAM, "fulfilment", 0)
    held = wins_in(client)

    wins = win(app, 1, "second")
    wait_until(lambda: "full" in (app.events.receivers().receivers[0].error or ""), "a full stream")
    [(_, entries)] = client.xreadgroup("fulfilment", "worker", {STREAM: ">"})
    tries = client.info("commandstats")["cmdstat_xinfo|groups"]["calls"]
    clock.advance(seconds=1)
    wait_until(lambda: client.info("commandstats")["cmdstat_xinfo|groups"]["calls"] > tries, "another try")
    assert wins_in(client) == held

    client.xack(STREAM, "fulfilment", *(entry for entry, _ in entries))
    wait_until(lambda: clock.advance(seconds=1) or wins <= wins_in(client), "room in the stream")
    assert client.xlen(STREAM) == 20


@on_sqlite
def test_a_key_of_another_kind_is_named_and_does_not_count_as_an_outage(app, client, caplog):
    client.set(STREAM, "mine")
    app.events.add_stream()
    win(app, 1, "first")

    wait_until(lambda: "not a stream" in (app.events.receivers().receivers[0].error or ""), "the error")
    assert client.get(STREAM) == "mine" and "Redis is unavailable" not in caplog.text
